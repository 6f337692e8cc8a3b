// The reader that speaks Kafka's protocol itself.
//
// A Feed is one partition's data from some offset on. A cursor holds it while a range is read, and
// in between it waits, with what was read ahead, for the range that starts where the last ended.
// One thread for each broker fetches for all the feeds that the broker leads. One more, the router,
// finds leaders and drops the feeds that nobody came back for.

#include <sys/eventfd.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <thread>
#include <tuple>
#include <utility>

#include "common/kafka/connection.h"
#include "common/kafka/native_cluster.h"
#include "common/kafka/rdkafka.h"
#include "common/mutex.h"
#include "executor/kafka/fetch.h"
#include "executor/kafka/range_reader.h"
#include "executor/kafka/record_decoder.h"
#include "weir/kafka_options.h"

namespace weir::executor {
namespace {

// With its envelope, a full response fits a pooled buffer, whose size is a power of two.
constexpr size_t kResponseBytes = (4 << 20) - (128 << 10);
constexpr size_t kMinPartitionBytes = 32 << 10;
constexpr size_t kMaxPartitionBytes = (2 << 20) - (1 << 10);
constexpr size_t kChunksAhead = 2;
constexpr size_t kRecordsAtOnce = 128;
constexpr absl::Duration kFetchTimeout = absl::Seconds(8);
constexpr absl::Duration kRetryDelay = absl::Milliseconds(50);
constexpr absl::Duration kIdleBrokerLimit = absl::Minutes(5);

// The reader's mutex guards every field but `decoder`, which belongs to the cursor.
struct Feed {
  Feed(const ReadRequest& request, BufferPool& pool)
      : source(request.range.source),
        leader_epoch(request.leader_epoch),
        topic_id(request.topic_id),
        decoder(source, request.range.from, pool),
        next_fetch(request.range.from),
        until(request.range.from) {}

  const TopicPartition source;
  const int32_t leader_epoch;
  std::string topic_id;
  RecordDecoder decoder;
  std::deque<Chunk> chunks;

  Offset next_fetch;
  Offset until;      // The end of the range being read, or of the last one.
  Offset known_end;  // How far the broker last said there is data.
  size_t largest_batch = 0;
  bool read_ahead = false;
  uint64_t opened = 0;  // Tasks run in the order they were opened in.
  std::optional<absl::Time> idle_since;

  std::optional<Endpoint> leader;
  bool awaited = false;
  bool in_flight = false;
  bool out_of_range = false;
  absl::Time retry_at = absl::InfinitePast();
  absl::Status trouble;  // May pass.
  absl::Status error;    // Will not.
  CondVar arrived;

  bool urgent() const { return awaited && chunks.empty(); }
  bool wants_data() const {
    return error.ok() && !in_flight && chunks.size() < kChunksAhead &&
           next_fetch < (read_ahead ? std::max(until, known_end) : until);
  }
};

using FeedPtr = std::shared_ptr<Feed>;

class NativeReader final : public RangeReader {
 public:
  NativeReader(const ReaderOptions& options, kafka::NativeConfig config)
      : options_(options),
        read_committed_(config.read_committed),
        pool_(options.budget + 2 * kResponseBytes),
        cluster_(std::move(config), interrupt_.get()),
        router_([this] { RunRouter(); }) {}

  ~NativeReader() override {
    {
      const MutexLock lock(mutex_);
      stopping_ = true;
    }
    eventfd_write(interrupt_.get(), 1);
    fetch_wanted_.NotifyAll();
    route_wanted_.NotifyAll();
    router_.join();
    fetchers_.clear();
  }

  std::vector<std::unique_ptr<RangeCursor>> Open(std::span<const ReadRequest> requests) override;

 private:
  class Cursor;

  struct Fetcher {
    bool retired = false;  // Guarded by the mutex.
    std::jthread thread;
  };

  FeedPtr Claim(const ReadRequest& request) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<Chunk> AwaitChunk(Feed& feed);
  void Park(const FeedPtr& feed, bool finished);
  void Wake(const Feed& feed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void RunFetcher(const Endpoint& broker, Fetcher& self);
  std::vector<FeedPtr> ChooseFeeds(const Endpoint& broker, absl::Time& wake)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  PartitionFetch Ask(Feed& feed) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::StatusOr<std::vector<PartitionData>> Fetch(kafka::Connection& connection,
                                                   std::span<const PartitionFetch> partitions,
                                                   Buffer& response);
  void Accept(Feed& feed, PartitionData data, const Buffer& response)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Reroute(Feed& feed, const absl::Status& why) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  void RunRouter();
  void Route(const std::vector<FeedPtr>& lost) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  absl::Status Assign(Feed& feed, const kafka::Metadata& metadata, const Offsets& log_starts)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Tidy() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const ReaderOptions options_;
  const bool read_committed_;
  const Fd interrupt_{eventfd(0, EFD_CLOEXEC)};
  BufferPool pool_;
  kafka::NativeCluster cluster_;  // The router's, but for its config.

  Mutex mutex_;
  CondVar fetch_wanted_;
  CondVar route_wanted_;
  std::multimap<TopicPartition, FeedPtr> feeds_ ABSL_GUARDED_BY(mutex_);
  uint64_t opened_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Time last_open_ ABSL_GUARDED_BY(mutex_);
  bool short_of_room_ ABSL_GUARDED_BY(mutex_) = false;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<Endpoint, Fetcher> fetchers_;  // Changed only by the router.
  std::thread router_;
};

class NativeReader::Cursor final : public RangeCursor {
 public:
  Cursor(NativeReader& reader, FeedPtr feed, Offset until)
      : reader_(reader), feed_(std::move(feed)), until_(until) {}
  ~Cursor() override { reader_.Park(feed_, !failed_ && position() >= until_); }

  Offset position() const override { return feed_->decoder.position(); }

  absl::StatusOr<std::span<const Record>> Next() override {
    RecordDecoder& decoder = feed_->decoder;
    if (decoder.hungry()) {
      decoder.Feed({});
      WEIR_ASSIGN_OR_RETURN(Chunk chunk, reader_.AwaitChunk(*feed_));
      decoder.Feed(std::move(chunk));
    }
    if (records_.empty()) {
      records_.resize(
          static_cast<size_t>(std::clamp<int64_t>(until_ - position(), 1, kRecordsAtOnce)));
    }
    const absl::StatusOr<size_t> count = decoder.Decode(until_, records_);
    failed_ = !count.ok();
    if (failed_) return count.status();
    return std::span<const Record>(records_).first(*count);
  }

  absl::Status Trouble() const override {
    const MutexLock lock(reader_.mutex_);
    return feed_->trouble;
  }

 private:
  NativeReader& reader_;
  const FeedPtr feed_;
  const Offset until_;
  std::vector<Record> records_;
  bool failed_ = false;
};

std::vector<std::unique_ptr<RangeCursor>> NativeReader::Open(
    std::span<const ReadRequest> requests) {
  std::vector<std::unique_ptr<RangeCursor>> cursors;
  cursors.reserve(requests.size());
  const MutexLock lock(mutex_);
  last_open_ = Now();
  for (const ReadRequest& request : requests) {
    FeedPtr feed = Claim(request);
    feed->until = request.range.until;
    feed->read_ahead = request.read_ahead;
    feed->opened = ++opened_;
    feed->idle_since.reset();
    feed->error = absl::OkStatus();
    Wake(*feed);
    cursors.push_back(std::make_unique<Cursor>(*this, std::move(feed), request.range.until));
  }
  return cursors;
}

// Takes the idle feed that stopped where the range starts, or makes one.
FeedPtr NativeReader::Claim(const ReadRequest& request) {
  FeedPtr sibling;
  for (auto [it, end] = feeds_.equal_range(request.range.source); it != end;) {
    const FeedPtr feed = it->second;
    if (request.topic_id.empty() || feed->topic_id == request.topic_id) {
      if (feed->idle_since && feed->until == request.range.from &&
          feed->leader_epoch == request.leader_epoch) {
        return feed;
      }
      sibling = feed;
    }
    it = feed->idle_since ? feeds_.erase(it) : std::next(it);
  }
  auto feed = std::make_shared<Feed>(request, pool_);
  if (sibling != nullptr) {
    feed->topic_id = sibling->topic_id;
    feed->leader = sibling->leader;
    feed->largest_batch = sibling->largest_batch;
  }
  feeds_.emplace(feed->source, feed);
  return feed;
}

// An empty chunk means that none came in time.
absl::StatusOr<Chunk> NativeReader::AwaitChunk(Feed& feed) {
  const absl::Time deadline = Now() + kCursorWait;
  const MutexLock lock(mutex_);
  feed.awaited = true;
  if (feed.chunks.empty()) Wake(feed);
  while (feed.chunks.empty() && feed.error.ok() && feed.arrived.Wait(mutex_, deadline)) {
  }
  if (feed.chunks.empty()) {
    WEIR_RETURN_IF_ERROR(feed.error);
    return Chunk();
  }
  feed.awaited = false;
  Chunk chunk = std::move(feed.chunks.front());
  feed.chunks.pop_front();
  Wake(feed);
  return chunk;
}

void NativeReader::Park(const FeedPtr& feed, bool finished) {
  if (feed->decoder.hungry()) feed->decoder.Feed({});
  const MutexLock lock(mutex_);
  feed->awaited = false;
  feed->idle_since = Now();
  if (!finished || pool_.in_use() > options_.budget + kResponseBytes) {
    // Keep what is known of the partition, and none of its data.
    auto empty = std::make_shared<Feed>(
        ReadRequest{
            {feed->source, feed->until, feed->until}, feed->topic_id, false, feed->leader_epoch},
        pool_);
    empty->leader = feed->leader;
    empty->largest_batch = feed->largest_batch;
    empty->idle_since = feed->idle_since;
    auto [it, end] = feeds_.equal_range(feed->source);
    std::find_if(it, end, [&](const auto& entry) { return entry.second == feed; })->second = empty;
  }
  if (short_of_room_) fetch_wanted_.NotifyAll();
}

void NativeReader::Wake(const Feed& feed) {
  if (feed.wants_data() && !feed.leader) route_wanted_.NotifyOne();
  if (feed.wants_data() || short_of_room_) fetch_wanted_.NotifyAll();
}

void NativeReader::RunFetcher(const Endpoint& broker, Fetcher& self) {
  kafka::Connection connection(broker, cluster_.config().security, interrupt_.get());
  absl::Time retire_at = Now() + kIdleBrokerLimit;
  const MutexLock lock(mutex_);
  while (!stopping_) {
    absl::Time wake = retire_at;
    const std::vector<FeedPtr> feeds = ChooseFeeds(broker, wake);
    if (feeds.empty()) {
      if (Now() >= retire_at) break;
      fetch_wanted_.Wait(mutex_, wake);
      continue;
    }
    std::vector<PartitionFetch> partitions;
    partitions.reserve(feeds.size());
    for (const FeedPtr& feed : feeds) partitions.push_back(Ask(*feed));

    mutex_.Unlock();
    Buffer response;
    absl::StatusOr<std::vector<PartitionData>> answers = Fetch(connection, partitions, response);
    mutex_.Lock();

    const bool any_data = answers.ok() && std::ranges::any_of(*answers, [](const auto& answer) {
                            return !answer.records.empty();
                          });
    for (size_t i = 0; i < feeds.size(); ++i) {
      feeds[i]->in_flight = false;
      if (!any_data) feeds[i]->retry_at = Now() + kRetryDelay;
      answers.ok() ? Accept(*feeds[i], std::move((*answers)[i]), response)
                   : Reroute(*feeds[i], answers.status());
    }
    retire_at = Now() + kIdleBrokerLimit;
  }
  self.retired = true;
  for (const auto& [source, feed] : feeds_) {
    if (feed->leader == broker) feed->leader.reset();
  }
}

// The feeds to fetch for now, the most pressing first. Brings `wake` forward to the next retry.
std::vector<FeedPtr> NativeReader::ChooseFeeds(const Endpoint& broker, absl::Time& wake) {
  const absl::Time now = Now();
  short_of_room_ = pool_.in_use() + kResponseBytes > options_.budget;
  std::vector<FeedPtr> feeds;
  for (const auto& [source, feed] : feeds_) {
    if (!feed->wants_data() || feed->leader != broker) continue;
    if (short_of_room_ && !feed->urgent()) continue;
    if (feed->retry_at > now) {
      wake = std::min(wake, feed->retry_at);
    } else {
      feeds.push_back(feed);
    }
  }
  std::ranges::sort(feeds, std::less(), [](const FeedPtr& feed) {
    return std::tuple(!feed->urgent(), feed->next_fetch >= feed->until, feed->opened);
  });
  std::set<TopicPartition> listed;
  std::erase_if(feeds, [&](const FeedPtr& feed) { return !listed.insert(feed->source).second; });
  return feeds;
}

PartitionFetch NativeReader::Ask(Feed& feed) {
  feed.in_flight = true;
  const size_t share = std::clamp(options_.budget / (feeds_.size() * (kChunksAhead + 1)),
                                  kMinPartitionBytes, kMaxPartitionBytes);
  // A broker fills the limit, and the batch that it cuts short is fetched again next time. A
  // multiple of the batch size wastes the least.
  const size_t batch = std::clamp<size_t>(feed.largest_batch, 1, kResponseBytes);
  return {feed.source, feed.topic_id, feed.next_fetch, std::max(batch, share / batch * batch)};
}

absl::StatusOr<std::vector<PartitionData>> NativeReader::Fetch(
    kafka::Connection& connection, std::span<const PartitionFetch> partitions, Buffer& response) {
  WEIR_ASSIGN_OR_RETURN(const int16_t version, connection.Negotiate(kafka::kFetch));
  const absl::Time deadline = Now() + kFetchTimeout;
  WEIR_RETURN_IF_ERROR(
      connection.Send(kafka::kFetch, version,
                      EncodeFetch(partitions, version, kResponseBytes, read_committed_), deadline));
  WEIR_ASSIGN_OR_RETURN(const size_t size, connection.ReceiveSize(deadline));
  response = pool_.Take(size);
  WEIR_RETURN_IF_ERROR(connection.ReceiveInto(response.bytes.first(size), Now() + kFetchTimeout));
  return DecodeFetch({response.bytes.data(), size}, partitions, version, read_committed_);
}

void NativeReader::Accept(Feed& feed, PartitionData data, const Buffer& response) {
  feed.out_of_range = data.error == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE;
  if (data.error != 0) return Reroute(feed, kafka::KafkaError(data.error, ToText(feed.source)));
  const absl::StatusOr<WholeBatches> whole = TrimToWholeBatches(data.records);
  if (!whole.ok()) return Reroute(feed, Annotate(whole.status(), ToText(feed.source)));
  feed.known_end = data.end;
  if (whole->largest > 0) feed.largest_batch = whole->largest;
  if (whole->end <= feed.next_fetch) return;
  feed.next_fetch = whole->end;
  feed.trouble = absl::OkStatus();
  feed.chunks.push_back({response.owner, whole->batches, std::move(data.aborted)});
  feed.arrived.NotifyOne();
}

void NativeReader::Reroute(Feed& feed, const absl::Status& why) {
  // A broker that lags behind the others may not know of a topic yet.
  const bool may_pass = absl::IsUnavailable(why) || absl::IsNotFound(why);
  if (!may_pass) {
    feed.error = why;
    feed.arrived.NotifyOne();
  } else if (!feed.out_of_range || feed.trouble.ok()) {
    feed.trouble = why;
  }
  feed.leader.reset();
  feed.retry_at = Now() + kRetryDelay;
  route_wanted_.NotifyOne();
}

void NativeReader::RunRouter() {
  const MutexLock lock(mutex_);
  while (!stopping_) {
    Tidy();
    const absl::Time now = Now();
    absl::Time wake = now + absl::Seconds(1);
    std::vector<FeedPtr> lost;
    for (const auto& [source, feed] : feeds_) {
      if (feed->leader || feed->idle_since || !feed->wants_data()) continue;
      feed->retry_at > now ? void(wake = std::min(wake, feed->retry_at)) : lost.push_back(feed);
    }
    lost.empty() ? void(route_wanted_.Wait(mutex_, wake)) : Route(lost);
  }
}

void NativeReader::Route(const std::vector<FeedPtr>& lost) {
  std::set<std::string> topics;
  std::set<TopicPartition> out_of_range;
  for (const FeedPtr& feed : lost) {
    topics.insert(feed->source.topic);
    if (feed->out_of_range) out_of_range.insert(feed->source);
  }

  mutex_.Unlock();
  const absl::StatusOr<kafka::Metadata> metadata =
      cluster_.Describe({topics.begin(), topics.end()});
  Offsets log_starts;
  if (metadata.ok()) {
    log_starts =
        cluster_.ListOffsets(*metadata, {out_of_range.begin(), out_of_range.end()}, kEarliest)
            .offsets;
  }
  mutex_.Lock();

  Tidy();
  for (const FeedPtr& feed : lost) {
    const absl::Status status =
        metadata.ok() ? Assign(*feed, *metadata, log_starts) : metadata.status();
    if (!status.ok()) Reroute(*feed, status);
  }
  fetch_wanted_.NotifyAll();
}

absl::Status NativeReader::Assign(Feed& feed, const kafka::Metadata& metadata,
                                  const Offsets& log_starts) {
  if (const auto topic = metadata.find(feed.source.topic); topic != metadata.end()) {
    WEIR_RETURN_IF_ERROR(topic->second.status);
    WEIR_RETURN_IF_ERROR(kafka::CheckTopicId(topic->first, feed.topic_id, topic->second.id));
    feed.topic_id = topic->second.id;
  }
  const kafka::PartitionInfo* partition = kafka::FindPartition(metadata, feed.source);
  if (partition == nullptr || !partition->leader) {
    return Error(Code::kUnavailable, "{} has no leader", feed.source);
  }
  if (const auto start = log_starts.find(feed.source);
      feed.out_of_range && start != log_starts.end()) {
    feed.trouble = OutOfRangeError(feed.source, feed.next_fetch, start->second);
    if (feed.next_fetch < start->second) return feed.trouble;
  }
  feed.leader = partition->leader;
  if (const auto [it, added] = fetchers_.try_emplace(*partition->leader); added) {
    it->second.thread = std::jthread([this, it] { RunFetcher(it->first, it->second); });
  }
  return absl::OkStatus();
}

void NativeReader::Tidy() {
  const absl::Time now = Now();
  std::erase_if(fetchers_, [](const auto& entry) { return entry.second.retired; });
  const size_t dropped = std::erase_if(feeds_, [&](const auto& entry) {
    return entry.second->idle_since && now - *entry.second->idle_since > options_.keep_for;
  });
  if (dropped > 0) fetch_wanted_.NotifyAll();
  if (now - last_open_ > absl::Seconds(2)) pool_.Trim();
}

}  // namespace

absl::StatusOr<std::unique_ptr<RangeReader>> MakeNativeReader(const ReaderOptions& options) {
  WEIR_ASSIGN_OR_RETURN(kafka::NativeConfig config, kafka::NativeConfig::From(options.client));
  return std::make_unique<NativeReader>(options, std::move(config));
}

}  // namespace weir::executor
