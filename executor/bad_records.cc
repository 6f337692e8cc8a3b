#include "executor/bad_records.h"

#include <string>
#include <utility>

#include "common/log.h"
#include "common/mutex.h"
#include "common/status.h"
#include "weir/internal/bytes.h"

namespace weir::executor {
namespace {

constexpr size_t kMaxErrorBytes = 1 << 10;
constexpr size_t kEnvelopeBytes = 128;

void LogNowAndThen(const Record& record, const std::string& error) {
  static Mutex mutex;
  static LogThrottle throttle;
  const MutexLock lock(mutex);
  if (!throttle.Allow(Now())) return;
  LogWarning("left out the bad record at {} offset {}, and perhaps others: {}",
             TopicPartition{std::string(record.topic()), record.partition()}, record.offset(),
             error);
}

}  // namespace

absl::Status BadRecords::SizeError(const Record& record) const {
  return Error(Code::kResourceExhausted, "a record of {} bytes is over --max_record_mb={}",
               SizeOf(record), settings_.max_record_mb);
}

absl::Status BadRecords::Reject(const Record& record, const absl::Status& why) {
  if (sending_) return Annotate(why, "cannot send a dead letter");
  if (settings_.on_bad_record == OnBadRecord::kFail) return why;
  if (std::exchange(last_, record.offset()) == record.offset()) return absl::OkStatus();
  ++count_;
  const std::string error = ToText(why).substr(0, kMaxErrorBytes);
  LogNowAndThen(record, error);
  if (dead_letters_.empty()) return absl::OkStatus();

  std::string headers;
  for (const auto& [name, value] : {std::pair("weir.topic", std::string(record.topic())),
                                    {"weir.partition", ToText(record.partition())},
                                    {"weir.offset", ToText(record.offset())},
                                    {"weir.timestamp", std::to_string(record.timestamp_ms())},
                                    {"weir.error", error}}) {
    internal::AppendNullable(name, headers);
    internal::AppendNullable(value, headers);
  }
  internal::RecordData letter = record.internal_data();
  // A letter that Kafka refused would stop the job at every restart.
  if (std::cmp_greater(SizeOf(record) + headers.size() + kEnvelopeBytes,
                       settings_.max_letter_bytes)) {
    letter.key = letter.value = letter.headers = {};
  }
  letter.headers = headers.insert(0, letter.headers);
  // Under its old time, retention could delete it before anyone has looked.
  letter.timestamp_ms = absl::ToUnixMillis(Now());
  sending_ = true;
  dead_letters_.Emit(Record(letter));
  sending_ = false;
  return absl::OkStatus();
}

}  // namespace weir::executor
