#include "executor/state/state_store.h"

#include <algorithm>

#include "common/hash.h"
#include "common/log.h"
#include "common/status.h"
#include "executor/state/state_file.h"

namespace weir::executor {
namespace {

constexpr size_t kMaxStagedBytes = 64 << 10;
constexpr int kStageAttempts = 4;

// Tries `save` through an outage, and so many times for any other error but DataLoss.
template <typename Save>
auto Persist(absl::Duration outage_limit, int attempts, Latch& closing, const Save& save) {
  const absl::Time deadline = Now() + outage_limit;
  for (absl::Duration pause = absl::Milliseconds(100);;
       pause = std::min(2 * pause, absl::Seconds(5))) {
    auto saved = save();
    if (saved.ok() || absl::IsDataLoss(saved.status())) return saved;
    if (absl::IsUnavailable(saved.status()) ? Now() >= deadline : --attempts == 0) return saved;
    LogWarning("cannot save a snapshot yet: {}", saved.status());
    if (closing.Wait(pause)) return saved;
  }
}

void Report(const Session& session, const std::string& file, const absl::StatusOr<uint64_t>& size,
            const std::string* staged = nullptr) {
  proto::ToDriver message;
  if (staged != nullptr) message.mutable_snapshot()->set_staged(*staged);
  message.mutable_snapshot()->set_file(file);
  message.mutable_snapshot()->set_size(size.value_or(0));
  message.mutable_snapshot()->set_error(ToText(size.status()));
  if (absl::IsNotFound(size.status())) {
    message.mutable_snapshot()->mutable_error()->append(
        "; executors must share the --checkpoint folder with the driver");
  }
  session.link->Send(std::move(message));
}

}  // namespace

StateStore::StateStore(Storage* storage, int64_t state_mb, absl::Duration outage_limit)
    : storage_(storage), state_mb_(state_mb), outage_limit_(outage_limit), helper_([this] {
        while (const auto chore = chores_.Pop()) (*chore)();
      }) {}

StateStore::~StateStore() {
  closing_.Set();
  chores_.Close();
}

std::shared_ptr<StateLane> StateStore::Use(const Session& session, const proto::Task& task) {
  const MutexLock lock(mutex_);
  const std::pair id(task.stage(), task.index());
  if (!task.has_load()) return lanes_.contains(id) ? lanes_[id] : nullptr;
  std::shared_ptr<StateLane>& lane = lanes_[id];
  if (lane != nullptr) chores_.Push([old = std::move(lane)] {});
  const uint32_t lanes = session.topology.lanes();
  return lane = std::make_shared<StateLane>(FirstGroupOfLane(task.index(), lanes),
                                            FirstGroupOfLane(task.index() + 1, lanes),
                                            storage_ != nullptr);
}

absl::Status StateStore::Load(const proto::Task::Load& load, const std::atomic<bool>& cancelled,
                              StateLane& lane) const {
  const auto check = [&] {
    return cancelled ? absl::CancelledError("the batch is over") : CheckRoom();
  };
  for (const proto::StateFile& file : load.files()) {
    WEIR_RETURN_IF_ERROR(ReadStateFile(*storage_, file.name(), file.size(), lane, check));
  }
  return absl::OkStatus();
}

int64_t StateStore::Bytes() const {
  const MutexLock lock(mutex_);
  int64_t bytes = 0;
  for (const auto& [id, lane] : lanes_) bytes += lane->bytes();
  return bytes;
}

absl::Status StateStore::CheckRoom() const {
  if (Bytes() <= state_mb_ << 20) return absl::OkStatus();
  return Error(Code::kResourceExhausted,
               "the state on this executor is over --state_mb={}; raise it, add executors (and "
               "wait for them with --min_executors), or let keys time out",
               state_mb_);
}

void StateStore::TakeSnapshot(const std::shared_ptr<const Session>& session,
                              const proto::SnapshotOrder& snapshot) {
  const MutexLock lock(mutex_);
  for (const proto::SnapshotOrder::Lane& order : snapshot.lanes()) {
    const auto found = lanes_.find({order.stage(), order.index()});
    if (found == lanes_.end()) {
      Report(*session, order.file(), absl::InternalError("the executor does not have the lane"));
      continue;
    }
    if (internal::StagingLane& lane = found->second->staging(); lane.writer != nullptr) {
      chores_.Push([this, session, name = order.file(), output = lane.output.name,
                    writer = std::shared_ptr(std::move(lane.writer))] {
        const absl::StatusOr<std::string> staged = Stage(*writer);
        if (staged.ok()) return Report(*session, name, uint64_t{0}, &*staged);
        Report(*session, name, Error(Code::kAborted, "output '{}': {}", output, staged.status()));
      });
      continue;
    }
    chores_.Push(
        [this, session, name = order.file(), capture = found->second->TakeCapture(order.whole())] {
          const auto write = [&] { return WriteStateFile(*storage_, name, capture.cells); };
          Report(*session, name,
                 capture.cells.empty() ? uint64_t{0} : Persist(outage_limit_, 1, closing_, write));
        });
  }
}

absl::StatusOr<std::string> StateStore::Stage(Stager& writer) {
  absl::StatusOr<std::string> staged = Persist(outage_limit_, kStageAttempts, closing_, [&] {
    return CatchExceptions([&] { return writer.Stage(); });
  });
  if (!staged.ok() || staged->size() <= kMaxStagedBytes) return staged;
  return absl::OutOfRangeError("Stage() returned over 64 KiB; store that, and return its name");
}

void StateStore::Keep(const proto::ToExecutor::Release& release) {
  const MutexLock lock(mutex_);
  for (auto it = lanes_.begin(); it != lanes_.end();) {
    if (std::ranges::binary_search(release.state_lanes(), it->first.second)) {
      ++it;
    } else {
      chores_.Push([old = std::move(it->second)] {});
      it = lanes_.erase(it);
    }
  }
}

}  // namespace weir::executor
