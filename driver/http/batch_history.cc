#include "driver/http/batch_history.h"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace weir::driver {
namespace {

constexpr std::array<size_t, 6> kBatchesOnAShelf = {1000, 600, 100, 100, 20, 20};
constexpr size_t kDetailsOnAShelf = 30'000;
constexpr size_t kAbridgedTasks = 100;

}  // namespace

BatchPointer BatchHistory::Abridged(const BatchPointer& batch) {
  if (batch->tasks.size() <= kAbridgedTasks) return batch;
  std::vector<const TaskReport*> tasks;
  for (const TaskReport& task : batch->tasks) tasks.push_back(&task);
  std::ranges::nth_element(tasks, tasks.begin() + kAbridgedTasks, std::greater(),
                           [](const TaskReport* it) { return std::pair(it->failures, it->time); });
  tasks.resize(kAbridgedTasks);
  std::ranges::sort(tasks);
  BatchStatus shorter{.report = batch->report,
                      .tasks_left_off = batch->tasks.size() - tasks.size(),
                      .failures = batch->failures,
                      .slow = batch->slow,
                      .late_example = batch->late_example,
                      .bad_example = batch->bad_example};
  for (const TaskReport* task : tasks) shorter.tasks.push_back(*task);
  return std::make_shared<const BatchStatus>(std::move(shorter));
}

void BatchHistory::Add(const BatchPointer& batch) {
  Put(kRecent, batch);
  BatchPointer abridged;
  for (const auto& [shelf, belongs] : {std::pair(kFailed, batch->failures > 0),
                                       {kSlow, batch->slow},
                                       {kLate, !batch->late_example.empty()},
                                       {kBad, !batch->bad_example.empty()}}) {
    if (!belongs) continue;
    if (abridged == nullptr) abridged = Abridged(batch);
    Put(shelf, abridged);
  }
}

void BatchHistory::Put(Shelf shelf, BatchPointer batch) {
  size_t size = batch->tasks.size();
  for (const TaskReport& task : batch->tasks) size += task.inputs.size();
  Kept& kept = shelves_[shelf];
  kept.batches.push_back(std::move(batch));
  kept.sizes.push_back(size);
  kept.size += size;
  while (kept.batches.size() > kBatchesOnAShelf[shelf] ||
         (kept.size > kDetailsOnAShelf && kept.batches.size() > 1)) {
    kept.size -= kept.sizes.front();
    kept.sizes.pop_front();
    kept.batches.pop_front();
  }
}

// The first shelf's copy is the one that counts.
std::vector<BatchPointer> BatchHistory::On(std::initializer_list<Shelf> shelves) const {
  std::map<BatchId, BatchPointer, std::greater<>> by_id;
  for (const Shelf shelf : shelves) {
    for (const BatchPointer& batch : on(shelf)) by_id.emplace(batch->report.id, batch);
  }
  std::vector<BatchPointer> batches;
  for (auto& [id, batch] : by_id) batches.push_back(std::move(batch));
  return batches;
}

}  // namespace weir::driver
