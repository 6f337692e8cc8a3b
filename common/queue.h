#ifndef WEIR_COMMON_QUEUE_H_
#define WEIR_COMMON_QUEUE_H_

#include <cstddef>
#include <deque>
#include <optional>
#include <utility>

#include "common/mutex.h"

namespace weir {

// A bounded first-in, first-out queue between threads.
template <typename T>
class Queue {
 public:
  explicit Queue(size_t capacity) : capacity_(capacity) {}

  // Waits for room. Returns false if the queue is closed, or is still full at `deadline`.
  bool Push(T item, absl::Time deadline = absl::InfiniteFuture()) {
    {
      const MutexLock lock(mutex_);
      while (!closed_ && items_.size() >= capacity_) {
        if (!has_room_.Wait(mutex_, deadline)) return false;
      }
      if (closed_) return false;
      items_.push_back(std::move(item));
    }
    has_items_.NotifyOne();
    return true;
  }

  // Waits for an item. Returns none at `deadline`, or once the queue is closed and empty.
  std::optional<T> Pop(absl::Time deadline = absl::InfiniteFuture()) {
    const MutexLock lock(mutex_);
    while (items_.empty()) {
      if (closed_ || !has_items_.Wait(mutex_, deadline)) return std::nullopt;
    }
    std::optional<T> item(std::move(items_.front()));
    items_.pop_front();
    has_room_.NotifyOne();
    return item;
  }

  void Close() {
    const MutexLock lock(mutex_);
    closed_ = true;
    has_items_.NotifyAll();
    has_room_.NotifyAll();
  }

 private:
  const size_t capacity_;
  Mutex mutex_;
  CondVar has_items_;
  CondVar has_room_;
  std::deque<T> items_ ABSL_GUARDED_BY(mutex_);
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir

#endif  // WEIR_COMMON_QUEUE_H_
