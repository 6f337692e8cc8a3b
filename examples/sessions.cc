// Groups each key's records into sessions by their timestamps, and prints
// "key<TAB>start_ms<TAB>end_ms<TAB>records<TAB>bytes" as each ends.

#include <cstdint>
#include <utility>

#include "absl/flags/flag.h"
#include "weir/weir.h"

ABSL_FLAG(absl::Duration, gap, absl::Minutes(30), "The silence that ends a session.");
ABSL_FLAG(absl::Duration, max_delay, absl::Seconds(10), "How far out of order records may be.");

namespace {

struct Activity {
  int64_t records = 0;
  int64_t bytes = 0;
  using Fields = weir::Fields<weir::Field<1, &Activity::records>, weir::Field<2, &Activity::bytes>>;
};

Activity Add(const Activity& a, const Activity& b) {
  return {a.records + b.records, a.bytes + b.bytes};
}

}  // namespace

int main(int argc, char** argv) {
  return weir::Main(argc, argv, [](weir::Job& job) {
    job.Kafka()
        .WithEventTime(&weir::Record::timestamp_ms, {.max_delay = absl::GetFlag(FLAGS_max_delay)})
        .Map([](const weir::Record& record) {
          return std::pair(record.key(), Activity{1, std::ssize(record.value())});
        })
        .ReduceByEventTime("sessions", weir::Sessions{absl::GetFlag(FLAGS_gap)}, Add)
        .Write("sessions", weir::ConsoleSink());
  });
}
