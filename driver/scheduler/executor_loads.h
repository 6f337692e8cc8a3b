#ifndef WEIR_DRIVER_SCHEDULER_EXECUTOR_LOADS_H_
#define WEIR_DRIVER_SCHEDULER_EXECUTOR_LOADS_H_

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "proto/messages.pb.h"
#include "weir/ids.h"

namespace weir::driver {

// One session of one executor. An executor that dials again gets a new id.
using ExecutorId = StrongInt<struct ExecutorTag, int64_t>;
using Executors = std::map<ExecutorId, proto::Ready>;

// Counts what each executor has, such as partitions or lanes, and finds the one with the fewest for
// its slots without looking at the others. It keeps no reference to the executors.
class ExecutorLoads {
 public:
  // What an executor would have for each slot if it took one more, and which executor that is.
  using Rank = std::pair<double, ExecutorId>;

  ExecutorLoads() = default;
  // Each starts with none.
  explicit ExecutorLoads(const Executors& executors);
  ExecutorLoads(ExecutorLoads&&) = default;
  ExecutorLoads& operator=(ExecutorLoads&&) = default;

  // Whether it was made for the same executors.
  bool IsOf(const Executors& executors) const;

  // Does nothing if it is not one of those.
  void Add(ExecutorId id, int64_t count);

  // What one of those has now for each slot.
  double LoadOf(ExecutorId id) const;

  // The first in rank, if there is any outside `avoid`.
  std::optional<Rank> Least(const std::set<ExecutorId>& avoid) const;
  // The same among those that have one of the names as an alias or as their address.
  std::optional<Rank> LeastAt(std::span<const std::string> names,
                              const std::set<ExecutorId>& avoid) const;

 private:
  using Ranking = std::set<Rank>;

  struct Entry {
    int64_t count = 0;
    double slots = 1;
    std::vector<Ranking*> hosts{};  // Those of its names.

    double next_load() const { return static_cast<double>(count + 1) / slots; }
  };

  std::map<ExecutorId, Entry> entries_;
  Ranking all_;
  std::unordered_map<std::string, Ranking> hosts_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_SCHEDULER_EXECUTOR_LOADS_H_
