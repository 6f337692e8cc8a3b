#include "api/cli/review.h"

#include <algorithm>
#include <map>
#include <optional>
#include <regex>
#include <set>

#include "absl/strings/str_join.h"
#include "api/cli/flags.h"
#include "common/status.h"
#include "common/topology.h"
#include "kafka/clients.h"
#include "kafka/rdkafka/unused_properties.h"

namespace weir {
namespace {

using FlagNames = std::set<std::string>;

// Gathers flags by the reason that they are not used. A flag keeps its first reason.
class UnusedFlags {
 public:
  explicit UnusedFlags(FlagValues given) : given_(std::move(given)) {}

  void Add(const FlagNames& names, const std::string& why) {
    for (const std::string& name : names) {
      if (given_.erase(name) > 0) by_reason_[why].push_back("--" + name);
    }
  }

  void AddAllBut(const FlagNames& used, const std::string& why) {
    FlagNames others;
    for (const auto& [name, value] : given_) {
      if (!used.contains(name) && name != "log_level" && name != "log_format") {
        others.insert(name);
      }
    }
    Add(others, why);
  }

  std::vector<std::string> Warnings() const {
    std::vector<std::string> warnings;
    for (const auto& [why, flags] : by_reason_) {
      warnings.push_back(fmt::format("{} {} not used: {}", absl::StrJoin(flags, ", "),
                                     flags.size() == 1 ? "is" : "are", why));
    }
    return warnings;
  }

 private:
  FlagValues given_;
  std::map<std::string, std::vector<std::string>> by_reason_;
};

std::vector<const KafkaOptions*> KafkaInputs(const JobDefinition& job) {
  std::vector<const KafkaOptions*> inputs;
  for (const Node& node : job.graph.nodes) {
    if (node.reads_kafka()) inputs.push_back(&node.as<InputNode>().kafka);
  }
  return inputs;
}

// Null unless the node writes to Kafka.
const KafkaTarget* KafkaTargetOf(const Node& node) {
  const auto* sink = std::get_if<SinkNode>(&node.kind);
  return sink != nullptr && sink->target ? &*sink->target : nullptr;
}

void AddUnusedInputFlags(const JobDefinition& job, UnusedFlags& unused) {
  const Settings& settings = job.settings;
  const std::vector<const KafkaOptions*> inputs = KafkaInputs(job);
  if (inputs.empty()) {
    unused.Add({"topics", "topic_pattern", "group", "start", "mode", "reader", "receivers",
                "discovery_interval", "on_data_loss", "max_rate_per_partition", "read_ahead_mb"},
               "the job has no Kafka input");
    return;
  }
  if (std::ranges::none_of(inputs, [](const auto* in) { return in->mode == Mode::kReceiver; })) {
    unused.Add({"receivers"}, "no input is in receiver mode; see --mode");
  }
  const auto check = [&](const char* flag, auto option, const auto& setting) {
    const auto takes_it = [&](const KafkaOptions* input) { return input->*option == setting; };
    if (std::ranges::none_of(inputs, takes_it)) {
      unused.Add({flag}, "the job's code sets that in KafkaOptions");
    }
  };
  const std::set<std::string> topics(settings.topics.begin(), settings.topics.end());
  check("topics", &KafkaOptions::topics, std::vector(topics.begin(), topics.end()));
  check("topic_pattern", &KafkaOptions::topic_pattern, settings.topic_pattern);
  check("group", &KafkaOptions::group, settings.group);
  check("start", &KafkaOptions::start, settings.start);
  check("mode", &KafkaOptions::mode, settings.mode);
  check("receivers", &KafkaOptions::receivers, settings.receivers);
}

std::vector<std::string> UnusedJobFlags(const JobDefinition& job, const FlagValues& given) {
  const auto has = [&job](auto is_it) { return std::ranges::any_of(job.graph.nodes, is_it); };
  UnusedFlags unused(given);
  AddUnusedInputFlags(job, unused);
  if (!has([](const Node& node) {
        return node.is<InputNode>() && node.as<InputNode>().receivers > 0;
      })) {
    unused.Add({"block_interval", "block_mb", "block_memory_mb", "replicate_blocks"},
               "no input is in receiver mode; see --mode");
  }
  if (!has(&Node::is<StateNode>)) {
    unused.Add({"snapshot_interval", "state_mb", "close_windows"},
               "the job has no state or windows");
  }
  if (job.settings.checkpoint.empty()) {
    unused.Add({"lease"}, "there is no --checkpoint");
    if (!has(&Node::committer)) unused.Add({"snapshot_interval"}, "there is no --checkpoint");
  }
  if (!has(KafkaTargetOf)) unused.Add({"producer"}, "the job has no Kafka sink");
  if (!job.settings.http && FindFlag("catch_up_time") != nullptr)
    unused.Add({"catch_up_time"}, "there is no --http");
  if (!job.settings.backpressure) unused.Add({"first_batch_records"}, "--backpressure is off");
  return unused.Warnings();
}

std::vector<std::string> UnusedJobProperties(const JobDefinition& job) {
  kafka::Properties properties = job.kafka_properties;
  kafka::Clients clients{.own_partitioner = true};
  const std::string reset = kafka::Understood(
      "auto.offset.reset", kafka::ValueOf(kafka::WithUsualNames(properties), "auto.offset.reset"));
  bool starts_so = true;
  for (const KafkaOptions* input : KafkaInputs(job)) {
    clients.reads = true;
    clients.native_queries = !job.why_librdkafka;
    clients.native_fetches |= !job.why_librdkafka && input->mode == Mode::kDirect;
    clients.receivers |= input->mode == Mode::kReceiver;
    starts_so &= (reset == "smallest" && input->start == kEarliest) ||
                 (reset == "largest" && input->start == kLatest);
  }
  if (starts_so) {
    std::erase_if(properties,
                  [](const auto& it) { return kafka::UsualName(it.first) == "auto.offset.reset"; });
  }
  if (std::ranges::any_of(job.graph.nodes, KafkaTargetOf)) {
    clients.producer = kafka::IdempotentProducer();
    clients.native_producer = !job.librdkafka_producer;
    if (!job.settings.checkpoint.empty()) clients.producer->required["transactional.id"] = "any";
  }
  return kafka::UnusedProperties(properties, clients);
}

// A cluster's id would not tell: all that are started from one container image may share it.
bool IsSameCluster(const std::string& a, const std::string& b, const JobDefinition& job) {
  const auto overlap = [](const std::vector<std::string>& x, const std::vector<std::string>& y) {
    return std::ranges::find_first_of(x, y) != x.end();
  };
  const auto advertised = [&job](const std::string& brokers) {
    return kafka::AdvertisedBrokers({brokers, job.kafka_properties},
                                    job.why_librdkafka.has_value());
  };
  return overlap(SplitList(a), SplitList(b)) || overlap(advertised(a), advertised(b));
}

// How the input could come to read what is written to the target, if it could.
std::optional<std::string> SharedTopic(const KafkaOptions& input, const KafkaTarget& target) {
  const auto loop = [&input](std::string_view verb, const std::string& topic) {
    return fmt::format("{} topic {}, which input '{}' reads, so the job would read its own results",
                       verb, topic, input.name);
  };
  if (Reads(input, target.topic)) return loop("writes to", target.topic);
  for (const std::string& topic : target.other_topics) {
    if (Reads(input, topic)) return loop("writes to", topic);
  }
  if (target.topic_pattern.empty()) return std::nullopt;
  if (input.topics.empty()) {
    return fmt::format(
        "and input '{}' both have a topic_pattern, where one could list its topics; if any topic "
        "matches both, the job would read its own results",
        input.name);
  }
  const std::regex pattern(target.topic_pattern);
  for (const std::string& topic : input.topics) {
    if (std::regex_match(topic, pattern)) return loop("may write to", topic);
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> FlagsUnusedBy(const std::string& command, const FlagValues& given) {
  UnusedFlags unused(given);
  if (command == "executor") {
    unused.AddAllBut(
        {"driver", "host", "node", "slots", "listen", "http", "kafka_config", "executor_timeout",
         "stop_timeout", "tls_ca", "tls_cert", "tls_key", "tls_name", "token_file", "insecure"},
        "an executor runs the job that its driver's flags describe");
  } else if (command == "checkpoint show") {
    unused.AddAllBut({"checkpoint"}, "checkpoint show takes only --checkpoint");
  } else if (command == "state show") {
    unused.AddAllBut({"checkpoint", "state", "key"}, "state show goes by the checkpoint alone");
  } else if (command == "checkpoint copy") {
    unused.AddAllBut({"checkpoint", "to", "lease"}, "checkpoint copy goes by the checkpoint alone");
  } else if (command == "savepoint create") {
    unused.AddAllBut({"checkpoint", "savepoint"},
                     "savepoint create takes only --checkpoint and --savepoint");
  } else if (command == "savepoint restore") {
    unused.AddAllBut({"checkpoint", "savepoint", "dry_run", "lease"},
                     "savepoint restore changes what the checkpoint holds, and runs no job");
  } else if (command == "checkpoint reset") {
    if (!given.contains("start")) unused.Add({"topics"}, "it says which topics --start moves");
    unused.AddAllBut({"checkpoint", "start", "start_offsets", "drop_state", "accept_output",
                      "brokers", "topics", "kafka_config", "reader", "lease", "dry_run"},
                     "checkpoint reset changes what the checkpoint holds, and runs no job");
  } else {
    unused.Add({"drop_state", "accept_output"}, "stop the job, and give it to checkpoint reset");
    if (FindFlag("state") != nullptr) unused.Add({"state"}, "only state show takes it");
    if (FindFlag("to") != nullptr) unused.Add({"to"}, "only checkpoint copy takes it");
    if (FindFlag("key") != nullptr) unused.Add({"key"}, "only state show takes it");
    unused.Add({"driver"}, "it tells an executor where to dial; a driver takes --listen");
    if (command == "local") {
      unused.Add({"min_executors"}, "local waits for all of its --executors");
    } else {
      unused.Add({"executors"}, "only local starts executors; see --min_executors");
      unused.Add({"host", "node", "slots"}, "each executor takes its own");
    }
  }
  return unused.Warnings();
}

std::vector<std::string> SettingsUnusedBy(const JobDefinition& job, const FlagValues& given) {
  std::vector<std::string> warnings = job.warnings;
  for (const auto& more : {UnusedJobFlags(job, given), UnusedJobProperties(job)}) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
  return warnings;
}

absl::StatusOr<std::vector<std::string>> FindLoops(const JobDefinition& job) {
  std::vector<std::string> warnings;
  for (const Node& output : job.graph.nodes) {
    const KafkaTarget* target = KafkaTargetOf(output);
    if (target == nullptr) continue;
    for (const KafkaOptions* input : KafkaInputs(job)) {
      const std::optional<std::string> shared = SharedTopic(*input, *target);
      if (!shared || !IsSameCluster(input->brokers, target->brokers, job)) continue;
      const std::string loop =
          fmt::format("output '{}' {}, perhaps without end", output.name, *shared);
      if (!target->allow_loop) {
        return Error(Code::kInvalidArgument, "{}; write to another topic or cluster", loop);
      }
      warnings.push_back(loop);
    }
  }
  return warnings;
}

}  // namespace weir
