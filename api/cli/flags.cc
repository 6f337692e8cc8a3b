#include "api/cli/flags.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "api/cli/job_flags.h"
#include "common/hash.h"
#include "common/status.h"
#include "common/storage/s3/bucket.h"

namespace weir {
namespace {

template <typename... Arg>
absl::Status Expected(fmt::format_string<Arg...> format, Arg&&... args) {
  return absl::InvalidArgumentError("expected " + fmt::format(format, std::forward<Arg>(args)...));
}

// Stores what `parse` returns, an absl::StatusOr, in a field of the settings.
template <typename Field, typename Parse>
auto Into(Field Settings::* field, Parse parse) {
  return [field, parse](const std::string& value, Settings& settings) -> absl::Status {
    WEIR_ASSIGN_OR_RETURN(settings.*field, parse(value));
    return absl::OkStatus();
  };
}

absl::StatusOr<std::string> Text(const std::string& value) { return value; }

// An unset shell variable must not quietly turn the checkpoint off.
absl::StatusOr<std::string> Folder(const std::string& value) {
  if (value.empty() || value.find("://") != std::string::npos) return Expected("a folder's path");
  return value;
}

absl::StatusOr<std::string> FolderOrBucket(const std::string& value) {
  if (IsBucketUrl(value) || Folder(value).ok()) return value;
  return Expected("a folder's path, or s3://BUCKET/PREFIX");
}

// Nor must it turn security off.
absl::StatusOr<std::string> File(const std::string& value) {
  if (value.empty()) return Expected("a file's path");
  return value;
}

absl::StatusOr<std::vector<std::string>> List(const std::string& value) { return SplitList(value); }

absl::StatusOr<bool> Bool(const std::string& value) {
  bool result = false;
  if (!absl::SimpleAtob(value, &result)) return Expected("true or false");
  return result;
}

auto Int(int least, int most) {
  return [=](const std::string& value) -> absl::StatusOr<int> {
    int result = 0;
    if (absl::SimpleAtoi(value, &result) && result >= least && result <= most) return result;
    return Expected("a whole number from {} to {}", least, most);
  };
}

auto Duration(absl::Duration least, absl::Duration most = absl::Hours(24)) {
  return [=](const std::string& value) -> absl::StatusOr<absl::Duration> {
    absl::Duration result;
    if (absl::ParseDuration(value, &result) && result >= least && result <= most) return result;
    return Expected("a duration from {} to {}, with its unit, such as 250ms or 2s", least, most);
  };
}

absl::StatusOr<absl::Duration> Interval(const std::string& value) {
  WEIR_ASSIGN_OR_RETURN(const absl::Duration interval, Duration(absl::Milliseconds(1))(value));
  if (interval % absl::Milliseconds(1) != absl::ZeroDuration())
    return Expected("whole milliseconds");
  return interval;
}

absl::StatusOr<double> Rate(const std::string& value) {
  double result = 0;
  if (absl::SimpleAtod(value, &result) && std::isfinite(result) && result > 0) return result;
  return Expected("a number above 0; for no limit, leave the flag out");
}

constexpr std::string_view kTimeForms =
    "a time with its zone such as 2026-01-31T12:00:00Z, or milliseconds since 1970";

std::optional<absl::Time> ParseMoment(const std::string& value) {
  // A smaller number would be in the 1970s, and is far more likely to be seconds.
  if (int64_t ms = 0; absl::SimpleAtoi(value, &ms) && ms >= 100'000'000'000) {
    return absl::FromUnixMillis(ms);
  }
  if (absl::Time time; absl::ParseTime(absl::RFC3339_full, value, &time, nullptr)) return time;
  return std::nullopt;
}

absl::StatusOr<absl::Time> Start(const std::string& value) {
  if (value == "earliest") return kEarliest;
  if (value == "latest") return kLatest;
  if (const std::optional<absl::Time> time = ParseMoment(value)) return *time;
  return Expected("earliest, latest, {}", kTimeForms);
}

absl::StatusOr<absl::Time> Until(const std::string& value) {
  const std::optional<absl::Time> time = ParseMoment(value);
  if (!time || *time == kEarliest || *time == kLatest) return Expected("{}", kTimeForms);
  // Kafka's timestamps are whole milliseconds.
  return absl::UnixEpoch() + absl::Ceil(*time - absl::UnixEpoch(), absl::Milliseconds(1));
}

// For a flag that is not a setting: whoever uses it reads it from the command line.
absl::Status NoSetting(const std::string& /*value*/, Settings& /*settings*/) {
  return absl::OkStatus();
}

absl::StatusOr<Offsets> OffsetList(const std::string& value) {
  Offsets offsets;
  for (const std::string& item : SplitList(value)) {
    const std::vector<std::string> parts = absl::StrSplit(item, ':');
    int32_t partition = -1;
    int64_t offset = -1;
    if (parts.size() != 3 || !absl::SimpleAtoi(parts[1], &partition) || partition < 0 ||
        !absl::SimpleAtoi(parts[2], &offset) || offset < 0) {
      return Expected("TOPIC:PARTITION:OFFSET, not '{}'", item);
    }
    offsets[{parts[0], PartitionId(partition)}] = Offset(offset);
  }
  return offsets;
}

absl::StatusOr<Endpoint> Address(const std::string& value) { return Endpoint::Parse(value); }

absl::StatusOr<std::vector<Endpoint>> Addresses(const std::string& value) {
  std::vector<Endpoint> endpoints;
  for (const std::string& item : SplitList(value)) {
    WEIR_ASSIGN_OR_RETURN(endpoints.emplace_back(), Endpoint::Parse(item));
  }
  return endpoints;
}

// The names are in the order of the enumerators.
template <typename Enum>
auto OneOf(std::string_view names) {
  return [names](const std::string& value) -> absl::StatusOr<Enum> {
    const std::vector<std::string> choices = absl::StrSplit(std::string(names), '|');
    const auto found = std::ranges::find(choices, value);
    if (found == choices.end()) return Expected("one of {}", names);
    return static_cast<Enum>(found - choices.begin());
  };
}

std::vector<Flag> MakeFlags() {
  using S = Settings;
  constexpr auto kProcess = Flag::Scope::kProcess;
  constexpr bool kYields = true;
  const absl::Duration ms = absl::Milliseconds(1);
  return {
      {"brokers", "HOST:PORT,...", "", "Kafka's bootstrap servers.", Into(&S::brokers, Text)},
      {"topics", "A,B", "", "The topics to read.", Into(&S::topics, List)},
      {"topic_pattern", "REGEX", "",
       "Instead of --topics: read each topic whose whole name matches.",
       Into(&S::topic_pattern, Text)},
      {"group", "ID", "", "The consumer group to resume from and commit finished batches to.",
       Into(&S::group, Text)},
      {"start", "earliest|latest|TIME", "earliest",
       "Where to begin if no checkpoint, offset store or group has a position.",
       Into(&S::start, Start)},
      {"start_offsets", "TOPIC:PARTITION:OFFSET,...", "",
       "Where these partitions begin. It overrides the group, but not a checkpoint.",
       Into(&S::start_offsets, OffsetList)},
      {"kafka_config", "FILE", "", "Kafka properties, as kcat or the Java client takes them.",
       Into(&S::kafka_config, Text)},
      {"mode", "direct|receiver", "direct",
       "Whether tasks fetch from Kafka themselves, or process what receivers have read.",
       Into(&S::mode, OneOf<Mode>("direct|receiver"))},
      {"reader", "auto|native|librdkafka", "auto",
       "Which Kafka client fetches. auto picks Weir's own, unless the login needs librdkafka.",
       Into(&S::reader, OneOf<ClientChoice>("auto|native|librdkafka"))},
      {"producer", "auto|native|librdkafka", "auto",
       "Which Kafka client a Kafka sink writes with. auto picks as for --reader.",
       Into(&S::producer, OneOf<ClientChoice>("auto|native|librdkafka"))},
      {"discovery_interval", "DURATION", "2s",
       "How often to look for new partitions, topics and leaders.",
       Into(&S::discovery_interval, Duration(10 * ms))},
      {"on_data_loss", "fail|skip", "fail",
       "What to do when Kafka no longer has records that the job has yet to read.",
       Into(&S::on_data_loss, OneOf<OnDataLoss>("fail|skip"))},
      {"on_bad_record", "fail|skip|dead_letter", "fail",
       "What to do with a record that is too large, or that the job's code throws on.",
       Into(&S::on_bad_record, OneOf<OnBadRecord>("fail|skip|dead_letter"))},
      {"on_bad_row", "fail|skip|dead_letter", "fail",
       "What to do with a row that fails where no single record is to blame, as after a shuffle.",
       Into(&S::on_bad_row, OneOf<OnBadRecord>("fail|skip|dead_letter"))},
      {"dead_letter_topic", "TOPIC", "",
       "The topic to which dead_letter sends bad records and bad rows.",
       Into(&S::dead_letter_topic, Text)},
      {"max_record_mb", "N", "32",
       "A record larger than this is a bad record; see --on_bad_record.",
       Into(&S::max_record_mb, Int(1, 255))},

      {"receivers", "N", "1", "In receiver mode, how many receivers an input has.",
       Into(&S::receivers, Int(1, 1024))},
      {"block_interval", "DURATION", "200ms",
       "How often a receiver packs the records that it has read into a block.",
       Into(&S::block_interval, Interval)},
      {"block_mb", "N", "4", "The size at which a receiver ends a block early.",
       Into(&S::block_mb, Int(1, 16))},
      {"block_memory_mb", "N", "256", "An executor's memory for receivers' blocks.",
       Into(&S::block_memory_mb, Int(1, 1 << 20))},
      {"spill_mb", "N", "4096",
       "An executor's disk space for spilled blocks, and as much again for shuffle data.",
       Into(&S::spill_mb, Int(0, 1 << 24))},
      {"spill_dir", "DIR", "/var/tmp", "The folder that executors spill to.",
       Into(&S::spill_dir, Folder)},
      {"replicate_blocks", "", "false", "Copy each block to a second executor.",
       Into(&S::replicate_blocks, Bool)},

      {"batch_interval", "DURATION", "100ms", "The time between batches.",
       Into(&S::batch_interval, Interval)},
      {"max_rate", "N", "", "The most records a second, over all inputs.",
       Into(&S::max_rate, Rate)},
      {"max_rate_per_partition", "N", "", "The most records a second from one partition.",
       Into(&S::max_rate_per_partition, Rate)},
      {"backpressure", "", "true",
       "Limit each batch to what the job can process in about one interval.",
       Into(&S::backpressure, Bool)},
      {"first_batch_records", "N", "1000",
       "With backpressure, the most records in a batch until the driver has timed one.",
       Into(&S::first_batch_records, Int(1, 1'000'000'000))},
      {"drain", "", "false", "Process what the topics hold at start, commit, and exit.",
       Into(&S::drain, Bool), kProcess},
      {"until", "TIME", "",
       "Like --drain, and each partition ends before its first record at or after TIME.",
       Into(&S::until, Until), Flag::Scope::kJob, kYields},
      {"close_windows", "", "false",
       "At a clean stop, emit the open windows instead of keeping them in the checkpoint.",
       Into(&S::close_windows, Bool), kProcess},

      {"checkpoint", "DIR", "",
       "A folder or s3://BUCKET/PREFIX, for progress and state. It makes sinks exactly-once.",
       Into(&S::checkpoint, FolderOrBucket)},
      {"lease", "DURATION", "5s",
       "How long the leading driver may be silent before a standby takes over.",
       Into(&S::lease, Duration(500 * ms, absl::Hours(1))), kProcess},
      {"snapshot_interval", "DURATION", "10s",
       "How often state is saved and tables are committed. With a table sink, the default is 1m.",
       Into(&S::snapshot_interval, Duration(0 * ms)), kProcess},
      {"drop_state", "A,B", "", "checkpoint reset: the states to discard.",
       Into(&S::drop_state, List), kProcess},
      {"accept_output", "A,B", "",
       "checkpoint reset: outputs to take as they are, though they disagree with the checkpoint.",
       Into(&S::accept_output, List), kProcess},
      {"dry_run", "", "false",
       "checkpoint reset, savepoint restore: say what would follow, and change nothing.", NoSetting,
       kProcess, kYields},
      {"savepoint", "DIR", "",
       "savepoint create, savepoint restore: the savepoint's folder or s3:// URL.", NoSetting,
       kProcess, kYields},
      {"to", "DIR", "", "checkpoint copy: the new folder, or s3://BUCKET/PREFIX.", NoSetting,
       kProcess, kYields},
      {"state", "NAME", "", "state show: the state to print.", NoSetting, kProcess, kYields},
      {"key", "KEY", "", "state show: print only this key.", NoSetting, kProcess, kYields},

      {"lanes", "N", "",
       "How many parallel tasks follow a shuffle by key or write to a sink; 8 for a new job.",
       Into(&S::lanes, Int(1, kKeyGroups))},
      {"locality_wait", "DURATION", "",
       "How long a task may queue for its preferred executor; a quarter of the interval if unset.",
       Into(&S::locality_wait, Duration(0 * ms))},
      {"max_task_attempts", "N", "4", "The job fails when one task has failed this many times.",
       Into(&S::max_task_attempts, Int(1, 1000))},
      {"speculation", "", "true",
       "Start a speculative attempt of a slow task, unless it writes an output or holds state.",
       Into(&S::speculation, Bool)},
      {"executor_timeout", "DURATION", "5s",
       "How long a silent executor or driver counts as alive.",
       Into(&S::executor_timeout, Duration(500 * ms, absl::Hours(1)))},
      {"outage_limit", "DURATION", "10m",
       "How long to wait for Kafka, S3, a sink or an offset store before the job fails.",
       Into(&S::outage_limit, Duration(0 * ms, absl::Hours(24 * 7)))},
      {"stop_timeout", "DURATION", "30s",
       "How long a clean stop may take before the process exits with status 1.",
       Into(&S::stop_timeout, Duration(0 * ms))},
      {"read_ahead_mb", "N", "32",
       "An executor's memory for records that are fetched before a task needs them.",
       Into(&S::read_ahead_mb, Int(0, 1 << 20))},
      {"shuffle_mb", "N", "1024", "An executor's memory for one batch's shuffle data.",
       Into(&S::shuffle_mb, Int(1, 1 << 20))},
      {"state_mb", "N", "4096", "An executor's limit for state and windows.",
       Into(&S::state_mb, Int(1, 1 << 24))},

      {"progress_log", "FILE", "", "Append a JSON line for each finished batch.",
       Into(&S::progress_log, Text), kProcess},
      {"log_batches", "", "false", "Log a line for each finished batch.",
       Into(&S::log_batches, Bool), kProcess},
      {"log_level", "info|warning|error", "info", "The lowest severity that is logged.",
       Into(&S::log_level, OneOf<Severity>("info|warning|error")), kProcess},
      {"log_format", "text|json", "text", "How log lines are written.",
       Into(&S::log_format, OneOf<LogFormat>("text|json")), kProcess},
      {"http", "HOST:PORT", "",
       "Serve metrics and health checks, and on a driver the page and the API.",
       Into(&S::http, Address), kProcess},
      {"catch_up_time", "DURATION", "5m",
       "For the estimate of executors needed: how soon they should clear the lag.",
       Into(&S::catch_up_time, Duration(1000 * ms)), kProcess, kYields},

      {"executors", "N", "2", "local: how many executors to start.",
       Into(&S::executors, Int(1, 256)), kProcess},
      {"listen", "HOST:PORT", "",
       "Where executors connect to this process. An executor's default is a free port on --host.",
       Into(&S::listen, Address), kProcess},
      {"min_executors", "N", "1", "driver: how many executors the first batch waits for.",
       Into(&S::min_executors, Int(1, 10000)), kProcess},
      {"driver", "HOST:PORT,...", "", "executor: the drivers to try, in turn.",
       Into(&S::drivers, Addresses), kProcess},
      {"host", "NAME", "",
       "executor: its name for other executors and for locality; by default, its own address.",
       Into(&S::host, Text), kProcess},
      {"node", "NAME,...", "",
       "executor: the names of the machine that it is on, for locality, if --host is not one.",
       Into(&S::node, List), kProcess},
      {"slots", "N", "",
       "executor, local: tasks at once on an executor; one for each core if unset.",
       Into(&S::slots, Int(1, 1024)), kProcess},
      {"flagfile", "FILE", "", "More flags, one name=value a line, as if they stood here.",
       NoSetting, kProcess},

      {"tls_ca", "FILE", "",
       "For TLS between the job's processes: the authority that signs their certificates, in PEM.",
       Into(&S::tls_ca, File), kProcess},
      {"tls_cert", "FILE", "", "This process's certificate, in PEM.", Into(&S::tls_cert, File),
       kProcess},
      {"tls_key", "FILE", "", "The private key for --tls_cert.", Into(&S::tls_key, File), kProcess},
      {"tls_name", "NAME", "",
       "The name to expect in every process's certificate; by default, the host connected to.",
       Into(&S::tls_name, Text), kProcess},
      {"token_file", "FILE", "", "A file with a secret that all the job's processes must share.",
       Into(&S::token_file, File), kProcess},
      {"insecure", "", "false", "Allow listening beyond loopback with neither TLS nor a token.",
       Into(&S::insecure, Bool), kProcess},
  };
}

}  // namespace

std::span<const Flag> Flags() {
  static const auto* const flags = new std::vector<Flag>(MakeFlags());
  return *flags;
}

const Flag* FindFlag(std::string_view name) {
  const std::span<const Flag> flags = Flags();
  const auto found = std::ranges::find(flags, name, &Flag::name);
  if (found == flags.end()) return nullptr;
  const bool taken = found->yields && JobFlags().contains(std::string(name));
  return taken ? nullptr : &*found;
}

Settings DefaultSettings() {
  Settings settings;
  for (const Flag& flag : Flags()) {
    if (!flag.default_value.empty())
      flag.set(std::string(flag.default_value), settings).IgnoreError();
  }
  return settings;
}

}  // namespace weir
