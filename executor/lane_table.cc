#include "executor/lane_table.h"

#include <chrono>
#include <optional>

#include "common/status.h"
#include "executor/lane_checks.h"

namespace weir::executor {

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
  opening_ = std::async(std::launch::async, [this, open = sink.as<SinkNode>().open, &openings] {
    auto writer = CatchExceptions([&] { return open(lane_); });
    openings.End();
    return writer;
  });
}

absl::Status OpenLane::Await(const proto::LaneHistory& history,
                             const std::atomic<bool>& cancelled) {
  if (writer_ != nullptr) return absl::OkStatus();
  while (opening_.wait_for(std::chrono::milliseconds(100)) != std::future_status::ready) {
    if (cancelled) return absl::CancelledError("the batch is over");
  }
  absl::StatusOr<std::unique_ptr<LaneWriter>> writer = opening_.get();
  WEIR_RETURN_IF_ERROR(Explain(writer.status()));
  writer_ = *std::move(writer);
  const auto* signing = dynamic_cast<const SigningWriter*>(writer_.get());
  const FoundInLane found{writer_->stored_batch(),
                          signing != nullptr ? signing->signer() : std::nullopt};
  if (found.batch) held_ = found.batch->id;
  return Explain(CheckLane(lane_, found, history));
}

absl::StatusOr<LaneWriter*> OpenLane::Begin(const Batch& batch, BulkWriter::Refuse refuse) {
  const absl::StatusOr<bool> needed = LaneNeeds(batch, writer_->stored_batch());
  if (!needed.ok()) return Explain(needed.status());
  if (!*needed) return nullptr;
  WEIR_RETURN_IF_ERROR(Explain(writer_->Begin(batch)));
  if (auto* bulk = dynamic_cast<BulkWriter*>(writer_.get())) bulk->OnRefusal(std::move(refuse));
  begun_ = true;
  return writer_.get();
}

absl::Status OpenLane::SendRows() {
  auto* bulk = dynamic_cast<BulkWriter*>(writer_.get());
  return begun_ && bulk != nullptr ? Explain(bulk->SendRows()) : absl::OkStatus();
}

absl::Status OpenLane::End(const Batch& batch) {
  if (std::exchange(begun_, false)) {
    held_ = batch.id;  // If the commit fails, this opening is not used again.
    return Explain(writer_->Commit(batch));
  }
  WEIR_RETURN_IF_ERROR(Explain(LaneNeeds(batch, writer_->stored_batch()).status()));
  return Explain(writer_->Idle());
}

absl::Status OpenLane::Do(proto::Task::Chore chore, const Batch& batch) {
  if (chore == proto::Task::CLOSE_LANES) return Explain(writer_->Close());
  if (chore == proto::Task::IDLE_LANES) return End(batch);
  WEIR_RETURN_IF_ERROR(Explain(LaneNeeds(batch, writer_->stored_batch()).status()));
  auto* signing = dynamic_cast<SigningWriter*>(writer_.get());
  if (chore != proto::Task::SIGN_LANES || signing == nullptr) return absl::OkStatus();
  return Explain(signing->Sign());
}

proto::Marker OpenLane::marker() const {
  proto::Marker marker;
  marker.set_output(lane_.output.name);
  marker.set_lane(lane_.index);
  marker.set_batch(held_.value());
  return marker;
}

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
