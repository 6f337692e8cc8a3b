#include "api/cli/program.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <string>
#include <vector>

#include "api/cli/checkpoint_tools.h"
#include "api/cli/command_line.h"
#include "api/cli/flags.h"
#include "api/cli/invocation.h"
#include "api/cli/local_executors.h"
#include "api/cli/review.h"
#include "api/job.h"
#include "common/file.h"
#include "common/hash.h"
#include "common/log.h"
#include "common/process.h"
#include "common/status.h"
#include "common/stop_signal.h"
#include "driver/driver.h"
#include "executor/executor.h"

namespace weir {
namespace {

void Warn(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) LogLine(Severity::kWarning, warning);
}

absl::StatusOr<JobDefinition> DefineAndReview(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(JobDefinition job,
                        DefineJob(call.line.flags, call.build, call.dead_letters));
  Warn(SettingsUnusedBy(job, call.given));
  WEIR_ASSIGN_OR_RETURN(const std::vector<std::string> loops, FindLoops(job));
  Warn(loops);
  return job;
}

absl::Status Drive(const Invocation& call) {
  if (!call.settings.listen) return absl::InvalidArgumentError("driver needs --listen=HOST:PORT");
  WEIR_ASSIGN_OR_RETURN(const JobDefinition job, DefineAndReview(call));
  return driver::RunDriver(
      job, {call.program.name, *call.settings.listen, FilesFingerprint(call.program.files),
            FlagsForExecutors(call.line.flags)});
}

absl::Status RunLocally(const Invocation& call) {
  WEIR_ASSIGN_OR_RETURN(JobDefinition job, DefineAndReview(call));
  job.settings.min_executors = job.settings.executors;
  // The driver's log already says when an executor joins or leaves.
  std::vector<std::string> arguments = call.program.command;
  arguments.insert(arguments.end(), {"executor", "--log_level=warning"});
  for (const char* name :
       {"slots", "host", "node", "log_level", "log_format", "executor_timeout", "stop_timeout",
        "tls_ca", "tls_cert", "tls_key", "tls_name", "token_file", "insecure"}) {
    const auto flag = call.line.flags.find(name);
    if (flag != call.line.flags.end())
      arguments.push_back(fmt::format("--{}={}", name, flag->second));
  }
  LocalExecutors executors(job.settings.executors, std::move(arguments));
  return driver::RunDriver(
      job, {call.program.name, job.settings.listen.value_or(Endpoint{"127.0.0.1", 0}),
            FilesFingerprint(call.program.files), FlagsForExecutors(call.line.flags),
            [&executors](const Endpoint& driver) { return executors.Supervise(driver); }});
}

absl::Status Execute(const Invocation& call) {
  if (call.settings.drivers.empty()) {
    return absl::InvalidArgumentError("executor needs --driver=HOST:PORT");
  }
  const auto define =
      [&call](const std::vector<std::string>& flags) -> absl::StatusOr<JobDefinition> {
    WEIR_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(flags));
    // Credentials stay in each machine's own file, which may be at another path.
    const std::string& own = call.settings.kafka_config;
    if (own.empty() || own == line.flags["kafka_config"])
      return DefineJob(line.flags, call.build, call.dead_letters);
    line.flags["kafka_config"] = own;
    WEIR_ASSIGN_OR_RETURN(JobDefinition job, DefineJob(line.flags, call.build, call.dead_letters));
    Warn(SettingsUnusedBy(job, {}));  // The driver has not seen this file.
    return job;
  };
  WEIR_ASSIGN_OR_RETURN(
      const executor::ExecutorExit exit,
      executor::RunExecutor({call.settings, FilesFingerprint(call.program.files), define}));
  if (exit == executor::ExecutorExit::kStopped) return absl::OkStatus();
  std::vector<std::string> arguments = call.program.command;
  arguments.insert(arguments.end(), call.arguments.begin(), call.arguments.end());
  ExecSelf(ToArgv(arguments).data(), environ);
  return SystemError(Code::kInternal, "cannot start afresh");
}

// A warning would not do for these: the job would go on to do what the user meant to avoid.
absl::Status RefuseToolFlags(const FlagValues& flags) {
  if (flags.contains("savepoint") && FindFlag("savepoint") != nullptr) {
    return Error(Code::kInvalidArgument,
                 "a job runs on a checkpoint; to start from a savepoint, first run 'savepoint "
                 "restore --savepoint={} --checkpoint=DIR'",
                 flags.at("savepoint"));
  }
  if (flags.contains("dry_run") && FindFlag("dry_run") != nullptr) {
    return absl::InvalidArgumentError(
        "a job has no dry run; --dry_run is for checkpoint reset and savepoint restore");
  }
  return absl::OkStatus();
}

// More executors than lanes would have nothing to write. With two slots, one task can decode or
// wait for Kafka while the other holds the lock.
absl::Status SpreadOverCores(FlagValues& flags) {
  WEIR_ASSIGN_OR_RETURN(const Settings settings, ToSettings(flags));
  const int executors = std::min({UsableCores(), settings.lanes.value_or(kDefaultLanes), 256});
  if (flags.emplace("executors", std::to_string(executors)).second) flags.emplace("slots", "2");
  return absl::OkStatus();
}

absl::Status Run(const Program& program, const std::vector<std::string>& arguments,
                 const std::function<void(Job&)>& build, DeadLetterOutput dead_letters) {
  // After ExecSelf(), the process would otherwise be listed as "exe".
  prctl(PR_SET_NAME, program.name.c_str());
  ConfigureLog(program.name, Severity::kInfo);
  WEIR_ASSIGN_OR_RETURN(CommandLine line, ParseCommandLine(arguments));
  if (line.help) return WriteAll(STDOUT_FILENO, HelpText(program.name), "standard output");
  if (line.version) return WriteAll(STDOUT_FILENO, VersionText(program.name), "standard output");
  const FlagValues given = line.flags;
  std::vector<std::string> strays;
  WEIR_ASSIGN_OR_RETURN(FlagValues inherited, ParseEnvironment(Environment(), strays));
  // A variable that says where the job starts is no order to move its checkpoint there.
  if (line.command == "checkpoint reset") {
    for (const char* name : {"start", "start_offsets", "drop_state", "accept_output"})
      inherited.erase(name);
  }
  line.flags.merge(inherited);
  if (program.has_global_lock && line.command == "local") {
    WEIR_RETURN_IF_ERROR(SpreadOverCores(line.flags));
  }
  WEIR_ASSIGN_OR_RETURN(const Settings settings, ToSettings(line.flags));
  const Invocation call{program, arguments, line, given, settings, build, dead_letters};
  const std::map<std::string, absl::Status (*)(const Invocation&)> roles = {
      {"local", RunLocally},
      {"driver", Drive},
      {"executor", Execute},
      {"checkpoint show", CheckpointShow},
      {"checkpoint reset", CheckpointReset},
      {"checkpoint copy", CheckpointCopy},
      {"state show", StateShow},
      {"savepoint create", SavepointCreate},
      {"savepoint restore", SavepointRestore}};
  const auto role = roles.find(line.command);
  if (role == roles.end()) {
    return Error(Code::kInvalidArgument,
                 "{}; say local, driver, executor, checkpoint show, checkpoint reset, checkpoint "
                 "copy, state show, "
                 "savepoint create or savepoint restore, or see --help",
                 line.command.empty() ? "no command" : "'" + line.command + "' is not a command");
  }
  ConfigureLog(line.command == "local" ? "driver" : line.command, settings.log_level,
               settings.log_format);
  for (const std::string& name : strays) LogWarning("{} names no flag; see --help", name);
  Warn(FlagsUnusedBy(line.command, given));
  if (line.command == "local" || line.command == "driver" || line.command == "executor") {
    WEIR_RETURN_IF_ERROR(RefuseToolFlags(given));
    ClaimSignals();
  }
  return role->second(call);
}

}  // namespace

int RunProgram(const Program& program, const std::vector<std::string>& arguments,
               const std::function<void(Job&)>& build, DeadLetterOutput dead_letters) {
  PrepareDescriptors();
  const absl::Status status = Run(program, arguments, build, dead_letters);
  if (status.ok()) return 0;
  LogLine(Severity::kError, ToText(status));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}

}  // namespace weir
