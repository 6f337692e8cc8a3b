#include "executor/lane_table.h"

#include <chrono>
#include <optional>

#include "common/status.h"

namespace weir::executor {

absl::StatusOr<bool> LaneNeeds(const Batch& batch, std::optional<StoredBatch> stored) {
  if (!stored || stored->id < batch.id) return true;
  if (*stored == StoredBatch{batch.id, batch.time}) return false;
  return Error(Code::kFailedPrecondition,
               "it holds a batch {} that the job, at batch {}, does not know, so the checkpoint is "
               "older than the output; restore the newer checkpoint, or start a new one",
               stored->id, batch.id);
}

void Openings::Begin() {
  const MutexLock lock(mutex_);
  ++count_;
}

void Openings::End() {
  std::function<void()> then;
  {
    const MutexLock lock(mutex_);
    if (--count_ == 0) then.swap(then_);
  }
  if (then) then();
}

void Openings::AfterAll(std::function<void()> then) {
  {
    const MutexLock lock(mutex_);
    if (count_ > 0) return then_.swap(then);
  }
  then();
}

OpenLane::OpenLane(const Node& sink, Lane lane, Openings& openings) : lane_(std::move(lane)) {
  openings.Begin();
  opening_ = std::async(std::launch::async, [this, open = sink.open, &openings] {
    auto writer = CatchExceptions([&] { return open(lane_); });
    openings.End();
    return writer;
  });
}

absl::Status OpenLane::Await(const std::atomic<bool>& cancelled) {
  if (writer_ != nullptr) return absl::OkStatus();
  while (opening_.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (cancelled) return absl::CancelledError("the batch is over");
  }
  absl::StatusOr<std::unique_ptr<LaneWriter>> writer = opening_.get();
  WEIR_RETURN_IF_ERROR(Explain(writer.status()));
  writer_ = *std::move(writer);
  return absl::OkStatus();
}

absl::StatusOr<LaneWriter*> OpenLane::Begin(const Batch& batch) {
  const absl::StatusOr<bool> needed = LaneNeeds(batch, writer_->stored_batch());
  if (!needed.ok()) return Explain(needed.status());
  if (!*needed) return nullptr;
  WEIR_RETURN_IF_ERROR(Explain(writer_->Begin(batch)));
  begun_ = true;
  return writer_.get();
}

absl::Status OpenLane::End(const Batch& batch) {
  if (std::exchange(begun_, false)) return Explain(writer_->Commit(batch));
  WEIR_RETURN_IF_ERROR(Explain(LaneNeeds(batch, writer_->stored_batch()).status()));
  return Explain(writer_->Idle());
}

absl::Status OpenLane::Close() { return Explain(writer_->Close()); }

absl::Status OpenLane::Explain(const absl::Status& status) const {
  if (status.ok()) return status;
  return Error(status.code(), "output '{}' lane {}: {}", lane_.output.name, lane_.index, status);
}

LaneTable::LaneTable()
    : janitor_([this] {
        while (discarded_.Pop()) {
        }
      }) {}

LaneTable::~LaneTable() { discarded_.Close(); }

std::shared_ptr<OpenLane> LaneTable::Use(const Node& sink, const Lane& lane) {
  Entry& entry = lanes_[{lane.output.name, lane.index}];
  if (entry.lane != nullptr && entry.lane->token() != lane.token) {
    discarded_.Push(std::move(entry.lane));
  }
  if (entry.lane == nullptr) entry.lane = std::make_shared<OpenLane>(sink, lane, openings_);
  entry.used = true;
  return entry.lane;
}

void LaneTable::DropUnused() {
  for (auto it = lanes_.begin(); it != lanes_.end();) {
    if (std::exchange(it->second.used, false)) {
      ++it;
    } else {
      discarded_.Push(std::move(it->second.lane));
      it = lanes_.erase(it);
    }
  }
}

void LaneTable::Clear() {
  for (auto& [key, entry] : lanes_) discarded_.Push(std::move(entry.lane));
  lanes_.clear();
}

}  // namespace weir::executor
