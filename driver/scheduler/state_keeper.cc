#include "driver/scheduler/state_keeper.h"

#include <algorithm>
#include <utility>

#include "common/file.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"

namespace weir::driver {
namespace {

// The log keeps every plan since the snapshot. These bound it, and the driver's memory.
constexpr int64_t kSlicesToSnapshot = 20'000;
constexpr int64_t kSlicesToHold = 100'000;
constexpr size_t kMaxFilesOfLane = 64;
constexpr int kMaxRollbacks = 10;

// Changes are added to a lane's files until they outweigh the first, so each byte is written a
// bounded number of times and a load reads at most about twice the state.
bool CanExtend(const std::vector<proto::StateFile>& files, const proto::StateFile& next) {
  uint64_t bytes = 0;
  for (const proto::StateFile& file : files) {
    if (file.first_group() != next.first_group() || file.end_group() != next.end_group())
      return false;
    bytes += file.size();
  }
  return !files.empty() && files.size() < kMaxFilesOfLane && bytes < 2 * files.front().size();
}

}  // namespace

StateKeeper::StateKeeper(const Options& options, const Topology& topology,
                         const Executors& executors, const JobProgress& progress, Epoch epoch)
    : options_(options),
      topology_(topology),
      executors_(executors),
      progress_(progress),
      epoch_(epoch),
      applied_(progress.snapshot_batch()) {
  if (!topology.states().empty()) locations_.homes.resize(topology.lanes());
}

const proto::BatchPlan* StateKeeper::next_replay() const {
  const int64_t done = applied_ - progress_.snapshot_batch();
  return done < progress_.replays().size() ? &progress_.replays()[static_cast<int>(done)].plan()
                                           : nullptr;
}

void StateKeeper::OnReplayed(Results results) {
  const proto::Replay& replay =
      progress_.replays()[static_cast<int>(applied_ - progress_.snapshot_batch())];
  for (int i = 0; i < replay.records_size(); ++i) {
    const proto::SliceResult* result = results[static_cast<size_t>(i)];
    if (result == nullptr || result->records() == replay.records(i)) continue;
    const std::string problem = fmt::format(
        "{} had {} records in batch {}, and have {} now that state is rebuilt from them",
        RangeOf(replay.plan().slices(i)), replay.records(i), replay.plan().batch(),
        result->records());
    if (topology_.IsTable(replay.plan().slices(i).source().input())) {
      LogWarning(
          "{}; if the table was compacted, later changes make up for them, but state that follows "
          "its join may now differ from what it was; a min.compaction.lag.ms longer than "
          "--snapshot_interval and any downtime prevents that",
          problem);
    } else if (options_.on_data_loss == OnDataLoss::kSkip) {
      LogWarning("{}", problem);
    } else {
      status_.Update(Error(Code::kDataLoss,
                           "{}; to go on with what is left, pass --on_data_loss=skip", problem));
    }
  }
  OnApplied();
}

void StateKeeper::OnFinished(Results results, proto::LogEntry& commit) {
  if (!progress_.states().empty()) {
    for (const proto::SliceResult* result : results) {
      commit.add_records(result == nullptr ? 0 : result->records());
    }
  }
  losses_ = 0;
  OnApplied();
}

void StateKeeper::OnApplied() {
  applied_ = applied_ + 1;
  locations_.loads.clear();
  // A new state takes part in a replay for the sake of those after it, and is then emptied.
  const std::vector<Stage>& stages = topology_.stages();
  for (StageId id = 0; id < stages.size(); ++id) {
    if (!stages[id].state || FirstBatchOf(*stages[id].state) != applied_ + 1) continue;
    for (uint32_t lane = 0; lane < stages[id].width; ++lane) {
      locations_.loads[{id, lane}].set_is_new(true);
    }
  }
}

BatchId StateKeeper::FirstBatchOf(const std::string& state) const {
  return BatchId(options_.durable ? progress_.states().at(state).first_batch() : 0);
}

// Moves as few lanes as will leave the executors even, for their slots.
StateKeeper::Homes StateKeeper::Balanced(const Leaving& leaving) const {
  Homes homes = locations_.homes;
  ExecutorLoads loads(executors_);
  for (std::optional<ExecutorId>& home : homes) {
    if (home && (!executors_.contains(*home) || leaving.contains(*home))) home.reset();
    if (home) loads.Add(*home, 1);
  }
  for (std::optional<ExecutorId>& home : homes) {
    const std::optional<ExecutorLoads::Rank> emptiest = loads.Least(leaving);
    if (!emptiest || (home && loads.LoadOf(*home) <= emptiest->first)) continue;
    if (home) loads.Add(*home, -1);
    home = emptiest->second;
    loads.Add(*home, 1);
  }
  return homes;
}

std::vector<std::vector<proto::StateFile>> StateKeeper::FilesByLane(
    const std::string& state) const {
  const uint32_t lanes = topology_.lanes();
  std::vector<std::vector<proto::StateFile>> files(lanes);
  for (const proto::StateFile& file : progress_.states().at(state).files()) {
    for (uint32_t lane = LaneOfGroup(file.first_group(), lanes);
         lane < lanes && FirstGroupOfLane(lane, lanes) < file.end_group(); ++lane) {
      files[lane].push_back(file);
    }
  }
  return files;
}

void StateKeeper::Settle(const Leaving& leaving) {
  Homes& homes = locations_.homes;
  if (std::ranges::all_of(homes, [](const auto& home) { return home.has_value(); })) return;
  const Homes wanted = Balanced(leaving.size() < executors_.size() ? leaving : Leaving());
  const std::vector<Stage>& stages = topology_.stages();
  for (StageId id = 0; id < stages.size(); ++id) {
    const std::optional<std::string>& name = stages[id].state;
    if (!name) continue;
    std::vector<std::vector<proto::StateFile>> files(homes.size());
    if (options_.durable) files = FilesByLane(*name);
    for (uint32_t lane = 0; lane < homes.size(); ++lane) {
      if (homes[lane]) continue;
      proto::Task::Load& load = locations_.loads[{id, lane}] = {};
      load.set_is_new(!options_.durable || !progress_.states().at(*name).saved());
      load.mutable_files()->Add(files[lane].begin(), files[lane].end());
    }
  }
  for (size_t lane = 0; lane < homes.size(); ++lane) {
    if (!homes[lane]) homes[lane] = wanted[lane];
  }
  balance_.reset();
  if (next_replay() != nullptr) {
    LogInfo("rebuilding state from the snapshot of batch {}, and {} batches after it", applied_,
            progress_.replays().size());
  }
}

bool StateKeeper::DependsOn(ExecutorId id) const {
  return std::ranges::count(locations_.homes, id) > 0;
}

// After a restart, the first executor to join would otherwise have to hold all the state.
bool StateKeeper::OnExecutorJoined(const Leaving& leaving) {
  const size_t all = topology_.states().size() * topology_.lanes();
  if (all == 0 || locations_.loads.size() < all || Balanced(leaving) == locations_.homes)
    return false;
  std::ranges::fill(locations_.homes, std::nullopt);
  balance_.reset();
  return true;
}

bool StateKeeper::OnExecutorLost(ExecutorId id) {
  balance_.reset();
  if (!DependsOn(id)) return false;
  if (!options_.durable && applied_ > BatchId()) {
    status_.Update(absl::DataLossError(
        "an executor was lost with state that no other has; pass --checkpoint to survive that"));
  }
  if (++losses_ >= kMaxRollbacks) {
    status_.Update(Error(Code::kAborted,
                         "{} executors were lost with state before a batch could finish; see their "
                         "logs for a crash or a lack of memory",
                         kMaxRollbacks));
  }
  std::ranges::fill(locations_.homes, std::nullopt);
  applied_ = progress_.snapshot_batch();
  snapshot_.reset();
  unwritten_.clear();
  return true;
}

std::map<ExecutorId, proto::ToExecutor::Release> StateKeeper::Releases() const {
  std::map<ExecutorId, proto::ToExecutor::Release> releases;
  for (uint32_t lane = 0; lane < locations_.homes.size(); ++lane) {
    if (const auto& home = locations_.homes[lane]) releases[*home].add_state_lanes(lane);
  }
  return releases;
}

// It is asked after every event between batches.
bool StateKeeper::WantsToMove(const Leaving& leaving) const {
  if (!options_.durable || locations_.homes.empty()) return false;
  if (!balance_ || balance_->executors != executors_.size() || balance_->leaving != leaving.size())
    balance_ = Balance{executors_.size(), leaving.size(), Balanced(leaving) != locations_.homes};
  return balance_->wants_to_move;
}

int64_t StateKeeper::SlicesSinceSnapshot() const {
  int64_t slices = 0;
  for (const proto::Replay& replay : progress_.replays()) slices += 1 + replay.plan().slices_size();
  return slices;
}

bool StateKeeper::SnapshotIsDue(const Leaving& leaving, absl::Time now) {
  if (!last_snapshot_) last_snapshot_ = now;
  return has_batches_since_snapshot() && next_replay() == nullptr &&
         (now - *last_snapshot_ >= options_.snapshot_interval ||
          SlicesSinceSnapshot() >= kSlicesToSnapshot || WantsToMove(leaving));
}

bool StateKeeper::HoldsBatches(const Leaving& leaving) const {
  return (snapshot_ || progress_.has_staged()) && has_batches_since_snapshot() &&
         (SlicesSinceSnapshot() >= kSlicesToHold || WantsToMove(leaving));
}

void StateKeeper::Rebalance(const Leaving& leaving) {
  if (has_batches_since_snapshot() || !WantsToMove(leaving)) return;
  const Homes wanted = Balanced(leaving);
  int moved = 0;
  for (size_t lane = 0; lane < wanted.size(); ++lane) {
    std::optional<ExecutorId>& home = locations_.homes[lane];
    if (!home || home == wanted[lane]) continue;
    home.reset();
    balance_.reset();
    ++moved;
  }
  if (moved > 0) LogInfo("moving {} of {} lanes of state", moved, wanted.size());
}

std::map<ExecutorId, proto::SnapshotOrder> StateKeeper::StartSnapshot(absl::Time now) {
  if (snapshot_ || progress_.has_staged()) return {};
  const absl::Duration since = now - last_snapshot_.value_or(now);
  if (SlicesSinceSnapshot() >= kSlicesToSnapshot && since < options_.snapshot_interval * 0.9 &&
      std::ranges::any_of(topology_.states(), &Node::committer) &&
      !std::exchange(warned_of_early_commits_, true)) {
    LogWarning(
        "the tables get a commit after {}, and not --snapshot_interval={}, since the batches "
        "between two may have {} offset ranges in all; for fewer commits, raise --batch_interval",
        absl::Trunc(since, absl::Seconds(1)), options_.snapshot_interval, kSlicesToSnapshot);
  }
  last_snapshot_ = now;
  proto::LogEntry::Snapshot& snapshot = *snapshot_.emplace().mutable_snapshot();
  snapshot.set_batch(applied_.value());
  std::map<ExecutorId, proto::SnapshotOrder> orders;
  for (StageId id = 0; id < topology_.stages().size(); ++id) {
    const std::optional<std::string>& name = topology_.stages()[id].state;
    if (!name || !progress_.states().contains(*name)) continue;
    proto::State& state = (*snapshot.mutable_states())[*name];
    state = progress_.states().at(*name);
    if (FirstBatchOf(*name) > applied_) continue;
    state.clear_files();
    state.set_saved(true);
    const std::vector<std::vector<proto::StateFile>> saved = FilesByLane(*name);
    for (uint32_t lane = 0; lane < topology_.lanes(); ++lane) {
      proto::StateFile next;
      next.set_name(fmt::format("state-{}-{}", epoch_, ++files_named_));
      next.set_first_group(FirstGroupOfLane(lane, topology_.lanes()));
      next.set_end_group(FirstGroupOfLane(lane + 1, topology_.lanes()));
      const std::vector<proto::StateFile>& files = saved[lane];
      proto::SnapshotOrder::Lane& order = *orders[*locations_.homes[lane]].add_lanes();
      order.set_stage(id);
      order.set_index(lane);
      order.set_file(next.name());
      order.set_whole(!CanExtend(files, next));
      if (!order.whole()) state.mutable_files()->Add(files.begin(), files.end());
      unwritten_[next.name()] = {&state, &(*state.add_files() = next), *locations_.homes[lane]};
    }
  }
  return orders;
}

std::optional<std::pair<ExecutorId, absl::Time>> StateKeeper::AwaitedWriter() const {
  if (unwritten_.empty()) return std::nullopt;
  return std::pair(std::get<ExecutorId>(unwritten_.begin()->second), *last_snapshot_);
}

void StateKeeper::OnFileWritten(const proto::SnapshotResult& result) {
  const auto entry = unwritten_.extract(result.file());
  if (entry.empty()) return;
  const auto [state, file, writer] = entry.mapped();
  file->set_size(result.size());
  if (result.has_staged()) state->add_staged(result.staged());
  if (result.error().empty()) return;
  status_.Update(Error(Code::kAborted,
                       "cannot save state: {}; mend that and start again, and the job resumes "
                       "where it was",
                       result.error()));
}

std::optional<proto::LogEntry> StateKeeper::TakeUnlogged() {
  if (!snapshot_ || !unwritten_.empty() || !status_.ok()) return std::nullopt;
  for (auto& [name, state] : *snapshot_->mutable_snapshot()->mutable_states()) {
    EraseIf(*state.mutable_files(), [](const proto::StateFile& file) { return file.size() == 0; });
  }
  return std::exchange(snapshot_, std::nullopt);
}

std::function<bool(const std::string&)> StateKeeper::FileFilter() const {
  std::set<std::string> needed;
  for (const auto& [name, state] : progress_.states()) {
    for (const proto::StateFile& file : state.files()) needed.insert(file.name());
  }
  // It may be used once the next snapshot has begun.
  return [newest = std::vector{epoch_.value(), files_named_},
          needed = std::move(needed)](const std::string& name) {
    const std::vector<int64_t> numbers = NumbersInName(name, "state");
    return numbers.size() != 2 || numbers > newest || needed.contains(name);
  };
}

}  // namespace weir::driver
