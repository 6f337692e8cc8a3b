#include "executor/task/bad_records.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <string_view>

#include "common/log.h"
#include "common/mutex.h"
#include "common/status.h"

namespace weir::executor {
namespace {

constexpr size_t kMaxErrorBytes = 1 << 10;

void LogNowAndThen(const internal::RecordData& record, const absl::Status& why) {
  static Mutex mutex;
  static LogThrottle throttle;
  const MutexLock lock(mutex);
  if (!throttle.Allow(Now())) return;
  LogWarning("left out the bad record at {} offset {}, and perhaps others: {}",
             TopicPartition{std::string(record.topic), record.partition}, record.offset,
             ToText(why).substr(0, kMaxErrorBytes));
}

}  // namespace

absl::Status BadRecords::SizeError(const Record& record) const {
  return Error(Code::kResourceExhausted, "a record of {} bytes is over --max_record_mb={}",
               SizeOf(record.internal_data()), policies_.max_record_mb);
}

absl::Status BadRecords::Reject(const Origin& origin, const absl::Status& why) {
  const internal::RecordData& record = origin.record;
  if (letters_.sending()) return Annotate(why, "cannot send a dead letter");
  if (policies_.on_bad_record == OnBadRecord::kFail) return why;
  if (!rejected_.emplace(origin.slice, record.offset).second) return absl::OkStatus();
  LogNowAndThen(record, why);
  if (first_.empty()) {
    first_ = fmt::format("the record at {} offset {}: {}",
                         TopicPartition{std::string(record.topic), record.partition}, record.offset,
                         ToText(why).substr(0, kMaxErrorBytes));
  }
  letters_.Send(record, {{"weir.topic", std::string(record.topic)},
                         {"weir.partition", ToText(record.partition)},
                         {"weir.offset", ToText(record.offset)},
                         {"weir.timestamp", std::to_string(record.timestamp_ms)},
                         {"weir.error", ToText(why)}});
  return absl::OkStatus();
}

int64_t BadRecords::CountIn(int slice) const {
  constexpr Offset kFirst(std::numeric_limits<int64_t>::min());
  return std::distance(rejected_.lower_bound({slice, kFirst}),
                       rejected_.lower_bound({slice + 1, kFirst}));
}

}  // namespace weir::executor
