#ifndef WEIR_EXECUTOR_VITALS_H_
#define WEIR_EXECUTOR_VITALS_H_

#include <atomic>
#include <cstdint>

#include "common/metrics.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// What an executor's tasks have done. Thread-safe.
class Vitals {
 public:
  void Count(const proto::TaskResult& result) {
    ++(result.code() == 0 ? succeeded_ : failed_);
    busy_us_ += result.busy_us();
    for (const proto::SliceResult& slice : result.slices()) records_ += slice.records();
  }

  void AddMetrics(const proto::Usage& usage, Metrics& out) const {
    for (const auto& [outcome, count] : {std::pair("ok", &succeeded_), {"failed", &failed_}}) {
      out.Total("weir_executor_tasks_total", "Attempts at tasks.", count->load(),
                {{"outcome", outcome}});
    }
    out.Total("weir_executor_busy_seconds_total", "Time that tasks spent in slots.",
              static_cast<double>(busy_us_) / 1e6);
    out.Total("weir_executor_records_total", "Records that tasks read.", records_.load());
    out.Gauge("weir_executor_block_memory_bytes", "Blocks in memory.", usage.block_memory_bytes());
    out.Gauge("weir_executor_block_disk_bytes", "Blocks that are only on disk.",
              usage.block_disk_bytes());
    out.Gauge("weir_executor_state_bytes", "State and windows.", usage.state_bytes());
  }

 private:
  std::atomic<int64_t> succeeded_ = 0;
  std::atomic<int64_t> failed_ = 0;
  std::atomic<int64_t> busy_us_ = 0;
  std::atomic<int64_t> records_ = 0;
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_VITALS_H_
