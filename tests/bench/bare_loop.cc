// What Weir is measured against: one process that reads a topic with librdkafka's batch API and
// does the job's work in the loop. It has every advantage that settings can give: no CRC checks,
// no group, queues deep enough never to stall, and one result at the very end.

#include <array>
#include <cstdint>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "common/kafka/rdkafka.h"
#include "common/log.h"
#include "examples/words.h"

ABSL_FLAG(std::string, brokers, "", "Kafka's bootstrap servers.");
ABSL_FLAG(std::string, topic, "", "The topic.");
ABSL_FLAG(int, partitions, 0, "How many partitions it has.");
ABSL_FLAG(int64_t, records, 0, "How many records it has.");
ABSL_FLAG(std::string, contains, "", "Count the records that contain this, instead of words.");

namespace weir {
namespace {

template <typename Visit>
bool ReadTopic(const Visit& visit) {
  const auto client = kafka::MakeClient({absl::GetFlag(FLAGS_brokers), {}},
                                        {.defaults = {{"queued.min.messages", "10000000"},
                                                      {"queued.max.messages.kbytes", "2097151"},
                                                      {"fetch.wait.max.ms", "10"}}});
  if (!client.ok()) return false;
  const kafka::TopicHandle topic(
      rd_kafka_topic_new(client->get(), absl::GetFlag(FLAGS_topic).c_str(), nullptr));
  const kafka::QueueHandle queue(rd_kafka_queue_new(client->get()));
  const int partitions = absl::GetFlag(FLAGS_partitions);
  for (int i = 0; i < partitions; ++i) rd_kafka_consume_start_queue(topic.get(), i, 0, queue.get());
  std::array<rd_kafka_message_t*, 1000> batch{};
  bool ok = true;
  for (int64_t left = absl::GetFlag(FLAGS_records); left > 0 && ok;) {
    const ssize_t count = rd_kafka_consume_batch_queue(queue.get(), 10, batch.data(), batch.size());
    for (ssize_t i = 0; i < count; ++i, --left) {
      const kafka::Message message(batch[static_cast<size_t>(i)]);
      ok &= message->err == 0;
      visit(std::string_view(static_cast<const char*>(message->payload), message->len));
    }
  }
  for (int i = 0; i < partitions; ++i) rd_kafka_consume_stop(topic.get(), i);
  return ok;
}

bool CountMatches(const std::string& text) {
  int64_t matches = 0;
  const bool ok = ReadTopic(
      [&](std::string_view value) { matches += value.find(text) != std::string::npos ? 1 : 0; });
  fmt::print("{}\n", matches);
  return ok;
}

bool CountWords() {
  absl::flat_hash_map<std::string, int64_t> counts;
  auto count = [&counts](std::string_view word) {
    ++counts[absl::string_view(word.data(), word.size())];
  };
  const bool ok = ReadTopic([&count](std::string_view value) { ForEachWord(value, count); });
  for (const auto& [word, total] : counts) fmt::print("{}\t{}\n", word, total);
  return ok;
}

}  // namespace
}  // namespace weir

int main(int argc, char** argv) {
  absl::ParseCommandLine(argc, argv);
  const std::string text = absl::GetFlag(FLAGS_contains);
  return (text.empty() ? weir::CountWords() : weir::CountMatches(text)) ? 0 : 1;
}
