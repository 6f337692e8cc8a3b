#ifndef WEIR_DRIVER_HTTP_BATCH_HISTORY_H_
#define WEIR_DRIVER_HTTP_BATCH_HISTORY_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "driver/scheduler/task_report.h"
#include "weir/batch.h"

namespace weir::driver {

struct BatchStatus {
  BatchReport report{};  // Without its inputs, which the tasks have.
  std::vector<TaskReport> tasks{};
  size_t tasks_left_off = 0;  // Of a large batch that is kept for long.
  int64_t failures = 0;       // Failed attempts and lost executors, while it ran.
  bool slow = false;
  // One of each that it left out, or empty.
  std::string late_example{};
  std::string bad_example{};
};

using BatchPointer = std::shared_ptr<const BatchStatus>;

// The finished batches that can still be looked at. Each reason to keep one has a shelf with bounds
// of its own, so that a flood of one kind pushes out no other. A plain value.
class BatchHistory {
 public:
  enum Shelf : uint8_t { kRecent, kCharted, kFailed, kSlow, kLate, kBad };

  // Puts it on each shelf that it belongs on, but for kCharted. Ids must rise.
  void Add(const BatchPointer& batch);
  // Keeps one that a chart's point leads to.
  void Chart(const BatchPointer& batch) { Put(kCharted, Abridged(batch)); }

  // Oldest first.
  const std::deque<BatchPointer>& on(Shelf shelf) const { return shelves_[shelf].batches; }

  // Newest first, and each once.
  std::vector<BatchPointer> All() const {
    return On({kRecent, kCharted, kFailed, kSlow, kLate, kBad});
  }
  std::vector<BatchPointer> Notable() const { return On({kFailed, kSlow, kLate, kBad}); }

 private:
  struct Kept {
    std::deque<BatchPointer> batches;
    std::deque<size_t> sizes;  // In tasks and ranges.
    size_t size = 0;
  };

  // With only its hundred most telling tasks.
  static BatchPointer Abridged(const BatchPointer& batch);

  void Put(Shelf shelf, BatchPointer batch);
  std::vector<BatchPointer> On(std::initializer_list<Shelf> shelves) const;

  std::array<Kept, kBad + 1> shelves_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_BATCH_HISTORY_H_
