#include "sink_scenarios.h"

#include <libpq-fe.h>

#include <memory>
#include <span>
#include <string>
#include <tuple>

#include "absl/flags/flag.h"
#include "weir/postgres.h"

ABSL_FLAG(std::string, output_topic, "", "Write to this topic.");
ABSL_FLAG(std::string, output_dir, "", "Write files here.");
ABSL_FLAG(std::string, extra_dir, "", "Write the same files here, as another output.");
ABSL_FLAG(std::string, totals_dir, "", "Write files of counts here, after a shuffle.");
ABSL_FLAG(std::string, postgres, "", "The server for --table.");
ABSL_FLAG(std::string, table, "", "Write to this table.");
ABSL_FLAG(std::string, gate, "", "Hold a task 'before' or 'after' the other sinks commit.");

namespace {

using Origin = std::pair<int32_t, int64_t>;

// A job's own sink, which stores nothing and holds up each commit.
class Gate final : public weir::Sink<Origin> {
 public:
  explicit Gate(std::function<void()> hold) : hold_(std::move(hold)) {}

  absl::StatusOr<std::string> Describe(const weir::OutputInfo& /*output*/) const override {
    return "nowhere";
  }
  absl::StatusOr<std::unique_ptr<weir::SinkWriter<Origin>>> Open(
      const weir::Lane& /*lane*/) const override {
    return std::make_unique<Writer>(hold_);
  }

 private:
  class Writer final : public weir::SinkWriter<Origin> {
   public:
    explicit Writer(std::function<void()> hold) : hold_(std::move(hold)) {}
    std::optional<weir::StoredBatch> stored_batch() const override { return std::nullopt; }
    absl::Status Begin(const weir::Batch& /*batch*/) override { return absl::OkStatus(); }
    absl::Status Write(const Origin& /*row*/) override { return absl::OkStatus(); }
    absl::Status Commit(const weir::Batch& /*batch*/) override {
      hold_();
      return absl::OkStatus();
    }

   private:
    const std::function<void()> hold_;
  };

  const std::function<void()> hold_;
};

using ShopCount = std::tuple<std::string, int64_t, int64_t>;

weir::Stream<ShopCount> ShopCounts(const weir::Stream<weir::Record>& records) {
  return records.WithEventTime(&weir::Record::timestamp_ms)
      .Map([](const weir::Record& record) { return std::pair(record.key(), int64_t{1}); })
      .ReduceByEventTime("shops", weir::Tumbling{absl::Seconds(1)}, std::plus<>())
      .Map([](const auto& row) {
        return ShopCount(row.first, row.second.start_ms, row.second.value);
      });
}

}  // namespace

void WriteOrigins(const weir::Stream<weir::Record>& records, const std::function<void()>& hold) {
  const auto origins = records.Map([](const weir::Record& record) {
    return Origin(record.partition().value(), record.offset().value());
  });
  if (absl::GetFlag(FLAGS_gate) == "before") origins.Write("gate", std::make_shared<Gate>(hold));
  if (const std::string topic = absl::GetFlag(FLAGS_output_topic); !topic.empty()) {
    origins
        .Map([](const Origin& origin) {
          return weir::KafkaMessage{.value = std::to_string(origin.second),
                                    .partition = weir::PartitionId(origin.first)};
        })
        .Write("topic", weir::KafkaSink({.topic = topic}));
  }
  if (const std::string folder = absl::GetFlag(FLAGS_output_dir); !folder.empty()) {
    origins.Write("files", weir::TextSink({.directory = folder, .roll_age = absl::Seconds(2)}));
  }
  if (const std::string folder = absl::GetFlag(FLAGS_extra_dir); !folder.empty()) {
    origins.Write("extra", weir::TextSink({.directory = folder}));
  }
  if (const std::string table = absl::GetFlag(FLAGS_table); !table.empty()) {
    origins.Write("table", weir::PostgresSink({.connection = absl::GetFlag(FLAGS_postgres),
                                               .table = table,
                                               .columns = {"partition", "offset"}}));
  }
  if (absl::GetFlag(FLAGS_gate) == "after") origins.Write("gate", std::make_shared<Gate>(hold));
  if (const std::string folder = absl::GetFlag(FLAGS_totals_dir); !folder.empty()) {
    origins.Map([](const Origin& origin) { return Origin(origin.first, origin.second % 1000); })
        .CountByValue()
        .Write("totals", weir::TextSink({.directory = folder}));
  }
}

void RouteByKey(const weir::Stream<weir::Record>& records) {
  const std::string topic = absl::GetFlag(FLAGS_output_topic);
  records
      .Map([](const weir::Record& record) {
        weir::KafkaRow row(record);
        if (record.has_key()) row.topic = record.key();
        return row;
      })
      .Write("routed", weir::KafkaSink({.topic = topic,
                                        .other_topics = {topic + "-listed"},
                                        .topic_pattern = topic + "-[0-9]+",
                                        .max_topics = 4}));
}

void UpsertRecords(const weir::Stream<weir::Record>& records) {
  records
      .Map([](const weir::Record& record) {
        return std::tuple(record.key(),
                          record.has_value() ? std::optional(record.value()) : std::nullopt);
      })
      .Write("table", weir::PostgresSink({.connection = absl::GetFlag(FLAGS_postgres),
                                          .table = absl::GetFlag(FLAGS_table),
                                          .columns = {"Key", "value"},
                                          .upsert_key = {"Key"}}));
}

void CountShops(const weir::Stream<weir::Record>& records) {
  ShopCounts(records).Write("table",
                            weir::PostgresSink({.connection = absl::GetFlag(FLAGS_postgres),
                                                .table = absl::GetFlag(FLAGS_table),
                                                .columns = {"shop", "start", "count"}}));
}

void TransactShops(weir::Job& job) {
  const std::string table = absl::GetFlag(FLAGS_table);
  const auto store = weir::PostgresOffsetStore::Create(
      {.connection = absl::GetFlag(FLAGS_postgres), .name = table, .table = table + "_offsets"});
  ShopCounts(job.Kafka({.offset_store = store}))
      .Repartition(1)
      .ForEachPartition(
          [=](const weir::PartitionContext& partition, std::span<const ShopCount> rows) {
            const auto insert = [&](PGconn* connection) {
              for (const auto& [shop, start, count] : rows) {
                const std::string sql =
                    "INSERT INTO " + table + " VALUES (" + std::to_string(count) + ")";
                PQclear(PQexec(connection, sql.c_str()));
              }
              return absl::OkStatus();
            };
            // Twice, as after a commit whose answer was lost.
            const absl::Status first = store->Transact(partition.batch, insert);
            return first.ok() ? store->Transact(partition.batch, insert) : first;
          });
}
