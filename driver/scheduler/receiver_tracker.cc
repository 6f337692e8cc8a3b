#include "driver/scheduler/receiver_tracker.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "common/blocks.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::driver {
namespace {

// Bounds the driver's memory and its log's head while a batch is stalled.
constexpr int64_t kMaxWaitingSlices = 50'000;
constexpr absl::Duration kRestartPause = absl::Seconds(1);
// A run that lasts this long was working, even if its source had nothing to say.
constexpr absl::Duration kHealthyRun = absl::Seconds(30);
// The share of the rate, against a busy receiver's 1, for one that has stored nothing lately.
constexpr double kIdleWeight = 0.05;

}  // namespace

ReceiverTracker::ReceiverTracker(const Options& options, const Topology& topology,
                                 const Executors& executors, const JobProgress& progress,
                                 const InputView& view, const RateController& controller,
                                 const ShuffleLimit& shuffle_limit, Epoch epoch)
    : options_(options),
      executors_(executors),
      view_(view),
      controller_(controller),
      shuffle_limit_(shuffle_limit),
      epoch_(epoch),
      tracker_(progress, options.drain) {
  for (const Node* input : topology.inputs()) {
    for (int index = 0; index < input->as<InputNode>().receivers; ++index)
      receivers_.push_back({input, index});
  }
}

ReceiverTracker::Receiver* ReceiverTracker::Find(int64_t run) {
  const auto found = std::ranges::find_if(
      receivers_, [run](const Receiver& it) { return it.run && it.run->number == run; });
  return found == receivers_.end() ? nullptr : &*found;
}

void ReceiverTracker::OnBlock(ExecutorId executor, const proto::BlockReport& report,
                              absl::Time now) {
  Receiver* receiver = Find(report.block().run());
  if (receiver == nullptr || report.block().sequence() <= receiver->run->reported) return;
  if (const absl::Status status = tracker_.Accept(report, view_); !status.ok()) {
    return End(*receiver, status, now);
  }
  receiver->run->reported = report.block().sequence();
  receiver->retries = {};
  receiver->last_block = now;
  holders_[BlockName(report.block())] = {executor, ExecutorId(report.replica())};
  changed_ = true;
}

void ReceiverTracker::OnEnded(const proto::ReceiverEnded& ended, absl::Time now) {
  if (Receiver* receiver = Find(ended.run())) {
    End(*receiver, {static_cast<Code>(ended.code()), ended.error()}, now);
  }
}

void ReceiverTracker::End(Receiver& receiver, const absl::Status& why, absl::Time now) {
  const Run run = *std::exchange(receiver.run, std::nullopt);
  changed_ = true;
  if (why.ok() || now - run.started >= kHealthyRun) receiver.retries = {};
  if (why.ok()) {
    if (run.finishing) return;
    receiver.exhausted = options_.drain;
    receiver.retries.Pause(now + kRestartPause);
    return;
  }
  receiver.failed_on = run.executor;
  const std::string name =
      fmt::format("receiver {} of input '{}'", receiver.index, receiver.input->name);
  const absl::Status verdict = receiver.retries.Fail(why, options_.retries, now, name);
  // Once the job is stopping there is no next attempt to make good what this one dropped.
  if (!verdict.ok() ||
      (finishing_ && !receiver.input->reads_kafka() && !absl::IsUnavailable(why))) {
    status_.Update(Error(Code::kAborted, "{} failed: {}", name, verdict.ok() ? why : verdict));
  }
}

void ReceiverTracker::OnExecutorLost(ExecutorId id) {
  for (Receiver& receiver : receivers_) {
    if (receiver.run && receiver.run->executor == id) receiver.run.reset();
  }
  changed_ = true;
}

void ReceiverTracker::Finish() { changed_ |= !std::exchange(finishing_, true); }

bool ReceiverTracker::receiving() const {
  return std::ranges::any_of(receivers_, [](const Receiver& it) { return it.run.has_value(); });
}

bool ReceiverTracker::exhausted() const {
  return std::ranges::all_of(
      receivers_, [](const Receiver& it) { return it.input->reads_kafka() || it.exhausted; });
}

bool ReceiverTracker::DependsOn(ExecutorId id) const {
  return std::ranges::any_of(
             receivers_, [id](const Receiver& it) { return it.run && it.run->executor == id; }) ||
         std::ranges::any_of(holders_, [id](const auto& it) { return it.second.front() == id; });
}

// A batch may take twice its allowance, so that the jitter of blocks leaves none waiting.
void ReceiverTracker::Allocate(bool held, proto::BatchPlan& plan) {
  tracker_.ForgetDeleted(plan);
  const bool bounded = options_.rates.backpressure;
  const int64_t most = bounded ? std::min(controller_.burst_allowance(), shuffle_limit_.allowance())
                               : std::numeric_limits<int64_t>::max();
  behind_ = tracker_.Allocate(held ? 0 : most, plan);
  // The view is newer than any block now, and so may vouch for those that it could not then.
  for (proto::Slice& slice : *plan.mutable_slices()) {
    if (slice.source().leader_epoch() >= 0) continue;
    const auto partition = view_.find(IdOf(slice.source()));
    if (partition == view_.end() || Offset(slice.until()) > partition->second.end) continue;
    slice.mutable_source()->set_leader_epoch(partition->second.source.leader_epoch());
  }
}

ReceiverTracker::Topics ReceiverTracker::TopicsOf(const Node& input) const {
  Topics topics;
  for (const auto& [source, partition] : view_) {
    if (source.input == input.name && tracker_.Next(source)) ++topics[source.partition.topic];
  }
  return topics;
}

void ReceiverTracker::Place(const std::set<ExecutorId>& leaving, absl::Time now) {
  std::map<ExecutorId, int> counts;
  for (const auto& [id, executor] : executors_) {
    if (!leaving.contains(id)) counts[id] = 0;
  }
  for (const Receiver& receiver : receivers_) {
    if (receiver.run && counts.contains(receiver.run->executor)) ++counts[receiver.run->executor];
  }
  const auto emptiest = [&counts](std::optional<ExecutorId> avoid) {
    return std::ranges::min_element(counts, std::less(), [avoid](const auto& entry) {
      return std::pair(entry.first == avoid, entry.second);
    });
  };

  wake_time_ = absl::InfiniteFuture();
  std::map<const Node*, Topics> topics_of;
  for (Receiver& receiver : receivers_) {
    if (!topics_of.contains(receiver.input)) topics_of[receiver.input] = TopicsOf(*receiver.input);
    const Topics& topics = topics_of[receiver.input];
    if (std::optional<Run>& run = receiver.run) {
      const auto here = counts.find(run->executor);
      if (here != counts.end() && here->second > emptiest(receiver.failed_on)->second + 1) {
        --here->second;
        ++emptiest(receiver.failed_on)->second;
        run->finishing = true;
      }
      run->finishing |= finishing_ || here == counts.end() || topics != run->topics;
      continue;
    }
    const bool nothing_to_read = receiver.input->reads_kafka() && topics.empty();
    if (finishing_ || receiver.exhausted || nothing_to_read || counts.empty()) continue;
    if (receiver.retries.retry_at() > now) {
      wake_time_ = std::min(wake_time_, receiver.retries.retry_at());
      continue;
    }
    const auto chosen = emptiest(receiver.failed_on);
    ++chosen->second;
    receiver.run = {++last_run_, chosen->first, topics, now};
  }
}

double ReceiverTracker::TotalRate() const {
  if (tracker_.waiting() >= kMaxWaitingSlices) return 0;
  const double most = options_.rates.max_rate.value_or(1e15);
  if (!options_.rates.backpressure) return most;
  const double rate =
      static_cast<double>(std::min(controller_.allowance(), shuffle_limit_.allowance())) /
      absl::ToDoubleSeconds(controller_.period());
  return std::min(behind_ ? rate / 4 : rate, most);
}

// A run's blocks are used up in order, so one number says which are left.
proto::Retention ReceiverTracker::Retention() const {
  proto::Retention retention;
  retention.set_last_run(last_run_);
  auto& first_needed = *retention.mutable_first_needed();
  for (const Receiver& receiver : receivers_) {
    if (receiver.run) first_needed[receiver.run->number] = receiver.run->reported + 1;
  }
  for (const auto& [name, id] : tracker_.Needed()) {
    if (Epoch(id.epoch()) != epoch_) continue;
    int64_t& first = first_needed.insert({id.run(), id.sequence()}).first->second;
    first = std::min(first, id.sequence());
  }
  return retention;
}

std::function<bool(const proto::BlockId&)> ReceiverTracker::LoggedBlockFilter() const {
  return [epoch = epoch_, needed = tracker_.Needed(), replayed = tracker_.NeededForReplay(),
          retention = Retention()](const proto::BlockId& id) {
    if (replayed.contains(BlockName(id))) return true;
    if (Epoch(id.epoch()) == epoch) return Retains(retention, id);
    return Epoch(id.epoch()) > epoch || needed.contains(BlockName(id));
  };
}

proto::ReceiverOrders ReceiverTracker::CommonOrders() const {
  proto::ReceiverOrders orders;
  *orders.mutable_retention() = Retention();
  for (const auto& [source, partition] : view_) {
    const std::optional<Offset> next = tracker_.Next(source);
    if (!partition.received || !next) continue;
    proto::ReceiverOrders::Partition& entry = *orders.add_partitions();
    *entry.mutable_source() = partition.source;
    entry.set_next(next->value());
    const bool drained = options_.drain && (!partition.end || next >= partition.end);
    entry.set_max_rate(drained ? 0 : partition.max_rate.value_or(1e15));
  }
  return orders;
}

ReceiverTracker::Orders ReceiverTracker::Steer(const std::set<ExecutorId>& leaving,
                                               absl::Time now) {
  if (receivers_.empty() || (!std::exchange(changed_, false) && now < wake_time_)) return {};
  Place(leaving, now);
  const proto::ReceiverOrders common = CommonOrders();
  std::erase_if(holders_, [needed = tracker_.Needed()](const auto& entry) {
    return !needed.contains(entry.first);
  });

  Orders all;
  for (auto it = executors_.begin(); it != executors_.end(); ++it) {
    proto::ReceiverOrders& orders = all[it->first];
    *orders.mutable_retention() = common.retention();
    const auto peer = std::next(it) == executors_.end() ? executors_.begin() : std::next(it);
    if (!options_.replicate_blocks || peer == it) continue;
    orders.set_replica(peer->first.value());
    orders.set_replica_address(peer->second.address());
  }

  const absl::Time lately = now - 3 * std::max(options_.block_interval, controller_.period());
  const auto weight = [lately](const Receiver& it) {
    return it.last_block >= lately ? 1 : kIdleWeight;
  };
  double weights = 0;
  for (const Receiver& receiver : receivers_) weights += receiver.run ? weight(receiver) : 0;
  for (const Receiver& receiver : receivers_) {
    if (!receiver.run) continue;
    proto::ReceiverOrders& orders = all[receiver.run->executor];
    if (orders.runs().empty()) *orders.mutable_partitions() = common.partitions();
    proto::ReceiverOrders::Run& run = *orders.add_runs();
    run.set_number(receiver.run->number);
    run.set_input(receiver.input->name);
    run.set_index(receiver.index);
    run.mutable_topics()->insert(receiver.run->topics.begin(), receiver.run->topics.end());
    run.set_rate(TotalRate() * weight(receiver) / weights);
    run.set_logged(receiver.run->reported);
    run.set_finish(receiver.run->finishing);
  }
  return all;
}

}  // namespace weir::driver
