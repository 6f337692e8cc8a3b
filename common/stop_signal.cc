#include "common/stop_signal.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <tuple>
#include <utility>

#include "common/log.h"

namespace weir {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

void ClaimSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

StopSignal::StopSignal(std::function<void()> stop, absl::Duration timeout)
    : thread_([this, stop = std::move(stop), timeout] {
        const sigset_t signals = StopSignals();
        int signal = 0;
        sigwait(&signals, &signal);
        if (destroyed_.is_set()) return;
        // `stop` may itself be held up by whatever is keeping the process from stopping.
        const std::jthread caller(stop);
        if (destroyed_.Wait(timeout)) return;
        LogLine(Severity::kError,
                fmt::format("still not stopped after --stop_timeout={}; the running batch is left "
                            "uncommitted",
                            timeout));
        std::_Exit(1);
      }) {}

StopSignal::~StopSignal() {
  destroyed_.Set();
  pthread_kill(thread_.native_handle(), SIGINT);
  thread_.join();
}

}  // namespace weir
