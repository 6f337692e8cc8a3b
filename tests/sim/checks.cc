#include "tests/sim/checks.h"

#include <algorithm>
#include <utility>
#include <vector>
#include "common/blocks.h"
#include "common/plan.h"
#include "driver/checkpoint/log_parts.h"
#include "driver/checkpoint/log_stores.h"

namespace weir::sim {

void Checks::OnResumed(BatchId committed) const {
  Require(published_.empty() || committed >= *published_.rbegin(),
          "a commit that was acted on is kept");
}

void Checks::OnLaunched(const proto::BatchPlan& plan, bool by_latest_driver) {
  const std::string bytes = plan.SerializeAsString();
  Require(plans_.try_emplace(plan.batch(), bytes).first->second == bytes,
          "a batch that has begun keeps its plan");
  if (plan.folded_lanes() > 0) ++world_.seen["a batch folded into fewer lanes"];
  if (by_latest_driver) CheckBlocks(plan);
}

// A chore has no entry of its own to take a held commit along, and may publish that batch's files.
void Checks::OnChore(const proto::BatchPlan& plan) {
  const BatchId committed(plan.batch() - 1);
  if (!world_.in_bucket || committed <= durable_) return;
  ModelFolder root(world_.log);
  ModelFolder parts(world_.log_parts);
  const auto stored = driver::BucketLog(root, parts)->Read();
  Require(stored.ok() && stored->has_value(), "the log can be read at any moment");
  durable_ = (*stored)->committed_batch();
  Require(committed <= durable_, "a launch waits until the last commit is durable");
}

// A driver that froze between a commit and telling its listeners tells them late.
void Checks::OnPublished(BatchId batch, bool by_latest_driver) {
  Require(published_.insert(batch).second && (!by_latest_driver || batch == *published_.rbegin()),
          "batches commit in order, under one driver each");
}

void Checks::CheckBlocks(const proto::BatchPlan& plan) {
  for (const proto::Slice& slice : plan.slices()) {
    Require(slice.has_block() == (world_.receivers > 0), "receivers alone make blocks");
    if (!slice.has_block()) continue;
    const std::string name = BlockName(slice.block());
    Require(world_.blocks.files.contains(name), "a block stays in the log while it may be read");
    Require(batch_of_block_.try_emplace(name, plan.batch()).first->second == plan.batch(),
            "a block goes to one batch");
    const auto covers = [&](const proto::Slice& stored) {
      if (IdOf(stored.source()) != IdOf(slice.source())) return false;
      if (stored.from() < slice.from()) ++world_.seen["an overlapping block trimmed"];
      return stored.from() <= slice.from() && slice.until() <= stored.until();
    };
    proto::BlockReport block;
    Require(block.ParseFromString(world_.blocks.files[name]->bytes), "a block is whole");
    Require(std::ranges::any_of(block.slices(), covers), "a slice is in its block");
  }
}

void Checks::AtEnd() const {
  CheckPlans();
  Require(world_.blocks.files.size() < 10, "the block log is trimmed");
  Require(world_.state.files.size() <= 64 * world_.topology->lanes(), "state files are trimmed");
  if (world_.in_bucket) CheckObjects();
  CheckOutputs();
}

// Each epoch leaves a seal. The rest of the room is for late writes.
void Checks::CheckObjects() const {
  ModelFolder root(world_.log);
  const int64_t epochs = driver::LatestEpoch(root, *root.List())->value();
  Require(std::ssize(world_.log_parts.files) <= epochs + 2 * driver::kPartsOfHead,
          "old parts of the log are deleted");
  Require(world_.log.files.size() < 16, "old leases and beats are deleted");
}

void Checks::CheckPlans() const {
  std::vector<int64_t> next(world_.partitions.size());
  proto::BatchPlan last;
  for (const auto& [batch, bytes] : plans_) {
    proto::BatchPlan plan;
    plan.ParseFromString(bytes);
    for (const proto::Slice& slice : plan.slices()) {
      int64_t& position = next[static_cast<size_t>(slice.source().partition())];
      Require(std::exchange(position, slice.until()) == slice.from(), "ranges tile the log");
    }
    // An empty batch of a job with no state and no lanes to visit launches nothing.
    if (batch > 1 && batch == last.batch() + 1) {
      Require(plan.since_ms() == ClockAfter(last), "batches tile the windows' clock");
      Require(plan.last_watermark_ms() == last.watermark_ms(),
              "a closed window takes no more rows");
    }
    Require(plan.watermark_ms() >= last.watermark_ms(), "the watermark never goes back");
    last = std::move(plan);
  }
  for (size_t partition = 0; partition < next.size(); ++partition) {
    Require(next[partition] == world_.EndOf(partition), "ranges cover the log");
  }
}

void Checks::CheckOutputs() const {
  std::vector<Row> input;
  for (size_t partition = 0; partition < world_.partitions.size(); ++partition) {
    for (int64_t offset = 0; offset < world_.EndOf(partition); ++offset) {
      input.push_back({static_cast<int>(partition), offset});
    }
  }
  std::map<std::string, std::vector<Row>> outputs;
  for (const Stage& stage : world_.topology->stages()) {
    for (const auto& [sink, first_lane] : stage.first_lanes) {
      // These two share the records between them.
      const std::string& name = world_.topology->node(sink).name;
      std::vector<Row>& rows = outputs[name == "late" ? "stateful" : name];
      std::map<int, int64_t> last;
      for (uint32_t lane = 0; lane < stage.width; ++lane) {
        if (world_.folds_lanes) last.clear();
        for (const Row& row : world_.lanes[{sink, lane}].rows) {
          const bool in_order = std::exchange(last[row.partition], row.offset) <= row.offset;
          Require(in_order || world_.splits || !stage.input, "a partition keeps its order");
          rows.push_back(row);
        }
      }
    }
  }
  if (world_.table_kind != TableKind::kNone) {
    std::vector<Row> rows = world_.table.rows;
    if (world_.table_kind == TableKind::kOfState)
      rows.insert(rows.end(), world_.late.begin(), world_.late.end());
    std::ranges::sort(rows);
    Require(rows == input, "the table has each record once");
  }
  for (auto& [name, rows] : outputs) {
    std::ranges::sort(rows);
    Require(rows == input, "each output has each record once");
  }
}

}  // namespace weir::sim
