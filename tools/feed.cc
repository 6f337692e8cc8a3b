// weir-feed: writes lines of text to a topic, for demonstrations and benchmarks.

#include <array>
#include <cmath>
#include <csignal>
#include <cstdint>
#include <fstream>
#include <functional>
#include <random>
#include <string>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "common/clock.h"
#include "common/file.h"
#include "common/kafka/rdkafka.h"
#include "common/log.h"
#include "common/status.h"
#include "examples/ads.h"

ABSL_FLAG(std::string, brokers, "", "Kafka's bootstrap servers.");
ABSL_FLAG(std::string, kafka_config, "", "librdkafka properties, one name=value a line.");
ABSL_FLAG(std::string, topic, "", "The topic, which is created if need be.");
ABSL_FLAG(int, partitions, 4, "How many partitions a new topic gets.");
ABSL_FLAG(std::string, file, "",
          "A text file to send, one record a line, instead of made-up text.");
ABSL_FLAG(bool, ads, false, "Send made-up JSON events for weir-campaigns, instead of text.");
ABSL_FLAG(
    int64_t, first_key, -1,
    "Instead of text, send the words key-N, counting from this N and wrapping at --vocabulary.");
ABSL_FLAG(int64_t, records, -1, "How many lines to send at most; -1 for no limit.");
ABSL_FLAG(double, rate, 0, "Lines a second; 0 for no limit.");
ABSL_FLAG(int, vocabulary, 10000, "How many different words made-up text has.");
ABSL_FLAG(int, line_bytes, 100, "The length of a made-up line.");
ABSL_FLAG(std::string, compression, "none", "none, gzip, snappy, lz4 or zstd.");
ABSL_FLAG(uint32_t, seed, 1, "The same seed makes the same text.");

namespace weir {
namespace {

constexpr int kTimeoutMs = 30'000;

// Fills in the next line, or returns false at the end.
using Lines = std::function<bool(std::string&)>;

// Words of 2 to 12 letters whose frequencies follow Zipf's law, as those of real text do.
Lines MadeUpLines() {
  std::mt19937 random(absl::GetFlag(FLAGS_seed));
  std::vector<std::string> words = {"the",  "river", "runs", "over",  "weir", "and",
                                    "down", "to",    "a",    "quiet", "grey", "sea"};
  const auto known = words.size();
  words.resize(static_cast<size_t>(std::max(absl::GetFlag(FLAGS_vocabulary), 1)));
  for (size_t i = known; i < words.size(); ++i) {
    words[i].resize(2 + random() % 11);
    for (char& letter : words[i]) letter = static_cast<char>('a' + random() % 26);
  }
  const auto bytes = static_cast<size_t>(std::max(absl::GetFlag(FLAGS_line_bytes), 12));
  return [=](std::string& line) mutable {
    std::uniform_real_distribution<double> exponent(
        0, std::log(static_cast<double>(words.size() + 1)));
    for (line.clear();;) {
      const auto rank = static_cast<size_t>(std::exp(exponent(random)));
      const std::string& word = words[std::min(rank, words.size()) - 1];
      if (line.size() + word.size() > bytes) break;
      line.append(word).push_back(' ');
    }
    line.resize(bytes, ' ');
    return true;
  };
}

// The events of the Yahoo streaming benchmark. With --rate they bear the time of day, and
// otherwise are 100 microseconds apart from a fixed start.
Lines AdEvents() {
  return [random = std::mt19937(absl::GetFlag(FLAGS_seed)), live = absl::GetFlag(FLAGS_rate) > 0,
          count = int64_t{0}](std::string& line) mutable {
    constexpr std::array kAdTypes = {"banner", "modal", "sponsored-search", "mail", "mobile"};
    constexpr std::array kEventTypes = {"view", "click", "purchase"};
    const std::array<size_t, 5> draws = {random() % 100'000, random() % 100'000, random() % kAds,
                                         random() % kAdTypes.size(), random() % kEventTypes.size()};
    line = fmt::format(
        R"({{"user_id":"{}","page_id":"{}","ad_id":"{}","ad_type":"{}","event_type":"{}",)"
        R"("event_time":"{}","ip_address":"192.0.2.1"}})",
        MadeUpId('b', static_cast<int>(draws[0])), MadeUpId('d', static_cast<int>(draws[1])),
        AdId(static_cast<int>(draws[2])), kAdTypes[draws[3]], kEventTypes[draws[4]],
        live ? absl::ToUnixMillis(Now()) : 1'700'000'000'000 + count++ / 10);
    return true;
  };
}

Lines Keys() {
  return [next = absl::GetFlag(FLAGS_first_key),
          keys = std::max(absl::GetFlag(FLAGS_vocabulary), 1)](std::string& line) mutable {
    line = fmt::format("key-{}", next++ % keys);
    return true;
  };
}

absl::StatusOr<Lines> FileLines(const std::string& path) {
  const auto file = std::make_shared<std::ifstream>(path, std::ios::binary);
  file->peek();
  if (!file->is_open() || file->bad()) return FileError("read", path);
  if (file->peek() == 0xFF || file->peek() == 0xFE) {
    return Error(Code::kInvalidArgument, "{} looks like UTF-16; save it as UTF-8", path);
  }
  return [file, first = true](std::string& line) mutable {
    if (!std::getline(*file, line)) return false;
    if (std::exchange(first, false) && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (line.ends_with('\r')) line.pop_back();
    return true;
  };
}

absl::StatusOr<Lines> ChooseLines() {
  if (!absl::GetFlag(FLAGS_file).empty()) return FileLines(absl::GetFlag(FLAGS_file));
  if (absl::GetFlag(FLAGS_ads)) return AdEvents();
  return absl::GetFlag(FLAGS_first_key) >= 0 ? Keys() : MadeUpLines();
}

absl::Status CreateTopic(rd_kafka_t* client, const std::string& name) {
  std::array<char, 256> error{};
  const std::unique_ptr<rd_kafka_NewTopic_t, kafka::Destroyer<rd_kafka_NewTopic_destroy>> topic(
      rd_kafka_NewTopic_new(name.c_str(), absl::GetFlag(FLAGS_partitions), -1, error.data(),
                            error.size()));
  if (topic == nullptr) return absl::InvalidArgumentError(error.data());
  const kafka::QueueHandle queue(rd_kafka_queue_new(client));
  rd_kafka_NewTopic_t* topics = topic.get();
  rd_kafka_CreateTopics(client, &topics, 1, nullptr, queue.get());
  const kafka::Event answer(rd_kafka_queue_poll(queue.get(), kTimeoutMs));
  rd_kafka_resp_err_t code =
      answer ? rd_kafka_event_error(answer.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT;
  if (size_t count = 0; code == 0) {
    code = rd_kafka_topic_result_error(*rd_kafka_CreateTopics_result_topics(answer.get(), &count));
  }
  if (code == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS) return absl::OkStatus();
  return kafka::KafkaError(code, "cannot create topic " + name);
}

void OnDelivery(rd_kafka_t* /*client*/, const rd_kafka_message_t* message, void* status) {
  if (kafka::IsConfirmed(*message)) return;
  static_cast<absl::Status*>(status)->Update(
      message->err != 0
          ? kafka::KafkaError(message->err, "cannot send a line")
          : absl::UnavailableError("Kafka did not confirm a line, which may be missing"));
}

absl::Status Send(rd_kafka_t* client, const std::string& name, const Lines& lines,
                  const absl::Status& delivery) {
  const kafka::TopicHandle topic(rd_kafka_topic_new(client, name.c_str(), nullptr));
  const double rate = absl::GetFlag(FLAGS_rate);
  const int64_t limit = absl::GetFlag(FLAGS_records);
  const absl::Time start = Now();
  std::string line;
  for (int64_t sent = 0; sent != limit && delivery.ok(); ++sent) {
    if (rate > 0) absl::SleepFor(start + absl::Seconds(static_cast<double>(sent) / rate) - Now());
    if (!lines(line)) break;
    while (rd_kafka_produce(topic.get(), RD_KAFKA_PARTITION_UA, RD_KAFKA_MSG_F_COPY, line.data(),
                            line.size(), nullptr, 0, nullptr) != 0) {
      if (rd_kafka_last_error() != RD_KAFKA_RESP_ERR__QUEUE_FULL) {
        return kafka::KafkaError(rd_kafka_last_error(), fmt::format("line {}", sent + 1));
      }
      rd_kafka_poll(client, 2);
    }
    if (sent % 1024 == 0) rd_kafka_poll(client, 0);
  }
  WEIR_RETURN_IF_ERROR(kafka::KafkaError(rd_kafka_flush(client, kTimeoutMs), "cannot send"));
  return delivery;
}

absl::Status Feed() {
  const std::string topic = absl::GetFlag(FLAGS_topic);
  kafka::ClientConfig config{absl::GetFlag(FLAGS_brokers), {}};
  if (topic.empty() || config.brokers.empty()) {
    return absl::InvalidArgumentError("give --brokers and --topic; see --helpfull");
  }
  WEIR_ASSIGN_OR_RETURN(config.properties,
                        kafka::LoadProperties(absl::GetFlag(FLAGS_kafka_config)));
  WEIR_ASSIGN_OR_RETURN(const Lines lines, ChooseLines());
  absl::Status delivery;
  WEIR_ASSIGN_OR_RETURN(
      const kafka::Client client,
      kafka::MakeClient(config,
                        {.type = RD_KAFKA_PRODUCER,
                         .defaults = {{"compression.type", absl::GetFlag(FLAGS_compression)},
                                      {"enable.idempotence", "true"},
                                      {"message.max.bytes", "33554432"},
                                      {"sticky.partitioning.linger.ms", "0"}},
                         .required = {{"delivery.report.only.error", "false"}},
                         .customize = [&delivery](rd_kafka_conf_t* conf) {
                           rd_kafka_conf_set_opaque(conf, &delivery);
                           rd_kafka_conf_set_dr_msg_cb(conf, OnDelivery);
                         }}));
  WEIR_RETURN_IF_ERROR(CreateTopic(client.get(), topic));
  return Send(client.get(), topic, lines, delivery);
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("writes lines of text to a Kafka topic");
  absl::ParseCommandLine(argc, argv);
  weir::ConfigureLog("feed", weir::Severity::kInfo);
  const absl::Status status = weir::Feed();
  if (status.ok()) return 0;
  weir::LogLine(weir::Severity::kError, weir::ToText(status));
  return absl::IsInvalidArgument(status) ? 2 : 1;
}
