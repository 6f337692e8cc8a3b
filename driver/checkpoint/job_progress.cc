#include "driver/checkpoint/job_progress.h"

#include <set>
#include <utility>

#include "common/blocks.h"
#include "common/status.h"
#include "weir/internal/graph.h"

namespace weir::driver {
namespace {

// Bounds the list while a job keeps failing in one batch. Each of those runs signs every lane.
constexpr int kMaxRuns = 32;

void KeepLast(int count, google::protobuf::RepeatedPtrField<proto::DriverRun>& runs) {
  if (runs.size() > count) runs.DeleteSubrange(0, runs.size() - count);
}

}  // namespace

JobProgress::JobProgress(proto::LogHead head) : rest_(std::move(head)) {
  for (const proto::Position& position : rest_.positions()) {
    positions_[IdOf(position.source())] = position;
  }
  for (const proto::EventTime& time : rest_.event_times()) {
    event_times_[IdOf(time.source())] = time;
  }
  SetMarkers(rest_.markers());
  rest_.clear_markers();
  rest_.clear_positions();
  rest_.clear_event_times();
}

absl::Status JobProgress::Apply(const proto::LogEntry& entry) {
  const int64_t next_plan = rest_.committed_batch() + rest_.unfinished_size() + 1;
  if (entry.has_plan() && entry.plan().batch() == next_plan) {
    for (const proto::Position& position : entry.plan().discovered()) {
      positions_.try_emplace(IdOf(position.source()), position);
    }
    for (const auto& news : entry.plan().topic_news()) Learn(news, entry.plan().time_ms());
    // Only the blocks that the plan names: others may have come since it was made.
    std::set<std::string> allocated;
    for (const proto::Slice& slice : entry.plan().slices()) {
      if (slice.has_block()) allocated.insert(BlockName(slice.block()));
    }
    EraseIf(*rest_.mutable_received(),
            [&](const auto& slice) { return allocated.contains(BlockName(slice.block())); });
    *rest_.add_unfinished() = entry.plan();
    rest_.set_lanes_open(true);
    rest_.set_clock_ms(ClockAfter(entry.plan()));
    if (entry.plan().has_watermark_ms()) rest_.set_watermark_ms(entry.plan().watermark_ms());
  } else if (entry.has_commit() && unfinished() != nullptr &&
             entry.commit() == unfinished()->batch()) {
    Commit(entry);
  } else if (entry.has_snapshot() && entry.snapshot().batch() > rest_.snapshot_batch() &&
             entry.snapshot().batch() <= rest_.committed_batch() && !has_staged()) {
    *rest_.mutable_states() = entry.snapshot().states();
    rest_.set_snapshot_batch(entry.snapshot().batch());
    EraseIf(*rest_.mutable_replays(),
            [&](const auto& replay) { return replay.plan().batch() <= rest_.snapshot_batch(); });
  } else if (entry.has_staged_committed() && entry.staged_committed() == rest_.snapshot_batch()) {
    for (auto& [name, state] : *rest_.mutable_states()) state.clear_staged();
  } else if (entry.has_run()) {
    // Stands for all that came before the first run, so that none of its rivals counts as older.
    if (runs().empty()) rest_.add_runs();
    *rest_.add_runs() = entry.run();
    KeepLast(kMaxRuns, *rest_.mutable_runs());
    SetMarkers(entry.markers());
  } else if (entry.has_received()) {
    rest_.mutable_received()->MergeFrom(entry.received().slices());
  } else if (entry.has_lanes_closed() && unfinished() == nullptr) {
    rest_.set_lanes_open(false);
  } else {
    return Error(Code::kDataLoss, "an entry is out of order after batch {}", committed_batch());
  }
  return absl::OkStatus();
}

void JobProgress::Commit(const proto::LogEntry& entry) {
  for (const proto::Slice& slice : unfinished()->slices()) {
    if (!IsFromKafka(slice.source())) continue;
    proto::Position& position = positions_[IdOf(slice.source())];
    *position.mutable_source() = slice.source();
    position.set_offset(slice.until());
  }
  for (const proto::EventTime& time : entry.event_times()) {
    event_times_[IdOf(time.source())] = time;
  }
  if (!states().empty()) {
    proto::Replay& replay = *rest_.add_replays();
    *replay.mutable_plan() = *unfinished();
    *replay.mutable_records() = entry.records();
  }
  SetMarkers(entry.markers());
  KeepLast(1, *rest_.mutable_runs());
  rest_.clear_accepted_outputs();
  rest_.set_committed_batch(entry.commit());
  rest_.mutable_unfinished()->DeleteSubrange(0, 1);
}

void JobProgress::SetMarkers(const google::protobuf::RepeatedPtrField<proto::Marker>& markers) {
  for (const proto::Marker& marker : markers) markers_[{marker.output(), marker.lane()}] = marker;
}

BatchId JobProgress::marker(const std::string& output, int lane) const {
  const auto found = markers_.find({output, lane});
  return BatchId(found == markers_.end() ? 0 : found->second.batch());
}

void JobProgress::Learn(const proto::TopicNews& news, int64_t time_ms) {
  auto it = positions_.lower_bound({news.input(), {news.topic(), PartitionId(0)}});
  while (it != positions_.end() && it->first.input == news.input() &&
         it->first.partition.topic == news.topic()) {
    if (news.kind() == proto::TopicNews::DELETED) {
      event_times_.erase(it->first);
      it = positions_.erase(it);
      continue;
    }
    it->second.clear_missing_since_ms();
    if (news.kind() == proto::TopicNews::MISSING) it->second.set_missing_since_ms(time_ms);
    ++it;
  }
}

proto::LogHead JobProgress::ToLogHead() const {
  proto::LogHead head = rest_;
  for (const auto& [lane, marker] : markers_) *head.add_markers() = marker;
  for (const auto& [id, position] : positions_) *head.add_positions() = position;
  for (const auto& [id, time] : event_times_) *head.add_event_times() = time;
  return head;
}

bool IsTwoPhase(const proto::State& state) {
  const auto kind = state.type().find("operator");
  return kind != state.type().end() && kind->second == internal::StateNode::kStagedRows;
}

Offsets OffsetsOf(const Positions& positions, const std::string& input) {
  Offsets offsets;
  for (const auto& [id, position] : positions) {
    if (id.input == input) offsets[id.partition] = Offset(position.offset());
  }
  return offsets;
}

}  // namespace weir::driver
