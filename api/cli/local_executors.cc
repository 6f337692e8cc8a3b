#include "api/cli/local_executors.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <utility>

#include "common/clock.h"
#include "common/status.h"

namespace weir {
namespace {

constexpr size_t kMaxStartsEach = 20;
// Long enough for that many starts of an executor in Python, which can take seconds each.
constexpr absl::Duration kStartWindow = absl::Minutes(2);
// The driver has gone by then, so a child has nothing left to finish.
constexpr absl::Duration kStopLimit = absl::Seconds(3);

}  // namespace

void ExecSelf(char* const* arguments, char* const* variables) {
  execve("/proc/self/exe", arguments, variables);
}

std::vector<std::string> Environment() {
  std::vector<std::string> variables;
  for (char** variable = environ; *variable != nullptr; ++variable)
    variables.emplace_back(*variable);
  return variables;
}

std::vector<char*> ToArgv(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

LocalExecutors::LocalExecutors(int count, std::vector<std::string> arguments)
    : count_(static_cast<size_t>(count)),
      arguments_(std::move(arguments)),
      variables_(Environment()) {
  // The driver's ports must not become theirs. What they do need is among the arguments.
  std::erase_if(variables_, [](const std::string& variable) {
    return variable.starts_with("WEIR_HTTP=") || variable.starts_with("WEIR_LISTEN=") ||
           variable.starts_with("WEIR_FLAGFILE=");
  });
}

LocalExecutors::~LocalExecutors() {
  for (const pid_t child : children_) kill(child, SIGTERM);
  const absl::Time deadline = Now() + kStopLimit;
  for (Reap(); !children_.empty() && Now() < deadline; Reap())
    absl::SleepFor(absl::Milliseconds(2));
  for (const pid_t child : children_) {
    kill(child, SIGKILL);
    waitpid(child, nullptr, 0);
  }
}

void LocalExecutors::Reap() {
  std::erase_if(children_, [](pid_t child) { return waitpid(child, nullptr, WNOHANG) != 0; });
}

absl::Status LocalExecutors::Supervise(const Endpoint& driver) {
  Reap();
  while (children_.size() < count_) {
    std::erase_if(recent_starts_, [](absl::Time start) { return Now() - start > kStartWindow; });
    if (recent_starts_.size() >= kMaxStartsEach * count_) {
      return absl::AbortedError("the executors keep exiting; their errors are above");
    }
    recent_starts_.push_back(Now());
    std::vector<std::string> arguments = arguments_;
    arguments.push_back("--driver=" + driver.ToString());
    const std::vector<char*> argv = ToArgv(arguments);
    const std::vector<char*> envp = ToArgv(variables_);
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child < 0) return SystemError(Code::kResourceExhausted, "cannot start an executor");
    if (child == 0) {
      // Ctrl-C must reach the driver alone, which still needs its executors to stop cleanly.
      setpgid(0, 0);
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      if (getppid() == parent) ExecSelf(argv.data(), envp.data());
      _exit(1);
    }
    children_.push_back(child);
  }
  return absl::OkStatus();
}

}  // namespace weir
