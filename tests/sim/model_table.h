#ifndef WEIR_TESTS_SIM_MODEL_TABLE_H_
#define WEIR_TESTS_SIM_MODEL_TABLE_H_

#include <memory>
#include <span>
#include <string>
#include <utility>

#include "tests/sim/world.h"
#include "weir/two_phase_sink.h"

namespace weir::sim {

// A two-phase output that does no more than its interface asks, and deletes all that it may. A
// commit can be slow, and can fail before or after it takes effect.
class ModelTable final : public TwoPhaseSink<TableRow> {
 public:
  explicit ModelTable(World& world) : world_(world) {}

  absl::StatusOr<std::string> Describe(const OutputInfo& /*output*/) const override {
    return "a model table";
  }

  absl::StatusOr<BatchId> CommittedBatch(const OutputInfo& /*output*/) const override {
    return world_.table.batch;
  }

  absl::StatusOr<std::unique_ptr<StagingWriter<TableRow>>> Open(const OutputInfo& /*output*/,
                                                                BatchId first) const override {
    return std::make_unique<Writer>(world_.table, first);
  }

  absl::Status Commit(const OutputInfo& /*output*/, BatchId batch,
                      std::span<const std::string> staged) const override {
    world_.SleepUntil(world_.now +
                      (world_.Fault(8) ? absl::Milliseconds(world_.Below(4000)) : world_.Delay()));
    if (world_.Fault(10)) return absl::UnavailableError("the table is away");
    Table& table = world_.table;
    if (batch == table.batch) ++world_.seen["a commit to the table repeated"];
    if (batch < table.batch) ++world_.seen["a commit to the table overtaken"];
    if (batch <= table.batch) return absl::OkStatus();
    for (const std::string& name : staged) {
      const auto file = table.staged.find(name);
      if (file == table.staged.end()) return absl::DataLossError("a staged file is missing");
      for (const auto& [partition, offset] : file->second.rows) {
        table.rows.push_back({partition, offset});
      }
    }
    table.batch = batch;
    std::erase_if(table.staged, [batch](const auto& it) { return it.second.first <= batch; });
    world_.SleepUntil(world_.now + world_.Delay());
    return world_.Fault(10) ? absl::UnavailableError("the outcome is unknown") : absl::OkStatus();
  }

 private:
  class Writer final : public StagingWriter<TableRow> {
   public:
    Writer(Table& table, BatchId first) : table_(table), file_{first, {}} {}

    absl::Status Write(std::span<const TableRow> rows) override {
      file_.rows.insert(file_.rows.end(), rows.begin(), rows.end());
      return absl::OkStatus();
    }

    absl::StatusOr<std::string> Stage() override {
      return table_.staged.emplace(std::to_string(++table_.files_named), file_).first->first;
    }

   private:
    Table& table_;
    Table::File file_;
  };

  World& world_;
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_TABLE_H_
