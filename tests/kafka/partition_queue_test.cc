#include "kafka/producer/partition_queue.h"

#include <deque>
#include <map>

#include "kafka/protocol/errors.h"
#include "kafka/protocol/record_decoder.h"
#include "tests/support.h"

namespace weir::kafka {
namespace {

using Values = std::vector<std::string>;

// Checks sequence numbers as a partition's leader does. It refuses values that begin with '!'.
class ModelLeader {
 public:
  ModelLeader(size_t max_bytes, bool names_records)
      : max_bytes_(max_bytes), names_records_(names_records) {}

  WriteResult Write(const std::string& batch) {
    if (batch.size() > max_bytes_) return {error::kMessageTooLarge};
    const Values values = ValuesOf(batch);
    WriteResult refusal{error::kInvalidRecord};
    for (int32_t i = 0; const std::string& value : values) {
      if (value.starts_with('!')) refusal.refused[i] = "it is bad";
      ++i;
    }
    if (!refusal.refused.empty()) return names_records_ ? refusal : WriteResult{refusal.error};

    const int64_t first =
        internal::ByteReader(std::string_view(batch).substr(53)).BigEndian<int32_t>();
    const std::pair span(first, first + std::ssize(values));
    if (std::ranges::count(last_five_, span) > 0) return {};
    if (!last_five_.empty() && first != last_five_.back().second)
      return {error::kOutOfOrderSequenceNumber};
    last_five_.push_back(span);
    if (last_five_.size() > 5) last_five_.pop_front();
    log.insert(log.end(), values.begin(), values.end());
    return {};
  }

  Values log;

 private:
  Values ValuesOf(std::string_view batch) {
    const TopicPartition source;
    RecordDecoder decoder(source, Offset(), pool_);
    decoder.Feed({nullptr, batch, {}});
    std::vector<Record> records(100);
    records.resize(*decoder.Decode(Offset(100), records));
    Values values;
    for (const Record& record : records) values.emplace_back(record.value());
    return values;
  }

  const size_t max_bytes_;
  const bool names_records_;
  BufferPool pool_{1 << 20};
  std::deque<std::pair<int64_t, int64_t>> last_five_;
};

// Returns whether the queue was emptied. It may give up instead, but may never do harm.
bool RunOnce(std::mt19937_64& random, bool loses_messages, bool has_bad_records) {
  BufferPool pool(1 << 20);
  QueueContext context{{.codec = static_cast<Compression>(random() % 5), .batch_bytes = 1000},
                       pool};
  std::map<int64_t, std::string> refused;
  context.on_refused = [&refused](int64_t number, std::string_view value, std::string_view) {
    EXPECT_TRUE(refused.emplace(number, value).second);
    return absl::OkStatus();
  };
  PartitionQueue queue(context);
  ModelLeader leader(has_bad_records ? 200 + random() % 1000 : 2000, random() % 2 == 0);
  Values good;
  std::map<int64_t, std::string> bad;
  for (int64_t number = 0; number < 200; ++number) {
    const bool is_bad = has_bad_records && random() % 60 == 0;
    const std::string value =
        (is_bad ? "!" : "") + std::to_string(number) + std::string(random() % 60, '.');
    (is_bad ? bad[number] : good.emplace_back()) = value;
    queue.Add({.value = value}, number);
  }
  queue.Seal();

  std::deque<std::string> in_flight;
  Values strays;  // Requests that were given up on, and may still arrive.
  absl::Status status;
  while (!queue.empty() && status.ok()) {
    while (queue.CanSend() && in_flight.size() < 5)
      in_flight.emplace_back(queue.Send({1, 0}, false));
    if (!strays.empty() && random() % 3 == 0) leader.Write(strays[random() % strays.size()]);
    if (!loses_messages || random() % 15 != 0) {
      status = queue.OnAnswer(leader.Write(in_flight.front()), "t");
      in_flight.pop_front();
      continue;
    }
    for (const std::string& batch : std::exchange(in_flight, {})) {
      if (random() % 2 == 0) leader.Write(batch);
      strays.push_back(batch);
      status.Update(queue.OnAnswer({error::kRequestTimedOut}, "t"));
    }
  }
  if (status.ok()) {
    EXPECT_EQ(refused, bad);
    EXPECT_EQ(context.bytes_held, 0);
  } else {
    EXPECT_TRUE(absl::IsUnavailable(status)) << status;
    good.resize(leader.log.size());
  }
  EXPECT_EQ(leader.log, good);
  return status.ok();
}

TEST(PartitionQueue, StoresEachRecordOnceAndInOrderThoughMessagesAreLost) {
  std::mt19937_64 random(Seed());
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(RunOnce(random, true, false));
}

TEST(PartitionQueue, LeavesOutJustTheRecordsThatAreRefused) {
  std::mt19937_64 random(Seed());
  for (int round = 0; round < 100; ++round) ASSERT_TRUE(RunOnce(random, false, true));
}

TEST(PartitionQueue, GivesUpRatherThanReuseASequenceNumberThatIsInDoubt) {
  std::mt19937_64 random(Seed());
  int given_up = 0;
  for (int round = 0; round < 200; ++round) given_up += RunOnce(random, true, true) ? 0 : 1;
  EXPECT_GT(given_up, 0);
}

TEST(PartitionQueue, BlamesNoRecordForATimestampFromTheClock) {
  BufferPool pool(1 << 20);
  QueueContext context{.options = {}, .pool = pool, .min_clock_ms = 5000, .max_clock_ms = 5001};
  std::vector<int64_t> refused;
  context.on_refused = [&refused](int64_t number, std::string_view, std::string_view) {
    refused.push_back(number);
    return absl::OkStatus();
  };
  PartitionQueue queue(context);
  for (int64_t number = 0; const int64_t time : {5000, 9000, 5001})
    queue.Add({.value = "x", .timestamp_ms = time}, number++);
  queue.Seal();
  const auto refuse = [&queue](std::initializer_list<int32_t> indexes) {
    WriteResult refusal{error::kInvalidTimestamp};
    for (const int32_t index : indexes) refusal.refused[index] = "it is out of range";
    queue.Send({1, 0}, false);
    return queue.OnAnswer(refusal, "t");
  };
  EXPECT_THAT(refuse({0, 1, 2}), IsOk());
  const absl::Status status = refuse({0, 1});
  EXPECT_TRUE(absl::IsUnavailable(status));
  EXPECT_THAT(status, FailsSaying("this machine's clock"));
  EXPECT_THAT(refused, testing::ElementsAre(1));
}

}  // namespace
}  // namespace weir::kafka
