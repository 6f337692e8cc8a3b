// C11's threads on top of POSIX's, for builds under ThreadSanitizer. librdkafka uses them, and the
// sanitizer cannot see glibc's versions, so it would miss their locks and crash in their threads.
// glibc gives both kinds of type the same layout.

#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdint>
#include <memory>
#include <utility>

namespace {

pthread_mutex_t* Posix(mtx_t* mutex) { return reinterpret_cast<pthread_mutex_t*>(mutex); }
pthread_cond_t* Posix(cnd_t* condition) { return reinterpret_cast<pthread_cond_t*>(condition); }

int Outcome(int error) {
  if (error == ETIMEDOUT) return thrd_timedout;
  return error == 0 ? thrd_success : thrd_error;
}

using Start = std::pair<thrd_start_t, void*>;

void* RunThread(void* start) {
  const std::unique_ptr<Start> own(static_cast<Start*>(start));
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is never dereferenced.
  return reinterpret_cast<void*>(static_cast<intptr_t>(own->first(own->second)));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved.
int thrd_create(thrd_t* thread, thrd_start_t run, void* argument) {
  return Outcome(pthread_create(thread, nullptr, RunThread, new Start(run, argument)));
}

int thrd_join(thrd_t thread, int* result) {
  void* value = nullptr;
  const int error = pthread_join(thread, &value);
  if (result != nullptr) *result = static_cast<int>(reinterpret_cast<intptr_t>(value));
  return Outcome(error);
}

int mtx_lock(mtx_t* mutex) { return Outcome(pthread_mutex_lock(Posix(mutex))); }
int mtx_unlock(mtx_t* mutex) { return Outcome(pthread_mutex_unlock(Posix(mutex))); }
void mtx_destroy(mtx_t* mutex) { pthread_mutex_destroy(Posix(mutex)); }

int cnd_wait(cnd_t* condition, mtx_t* mutex) {
  return Outcome(pthread_cond_wait(Posix(condition), Posix(mutex)));
}

int cnd_timedwait(cnd_t* condition, mtx_t* mutex, const timespec* until) {
  return Outcome(pthread_cond_timedwait(Posix(condition), Posix(mutex), until));
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
