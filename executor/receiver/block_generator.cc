#include "executor/receiver/block_generator.h"

#include <algorithm>
#include <utility>

#include "common/hash.h"

namespace weir::executor {
namespace {

constexpr size_t kMaxQueued = 2;

}  // namespace

absl::Time NextBlockTime(absl::Time now, absl::Duration interval) {
  const absl::Time origin = absl::UnixEpoch() - std::min(interval / 5, absl::Milliseconds(40));
  return origin + absl::Floor(now - origin, interval) + interval;
}

BlockGenerator::BlockGenerator(absl::Duration interval, size_t max_bytes,
                               std::function<absl::Status(Block)> deliver)
    : interval_(interval),
      max_bytes_(max_bytes),
      deliver_(std::move(deliver)),
      thread_([this] { Run(); }) {}

bool BlockGenerator::HasRoom() const {
  const MutexLock lock(mutex_);
  return queue_.size() < kMaxQueued;
}

void BlockGenerator::Append(const SourceId& source, Offset from, Offset until,
                            std::string_view records, int64_t lost_offsets) {
  const MutexLock lock(mutex_);
  if (!failure_.ok()) return;
  // A slice is one run of offsets, and a rebalance can break the run.
  if (const auto it = sections_.find(source); it != sections_.end() && it->second.until != from)
    CutLocked();
  Section& section = sections_.try_emplace(source, Section{from, from, {}}).first->second;
  section.until = until;
  section.lost_offsets += lost_offsets;
  section.bytes.append(records);
  bytes_ += records.size();
  if (bytes_ >= max_bytes_) CutLocked();
}

int64_t BlockGenerator::Cut() {
  const MutexLock lock(mutex_);
  CutLocked();
  return sequence_;
}

void BlockGenerator::CutLocked() {
  if (sections_.empty()) return;
  Block& block = queue_.emplace_back();
  block.sequence = ++sequence_;
  block.bytes.reserve(std::exchange(bytes_, 0));
  for (const auto& [source, section] : std::exchange(sections_, {})) {
    proto::Slice& slice = block.slices.emplace_back();
    *slice.mutable_source() = SourceOf(source);
    slice.set_from(section.from.value());
    slice.set_until(section.until.value());
    slice.set_parts(1);
    slice.set_lost_offsets(section.lost_offsets);
    slice.set_start(block.bytes.size());
    slice.set_size(section.bytes.size());
    slice.set_crc(Crc32c(section.bytes));
    block.bytes += section.bytes;
  }
  changed_.NotifyOne();
}

absl::Status BlockGenerator::Close() {
  {
    const MutexLock lock(mutex_);
    CutLocked();
    closed_ = true;
    changed_.NotifyOne();
  }
  if (thread_.joinable()) thread_.join();
  const MutexLock lock(mutex_);
  return failure_;
}

void BlockGenerator::Run() {
  absl::Time tick = NextBlockTime(Now(), interval_);
  const MutexLock lock(mutex_);
  while (failure_.ok() && !(closed_ && queue_.empty())) {
    if (Now() >= tick) {
      tick = NextBlockTime(Now(), interval_);
      if (queue_.size() < kMaxQueued) CutLocked();
    }
    if (queue_.empty()) {
      changed_.Wait(mutex_, tick);
      continue;
    }
    Block block = std::move(queue_.front());
    queue_.pop_front();
    mutex_.Unlock();
    const absl::Status status = deliver_(std::move(block));
    mutex_.Lock();
    failure_ = status;
  }
}

}  // namespace weir::executor
