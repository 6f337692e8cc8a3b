#include "sink_scenarios.h"

#include <memory>
#include <string>
#include <tuple>

#include "absl/flags/flag.h"
#include "weir/postgres.h"

ABSL_FLAG(std::string, output_topic, "", "Write to this topic.");
ABSL_FLAG(std::string, output_dir, "", "Write files here.");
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
