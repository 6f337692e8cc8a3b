#include "api/job.h"

#include <algorithm>
#include <regex>
#include <set>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "absl/strings/ascii.h"
#include "api/bad_rows_output.h"
#include "common/status.h"
#include "common/topology.h"
#include "kafka/client/brokers.h"
#include "kafka/client/cluster.h"
#include "kafka/client/security.h"
#include "kafka/rdkafka/client_properties.h"
#include "kafka/rdkafka/properties_file.h"

namespace weir {
namespace {

bool IsCount(int count) { return count >= 1 && count <= 1024; }

void Complete(const Settings& settings, KafkaOptions& input) {
  if (input.brokers.empty()) input.brokers = settings.brokers;
  if (input.topics.empty() && input.topic_pattern.empty()) {
    input.topics = settings.topics;
    input.topic_pattern = settings.topic_pattern;
  }
  std::ranges::sort(input.topics);
  input.topics.erase(std::ranges::unique(input.topics).begin(), input.topics.end());
  if (input.group.empty()) input.group = settings.group;
  if (!input.start) input.start = settings.start;
  if (!input.mode) input.mode = settings.mode;
  if (!input.receivers) input.receivers = settings.receivers;
}

absl::Status MakePlain(std::string& brokers, const JobDefinition& job) {
  WEIR_ASSIGN_OR_RETURN(brokers, kafka::PlainBrokers(brokers, job.kafka_properties));
  return absl::OkStatus();
}

absl::Status CheckPattern(const std::string& pattern) {
  try {
    std::ignore = std::regex(pattern);
  } catch (const std::regex_error& error) {
    return Error(Code::kInvalidArgument, "'{}' is not a regular expression: {}", pattern,
                 error.what());
  }
  return absl::OkStatus();
}

absl::Status Check(const KafkaOptions& input) {
  if (input.topics.empty() == input.topic_pattern.empty()) {
    return absl::InvalidArgumentError("give either --topics=A,B or --topic_pattern=REGEX");
  }
  for (const std::string& topic : input.topics) WEIR_RETURN_IF_ERROR(kafka::CheckTopicName(topic));
  WEIR_RETURN_IF_ERROR(CheckPattern(input.topic_pattern));
  if (!IsCount(*input.receivers)) return absl::InvalidArgumentError("receivers must be 1 to 1024");
  for (const auto& [topic, threads] : input.receiver_threads) {
    if (IsCount(threads) && Reads(input, topic)) continue;
    return Error(Code::kInvalidArgument,
                 "receiver_threads gives '{}' {}; name one of its topics, with 1 to 1024", topic,
                 threads);
  }
  if (input.split_records < 0) return absl::InvalidArgumentError("split_records is negative");
  return absl::OkStatus();
}

// Two inputs at different positions would overwrite each other's commits.
absl::Status CheckApart(const KafkaOptions& a, const KafkaOptions& b) {
  if (&a == &b || a.name == b.name || a.group.empty() || a.group != b.group ||
      a.brokers != b.brokers) {
    return absl::OkStatus();
  }
  const bool overlap = (!a.topic_pattern.empty() && a.topic_pattern == b.topic_pattern) ||
                       std::ranges::any_of(a.topics, [&b](const auto& t) { return Reads(b, t); });
  if (!overlap) return absl::OkStatus();
  return Error(Code::kInvalidArgument,
               "inputs '{}' and '{}' read one topic under one group; use one stream twice, or give "
               "each its own group",
               a.name, b.name);
}

// A backfill runs beside the live job, often with its flags. The live job's group would start it
// at the wrong place, take its commits, and have its receivers shut out the live job's.
void KeepBackfillApart(JobDefinition& job) {
  job.settings.group.clear();
  for (Node& node : job.graph.nodes) {
    if (!node.reads_kafka()) continue;
    KafkaOptions& input = std::get<InputNode>(node.kind).kafka;
    if (!input.group.empty()) {
      job.warnings.push_back(fmt::format(
          "input '{}' neither reads nor commits group {}, since a backfill must not move the live "
          "job's offsets",
          node.name, std::exchange(input.group, {})));
    }
    if (input.offset_store == nullptr) continue;
    job.warnings.push_back(fmt::format(
        "input '{}' has an offset store, whose positions win over --start; a backfill needs a "
        "store that the live job does not use",
        node.name));
  }
}

absl::Status ApplyUntil(const FlagValues& flags, JobDefinition& job) {
  const Settings& settings = job.settings;
  if (!settings.until) return absl::OkStatus();
  if (settings.start >= *settings.until) {
    return Error(Code::kInvalidArgument,
                 "--until={} is not after --start={}, so there is nothing to read",
                 flags.at("until"), flags.at("start"));
  }
  if (flags.contains("start") || flags.contains("start_offsets")) KeepBackfillApart(job);
  bool keeps_rows = false;
  for (const Node& node : job.graph.nodes) {
    keeps_rows |= node.is<StateNode>() && (node.time_use || node.slide_ms > 0);
    if (!node.is<InputNode>() || node.reads_kafka()) continue;
    job.warnings.push_back(
        fmt::format("--until does not limit input '{}', which is not from Kafka", node.name));
  }
  if (keeps_rows && !settings.checkpoint.empty() && !settings.close_windows) {
    job.warnings.emplace_back(
        "windows that are open at --until stay in the checkpoint; to emit them, pass "
        "--close_windows");
  }
  return absl::OkStatus();
}

absl::Status CompleteInputs(JobDefinition& job) {
  std::vector<KafkaOptions*> inputs;
  for (Node& node : job.graph.nodes) {
    if (!node.reads_kafka()) continue;
    InputNode& input = std::get<InputNode>(node.kind);
    Complete(job.settings, input.kafka);
    if (input.table) input.kafka.group.clear();  // A commit there would start it halfway.
    const std::string context = "input '" + node.name + "'";
    WEIR_RETURN_IF_ERROR(Annotate(MakePlain(input.kafka.brokers, job), context));
    WEIR_RETURN_IF_ERROR(Annotate(Check(input.kafka), context));
    if (input.kafka.mode == Mode::kReceiver) input.receivers = *input.kafka.receivers;
    if (const std::string& dead = job.settings.dead_letter_topic;
        !dead.empty() && input.kafka.brokers == job.settings.brokers && Reads(input.kafka, dead)) {
      return Error(Code::kInvalidArgument,
                   "input '{}' would read its own dead letters; choose another --dead_letter_topic",
                   node.name);
    }
    inputs.push_back(&input.kafka);
  }
  for (const KafkaOptions* a : inputs) {
    for (const KafkaOptions* b : inputs) WEIR_RETURN_IF_ERROR(CheckApart(*a, *b));
  }
  for (const auto& [source, offset] : job.settings.start_offsets) {
    bool used = false;
    for (KafkaOptions* input : inputs) {
      if (!Reads(*input, source.topic)) continue;
      input->start_offsets.try_emplace(source, offset);
      used = true;
    }
    if (!used) {
      return Error(Code::kInvalidArgument, "--start_offsets names topic {}, which no input reads",
                   source.topic);
    }
  }
  return absl::OkStatus();
}

absl::Status CompleteOutputs(JobDefinition& job) {
  for (Node& node : job.graph.nodes) {
    auto* sink = std::get_if<SinkNode>(&node.kind);
    if (sink == nullptr || !sink->target) continue;
    std::string& brokers = sink->target->brokers;
    if (brokers.empty()) brokers = job.settings.brokers;
    const std::string output = "output '" + node.name + "'";
    WEIR_RETURN_IF_ERROR(Annotate(MakePlain(brokers, job), output));
    WEIR_RETURN_IF_ERROR(Annotate(CheckPattern(sink->target->topic_pattern), output));
    // A transaction lasts about as long as its batch, and a batch can take longer than was planned.
    if (job.settings.checkpoint.empty()) continue;
    const absl::Duration timeout = kafka::TransactionTimeout(job.kafka_properties);
    job.settings.longest_batch =
        std::clamp(job.settings.batch_interval, timeout / 2, timeout * 0.8);
  }
  if (const Settings& settings = job.settings;
      settings.backpressure &&
      settings.longest_batch.value_or(absl::InfiniteDuration()) < settings.batch_interval) {
    job.warnings.push_back(fmt::format(
        "a batch must end within a Kafka transaction, so the job works for at most {} of each "
        "--batch_interval={}; if it falls behind, raise transaction.timeout.ms in --kafka_config",
        *settings.longest_batch, settings.batch_interval));
  }
  return absl::OkStatus();
}

// Reads --kafka_config, whose bootstrap.servers and group.id stand in for flags.
absl::Status TakeProperties(JobDefinition& job) {
  WEIR_ASSIGN_OR_RETURN(kafka::PropertiesFile file,
                        kafka::LoadProperties(job.settings.kafka_config));
  job.kafka_properties = std::move(file.properties);
  job.warnings = std::move(file.warnings);
  for (const auto& [property, flag, setting] :
       {std::tuple("bootstrap.servers", "--brokers", &job.settings.brokers),
        std::tuple("group.id", "--group", &job.settings.group)}) {
    const auto entry = job.kafka_properties.extract(property);
    if (entry.empty()) continue;
    if (setting->empty()) *setting = entry.mapped();
    if (*setting == entry.mapped()) continue;
    job.warnings.push_back(fmt::format("--kafka_config: {} is not used: {} wins", property, flag));
  }
  if (job.settings.brokers.empty()) return absl::OkStatus();
  return MakePlain(job.settings.brokers, job);
}

// Returns why librdkafka is to be used, if it is.
absl::StatusOr<std::optional<std::string>> ChooseClient(const char* flag, ClientChoice choice,
                                                        const kafka::Properties& properties) {
  if (choice == ClientChoice::kLibrdkafka) return fmt::format("{} says so", flag);
  const std::optional<std::string> obstacle = kafka::NativeObstacle(properties);
  if (!obstacle) return std::nullopt;
  if (choice == ClientChoice::kAuto) return "only it can do " + *obstacle;
  return Error(Code::kInvalidArgument, "{0}=native cannot do {1}; use {0}=auto", flag, *obstacle);
}

absl::Status ChooseClients(JobDefinition& job) {
  WEIR_ASSIGN_OR_RETURN(job.why_librdkafka,
                        ChooseClient("--reader", job.settings.reader, job.kafka_properties));
  WEIR_ASSIGN_OR_RETURN(const auto why,
                        ChooseClient("--producer", job.settings.producer, job.kafka_properties));
  job.librdkafka_producer = why.has_value();
  return absl::OkStatus();
}

}  // namespace

Stream<Record> Job::Kafka(KafkaOptions options) {
  std::string name = options.name;
  return {graph_, internal::AddInput(*graph_, std::move(name), {.kafka = std::move(options)})};
}

Stream<Record> Job::TableInput(KafkaOptions options) {
  const std::string name = options.name;
  if (options.topics.empty() && options.topic_pattern.empty()) {
    throw std::invalid_argument("table '" + name +
                                "' needs topics of its own; --topics is not used");
  }
  if (!options.group.empty() || options.offset_store || options.mode == Mode::kReceiver ||
      options.split_records != 0) {
    throw std::invalid_argument(
        "table '" + name +
        "' is read whole, in order and in direct mode; leave out its group, "
        "offset_store, mode and split_records");
  }
  options.mode = Mode::kDirect;
  if (!options.start) options.start = kEarliest;
  return {graph_, internal::AddInput(*graph_, name, {.kafka = std::move(options), .table = true})};
}

Table<std::string_view, std::string_view> Job::Table(KafkaOptions options) {
  return Table(std::move(options), [](const Record& record) {
    if (!record.has_key()) {
      throw std::invalid_argument("a table's record has no key; have its producer set one");
    }
    return Change<std::string_view, std::string_view>{
        record.key(), record.has_value() ? std::optional(record.value()) : std::nullopt};
  });
}

Stream<Record> Job::Receive(std::shared_ptr<const Receiver> receiver, ReceiverOptions options) {
  if (receiver == nullptr || !IsCount(options.receivers)) {
    throw std::invalid_argument("Receive takes a receiver, and 1 to 1024 as their number");
  }
  return {graph_,
          internal::AddInput(*graph_, std::move(options.name),
                             {.receiver = std::move(receiver), .receivers = options.receivers})};
}

Counter Job::NewCounter(const std::string& name) {
  std::vector<std::string>& names = graph_->counters;
  if (name.empty() || !std::ranges::all_of(name, absl::ascii_isprint) ||
      std::ranges::count(names, name) > 0 || names.size() == 256) {
    throw std::invalid_argument("cannot add the counter '" + name +
                                "'; a job has up to 256, each with its own name in ASCII");
  }
  names.push_back(name);
  return Counter(names.size() - 1);
}

void Job::OnBatchCompleted(std::function<void(const BatchReport&)> listener) {
  graph_->listeners.push_back(std::move(listener));
}

absl::StatusOr<JobDefinition> DefineJob(const FlagValues& flags,
                                        const std::function<void(Job&)>& build,
                                        DeadLetterOutput dead_letters) {
  JobDefinition job;
  WEIR_ASSIGN_OR_RETURN(job.settings, ToSettings(flags));
  WEIR_RETURN_IF_ERROR(SetJobFlags(flags));
  WEIR_RETURN_IF_ERROR(TakeProperties(job));
  WEIR_RETURN_IF_ERROR(ChooseClients(job));
  const bool letters_for_records = job.settings.on_bad_record == OnBadRecord::kDeadLetter;
  const bool letters_for_rows = job.settings.on_bad_row == OnBadRecord::kDeadLetter;
  if ((letters_for_records || letters_for_rows) == job.settings.dead_letter_topic.empty()) {
    return absl::InvalidArgumentError(
        "--dead_letter_topic goes together with --on_bad_record=dead_letter, "
        "--on_bad_row=dead_letter or both");
  }
  if (const auto most = kafka::NumberOf(job.kafka_properties, "message.max.bytes")) {
    job.settings.max_letter_bytes = *most;
  }
  if (letters_for_records) job.graph.dead_letters = dead_letters(job.settings.dead_letter_topic);
  job.graph.default_topics = job.settings.topics;
  job.graph.batch_interval_ms = absl::ToInt64Milliseconds(job.settings.batch_interval);
  WEIR_RETURN_IF_ERROR(CatchExceptions([&] {
    try {
      Job builder(&job.graph);
      build(builder);
    } catch (const std::invalid_argument& error) {
      return absl::InvalidArgumentError(error.what());
    }
    return absl::OkStatus();
  }));
  // A table gets a commit, and a file or more, at each snapshot.
  if (std::ranges::any_of(job.graph.nodes, &Node::committer) &&
      !flags.contains("snapshot_interval")) {
    job.settings.snapshot_interval = absl::Minutes(1);
  }
  job.warnings.insert(job.warnings.end(), job.graph.warnings.begin(), job.graph.warnings.end());
  if (letters_for_rows) {
    WEIR_RETURN_IF_ERROR(AddBadRowsOutput(dead_letters(job.settings.dead_letter_topic), job.graph));
  }
  WEIR_RETURN_IF_ERROR(CompleteInputs(job));
  WEIR_RETURN_IF_ERROR(ApplyUntil(flags, job));
  WEIR_RETURN_IF_ERROR(CompleteOutputs(job));
  // Direct inputs and receivers each hold to the cap by themselves.
  std::set<bool> kinds;
  for (const Node& node : job.graph.nodes) {
    if (node.is<InputNode>()) kinds.insert(node.as<InputNode>().receivers > 0);
  }
  if (job.settings.max_rate && kinds.size() > 1) *job.settings.max_rate /= 2;
  return job;
}

}  // namespace weir
