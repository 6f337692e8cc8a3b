// Preloaded, it gives a process a time of day of its own, which a test can set at any moment.
// CHAOS_CLOCK names the file that they share. libfaketime would not do, since it misses the waits
// that Abseil, and so gRPC, makes with syscall().

#include <dlfcn.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <utility>

namespace {

// As tests/chaos/machine.py lays it out.
struct SharedClock {
  std::atomic<int64_t> seconds_ahead;
  std::atomic<int64_t> last_seen;  // The value of that which a process was last shown.
};

SharedClock& Shared() {
  static SharedClock* const shared = [] {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets it.
    const char* path = std::getenv("CHAOS_CLOCK");
    const int fd = path == nullptr ? -1 : open(path, O_RDWR | O_CLOEXEC);
    void* memory = mmap(nullptr, sizeof(SharedClock), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED) std::abort();
    close(fd);
    return static_cast<SharedClock*>(memory);
  }();
  return *shared;
}

template <typename Function>
Function* Original(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int TrueTime(clockid_t clock, timespec* now) {
  static auto* const original = Original<int(clockid_t, timespec*)>("clock_gettime");
  return original(clock, now);
}

// Calls `wait` with true deadlines until the process's own clock shows `deadline`. So a jump in the
// middle makes the wait longer or shorter, as the kernel would. `wait` says whether it timed out.
template <typename Wait>
void WaitUntil(const timespec& deadline, const Wait& wait) {
  for (int64_t ahead = Shared().seconds_ahead;;) {
    timespec step{};
    TrueTime(CLOCK_REALTIME, &step);
    ++step.tv_sec;
    const timespec end{std::max<int64_t>(deadline.tv_sec - ahead, 0), deadline.tv_nsec};
    const bool is_last = end.tv_sec <= step.tv_sec;
    if (!wait(is_last ? end : step)) return;
    const int64_t before = std::exchange(ahead, Shared().seconds_ahead.load());
    if (is_last && ahead >= before) return;
  }
}

}  // namespace

// NOLINTBEGIN: these are the C library's names and types.
extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const int result = TrueTime(clock, now);
  if (result == 0 && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    now->tv_sec += Shared().last_seen = Shared().seconds_ahead.load();
  }
  return result;
}

int gettimeofday(timeval* now, void* /*zone*/) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* copy) noexcept {
  timespec exact{};
  clock_gettime(CLOCK_REALTIME, &exact);
  return copy == nullptr ? exact.tv_sec : *copy = exact.tv_sec;
}

// librdkafka waits in this.
int cnd_timedwait(void* condition, void* mutex, const timespec* deadline) {
  static auto* const original = Original<int(void*, void*, const timespec*)>("cnd_timedwait");
  const timespec end{deadline->tv_sec - Shared().seconds_ahead, deadline->tv_nsec};
  return original(condition, mutex, &end);
}

int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* deadline) {
  static auto* const original =
      Original<int(pthread_cond_t*, pthread_mutex_t*, const timespec*)>("pthread_cond_timedwait");
  // The condition may go by the monotonic clock, which has counted far fewer seconds.
  timespec end = *deadline;
  if (end.tv_sec > 1'000'000'000) end.tv_sec -= Shared().seconds_ahead;
  return original(condition, mutex, &end);
}

long syscall(long number, ...) noexcept {
  static auto* const original = Original<long(long, ...)>("syscall");
  std::array<long, 6> a{};
  va_list arguments;
  va_start(arguments, number);
  for (long& each : a) each = va_arg(arguments, long);
  va_end(arguments);
  if (number != SYS_futex || (a[1] & FUTEX_CLOCK_REALTIME) == 0 || a[3] == 0) {
    return original(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  }
  long result = 0;
  WaitUntil(*reinterpret_cast<const timespec*>(a[3]), [&](const timespec& end) {
    result = original(number, a[0], a[1], a[2], &end, a[4], a[5]);
    return result < 0 && errno == ETIMEDOUT;
  });
  return result;
}
}
// NOLINTEND
