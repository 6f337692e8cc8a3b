// What Weir is measured against: one process that reads a topic with librdkafka's batch API and
// does the job's work in the loop. It has every advantage that settings can give: no CRC checks,
// no commits, queues deep enough never to stall, and one result at the very end.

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
ABSL_FLAG(std::string, group, "", "Read as a member of this group.");
ABSL_FLAG(std::string, contains, "", "Count the records that contain this, instead of words.");

namespace weir {
namespace {

template <typename Visit>
bool ReadTopic(const Visit& visit) {
  const std::string name = absl::GetFlag(FLAGS_topic);
  const std::string group = absl::GetFlag(FLAGS_group);
  kafka::Properties settings = {
      {"queued.min.messages", "10000000"},   {"queued.max.messages.kbytes", "2097151"},
      {"fetch.wait.max.ms", "10"},           {"enable.auto.commit", "false"},
      {"enable.auto.offset.store", "false"}, {"auto.offset.reset", "earliest"}};
  if (!group.empty()) settings["group.id"] = group;
  const auto client = kafka::MakeClient({absl::GetFlag(FLAGS_brokers), settings}, {});
  if (!client.ok()) return false;
  const kafka::TopicHandle topic(rd_kafka_topic_new(client->get(), name.c_str(), nullptr));
  const kafka::QueueHandle queue(group.empty() ? rd_kafka_queue_new(client->get())
                                               : rd_kafka_queue_get_consumer(client->get()));
  const int partitions = group.empty() ? absl::GetFlag(FLAGS_partitions) : 0;
  for (int i = 0; i < partitions; ++i) rd_kafka_consume_start_queue(topic.get(), i, 0, queue.get());
  if (!group.empty()) {
    rd_kafka_subscribe(client->get(),
                       kafka::ToPartitionList({{{name, PartitionId(-1)}, Offset()}}).get());
  }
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
  if (!group.empty()) rd_kafka_consumer_close(client->get());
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
