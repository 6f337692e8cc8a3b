#include "api/cli/command_line.h"

#include <array>
#include <optional>
#include <ranges>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "api/cli/flags.h"
#include "api/cli/job_flags.h"
#include "common/config_file.h"
#include "common/status.h"

namespace weir {
namespace {

// Whether the flag is true-or-false. Empty if there is no such flag.
std::optional<bool> IsSwitch(const std::string& name) {
  if (const Flag* flag = FindFlag(name)) return flag->value_name.empty();
  const auto own = JobFlags().extract(name);
  return own ? std::optional(own.mapped().is_switch) : std::nullopt;
}

// Whether they differ by at most one letter, or by the order of two.
bool AreAlike(std::string_view a, std::string_view b) {
  while (!a.empty() && b.starts_with(a.front())) a.remove_prefix(1), b.remove_prefix(1);
  while (!a.empty() && b.ends_with(a.back())) a.remove_suffix(1), b.remove_suffix(1);
  return std::max(a.size(), b.size()) < 2 ||
         (a.size() == 2 && std::ranges::equal(a, b | std::views::reverse));
}

// The flag that `name` misspells.
std::optional<std::string> Intended(std::string name) {
  std::ranges::replace(name, '-', '_');
  for (const Flag& flag : Flags()) {
    if (AreAlike(name, flag.name)) return std::string(flag.name);
  }
  for (const auto& [known, flag] : JobFlags()) {
    if (AreAlike(name, known)) return known;
  }
  return std::nullopt;
}

absl::Status UnknownFlag(const std::string& name) {
  const std::optional<std::string> intended = Intended(name);
  return Error(Code::kInvalidArgument, "unknown flag --{}; {}", name,
               intended ? "did you mean --" + *intended + "?" : "see --help");
}

std::string HelpEntry(std::string_view name, std::string_view value_name,
                      std::string_view default_value, std::string_view help) {
  return fmt::format("  --{}{}{}{}\n      {}\n", name, value_name.empty() ? "" : "=", value_name,
                     default_value.empty() ? "" : fmt::format("  (default {})", default_value),
                     help);
}

absl::Status ReadFlagFile(const std::string& path, FlagValues& flags) {
  return ForEachSetting(
      path, [&flags](const std::string& written, std::optional<std::string> value) {
        const std::string argument = written.starts_with('-') ? written : "--" + written;
        if (argument.ends_with("-flagfile")) {
          return absl::InvalidArgumentError("one flag file cannot name another; repeat --flagfile");
        }
        // A shell would have taken the quotes off.
        if (value && value->size() >= 2 && value->front() == value->back() &&
            (value->front() == '"' || value->front() == '\'')) {
          value = value->substr(1, value->size() - 2);
        } else if (value && (absl::StrContains(*value, " #") || absl::StrContains(*value, "\t#"))) {
          return absl::InvalidArgumentError(
              "give a comment its own line, or put quotes round a value that has a '#'");
        }
        const auto line = ParseCommandLine(std::array{value ? argument + "=" + *value : argument});
        WEIR_RETURN_IF_ERROR(line.status());
        for (const auto& [name, setting] : line->flags) flags[name] = setting;
        return absl::OkStatus();
      });
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(std::span<const std::string> arguments) {
  CommandLine line;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const std::string& argument = arguments[i];
    if (argument == "--help" || argument == "-h" || argument == "help") {
      line.help = true;
      continue;
    }
    // A job may have a flag of that name.
    if (argument == "--version" && !IsSwitch("version")) {
      line.version = true;
      continue;
    }
    if (!argument.starts_with('-')) {
      line.command += (line.command.empty() ? "" : " ") + argument;
      continue;
    }
    const size_t start = argument.starts_with("--") ? 2 : 1;
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(start, equals - start);
    const std::optional<bool> is_switch = IsSwitch(name);
    if (!is_switch) {
      const bool negated = equals == std::string::npos && name.starts_with("no") &&
                           IsSwitch(name.substr(2)).value_or(false);
      if (!negated) return UnknownFlag(name);
      line.flags[name.substr(2)] = "false";
    } else if (equals != std::string::npos) {
      line.flags[name] = argument.substr(equals + 1);
    } else if (*is_switch) {
      line.flags[name] = "true";
    } else if (i + 1 < arguments.size() && !arguments[i + 1].starts_with("--")) {
      line.flags[name] = arguments[++i];
    } else {
      return Error(Code::kInvalidArgument, "--{} needs a value; see --help", name);
    }
    if (const auto file = line.flags.extract("flagfile")) {
      WEIR_RETURN_IF_ERROR(Annotate(ReadFlagFile(file.mapped(), line.flags), "--flagfile"));
    }
  }
  return line;
}

absl::StatusOr<FlagValues> ParseEnvironment(std::span<const std::string> variables,
                                            std::vector<std::string>& strays) {
  constexpr std::string_view kPrefix = "WEIR_";
  FlagValues flags;
  for (const std::string& variable : variables) {
    const size_t equals = variable.find('=');
    if (!variable.starts_with(kPrefix) || equals == std::string::npos) continue;
    const std::string key = variable.substr(0, equals);
    const std::string name = absl::AsciiStrToLower(key.substr(kPrefix.size()));
    if (!IsSwitch(name)) {
      // Others may be meant for other programs.
      const std::optional<std::string> intended = Intended(name);
      const Flag* flag = intended ? FindFlag(*intended) : nullptr;
      if (intended && (flag == nullptr || !flag->yields)) {
        return Error(Code::kInvalidArgument, "{} names no flag; did you mean {}{}?", key, kPrefix,
                     absl::AsciiStrToUpper(*intended));
      }
      strays.push_back(key);
      continue;
    }
    const auto line = ParseCommandLine(std::array{"--" + name + variable.substr(equals)});
    WEIR_RETURN_IF_ERROR(
        Annotate(line.ok() ? ToSettings(line->flags).status() : line.status(), key));
    // A variable of its own wins over a line of WEIR_FLAGFILE.
    if (name != "flagfile") flags.erase(name);
    flags.insert(line->flags.begin(), line->flags.end());
  }
  return flags;
}

absl::StatusOr<Settings> ToSettings(const FlagValues& flags) {
  Settings settings = DefaultSettings();
  for (const auto& [name, value] : flags) {
    const Flag* flag = FindFlag(name);
    if (flag == nullptr) continue;
    WEIR_RETURN_IF_ERROR(Annotate(flag->set(value, settings), fmt::format("--{}={}", name, value)));
  }
  settings.drain |= settings.until.has_value();
  return settings;
}

absl::Status SetJobFlags(const FlagValues& flags) {
  for (const auto& [name, flag] : JobFlags()) {
    if (flags.contains(name)) WEIR_RETURN_IF_ERROR(flag.set(flags.at(name)));
  }
  return absl::OkStatus();
}

std::vector<std::string> FlagsForExecutors(const FlagValues& flags) {
  std::vector<std::string> arguments;
  for (const auto& [name, value] : flags) {
    const Flag* flag = FindFlag(name);
    if (flag == nullptr || flag->scope == Flag::Scope::kJob) {
      arguments.push_back(fmt::format("--{}={}", name, value));
    }
  }
  for (const auto& [name, flag] : JobFlags()) {
    if (flag.learnt) arguments.push_back(fmt::format("--{}={}", name, flag.learnt()));
  }
  return arguments;
}

std::string HelpText(const std::string& program) {
  std::string text = fmt::format(
      R"(Usage:
  {0} local [--executors=N] FLAGS
      Runs a driver, and executors as its child processes.
  {0} driver --listen=HOST:PORT FLAGS
      Plans batches and prints console output. It waits for an executor, and stands by while
      another driver has the same --checkpoint.
  {0} executor --driver=HOST:PORT[,...] [--host=NAME] [--slots=N]
      Runs tasks, with the driver's flags. It keeps dialling until a driver answers.
  {0} checkpoint show --checkpoint=DIR
      Prints the stored position, as JSON.
  {0} checkpoint reset --checkpoint=DIR --start_offsets=TOPIC:PARTITION:OFFSET,...
  {0} checkpoint reset --checkpoint=DIR --start=earliest|latest|TIME --brokers=A,B [--topics=A,B]
      Moves the position of a job that is not running.
  {0} checkpoint reset --checkpoint=DIR --drop_state=A,B
      Discards those states.
  {0} checkpoint reset --checkpoint=DIR --accept_output=A,B
      Goes on with those outputs as they are.
  {0} checkpoint copy --checkpoint=DIR --to=DIR
      Moves a job that is not running to another place. Any DIR here may be s3://BUCKET/PREFIX.
  {0} state show --checkpoint=DIR --state=NAME [--key=KEY]
      Prints the saved state, as a line of JSON for each key. The job may be running.
  {0} savepoint create --checkpoint=DIR --savepoint=DIR
      Copies the checkpoint to a new folder. The job may be running.
  {0} savepoint restore --savepoint=DIR --checkpoint=DIR
      Takes a job that is not running back to the savepoint, or makes a new checkpoint from it.
  {0} --version
      Prints the version of Weir that it was built with.

A flag can also come from --flagfile, or from a variable such as WEIR_BATCH_INTERVAL.
SIGTERM or Ctrl-C finishes and commits the running batch first.
Exit status: 0 done or stopped, 1 failed, 2 bad usage.
)",
      program);
  std::string own;
  for (const auto& [name, flag] : JobFlags()) {
    if (flag.learnt) continue;
    own += HelpEntry(name, flag.is_switch ? "" : "VALUE", flag.default_value, flag.help);
  }
  if (!own.empty()) text += "\nThis job's flags:\n" + own;
  text += "\nWeir's flags:\n";
  for (const Flag& flag : Flags()) {
    text += HelpEntry(flag.name, flag.value_name, flag.default_value, flag.help);
  }
  return text;
}

}  // namespace weir
