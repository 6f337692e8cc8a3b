// The standard mutex with lock annotations. ThreadSanitizer understands it, which it does not a
// distribution's uninstrumented absl::Mutex.

#ifndef WEIR_COMMON_MUTEX_H_
#define WEIR_COMMON_MUTEX_H_

#include <algorithm>
#include <condition_variable>
#include <mutex>

#include "absl/base/thread_annotations.h"
#include "absl/time/time.h"
#include "common/clock.h"

namespace weir {

class ABSL_LOCKABLE Mutex {
 public:
  void Lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void Unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  friend class CondVar;
  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex) : mutex_(mutex) {
    mutex_.Lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.Unlock(); }

 private:
  Mutex& mutex_;
};

class CondVar {
 public:
  // May return early. Returns false once `deadline`, a time by Now(), has passed.
  bool Wait(Mutex& mutex, absl::Time deadline = absl::InfiniteFuture())
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    const absl::Duration left = std::min(deadline - Now(), absl::Hours(1));
    if (left <= absl::ZeroDuration()) return false;
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    // NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the caller loops.
    condition_.wait_for(lock, absl::ToChronoNanoseconds(left));
    lock.release();
    return true;
  }

  void NotifyOne() { condition_.notify_one(); }
  void NotifyAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

// A flag that is set once and can be waited for. Thread-safe.
class Latch {
 public:
  void Set() {
    const MutexLock lock(mutex_);
    set_ = true;
    changed_.NotifyAll();
  }

  // Returns whether it is set, having waited up to `limit` for that.
  bool Wait(absl::Duration limit) {
    const absl::Time deadline = Now() + limit;
    const MutexLock lock(mutex_);
    while (!set_ && changed_.Wait(mutex_, deadline)) {
    }
    return set_;
  }

  bool is_set() { return Wait(absl::ZeroDuration()); }

 private:
  Mutex mutex_;
  CondVar changed_;
  bool set_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace weir

#endif  // WEIR_COMMON_MUTEX_H_
