#include "tests/sim/model_executor.h"

#include <algorithm>
#include "common/blocks.h"
#include "common/launch.h"
#include "common/plan.h"
#include "executor/blocks/block_store.h"
#include "executor/lane_checks.h"
#include "tests/sim/model_table.h"

namespace weir::sim {

struct ModelExecutor::Attempt {
  std::shared_ptr<const proto::BatchPlan> plan;
  proto::Task spec;
  const Stage* stage = nullptr;
  std::map<NodeId, std::shared_ptr<Writer>> writers{};  // Those still to commit.
  std::shared_ptr<ModelState> state{};
  std::shared_ptr<TableLane> table_lane{};
  std::vector<Row> rows{};
  proto::TaskResult result{};
};

// Between any two steps of a write, the disk may fill up or lose power.
absl::Status ModelExecutor::BeforeDisk() {
  if (!world_.Fault(600)) return absl::OkStatus();
  if (world_.Below(2) == 0) {
    ++world_.seen["a power cut while an executor wrote"];
    world_.CutPower();
  }
  return absl::ResourceExhaustedError("the disk is full");
}

absl::Status ModelExecutor::ReachKafka() {
  if (world_.now >= std::max(world_.kafka_away_until, without_kafka_until_))
    return absl::OkStatus();
  ++world_.seen[world_.now < without_kafka_until_ ? "a task cut off from Kafka"
                                                  : "a task with all brokers down"];
  return absl::UnavailableError("Kafka is away");
}

void ModelExecutor::Later(std::function<void()> step) {
  world_.At(std::max(world_.now, frozen_until_) + world_.Delay(), [this, step = std::move(step)] {
    if (dead_) return;
    if (world_.now < frozen_until_) return Later(step);
    step();
  });
}

void ModelExecutor::Receive(const proto::ToExecutor& message) {
  if (message.has_orders()) return Obey(message);
  if (message.has_snapshot()) {
    for (const proto::SnapshotOrder::Lane& order : message.snapshot().lanes()) {
      if (world_.topology->stages()[order.stage()].state == "table") {
        StageRows(order);
      } else {
        Save(order);
      }
    }
    return;
  }
  if (message.has_release()) {
    const auto has_moved = [&](const auto& it) {
      return std::ranges::count(message.release().state_lanes(), it.first) == 0;
    };
    std::erase_if(states_, has_moved);
    std::erase_if(table_lanes_, has_moved);
    plan_ = nullptr;
    buckets_.clear();
    proto::ToDriver answer;
    answer.set_released(true);
    // An opening that hangs leaves it unanswered.
    if (message.release().confirm() && !world_.Fault(20)) report_(answer);
    return;
  }
  const proto::Launch& launch = message.launch();
  if (launch.has_plan()) plan_ = std::make_shared<proto::BatchPlan>(launch.plan());
  Require(plan_ != nullptr, "a task comes after its plan");
  for (const proto::Task& spec : launch.tasks()) {
    const auto attempt =
        std::make_shared<Attempt>(Attempt{plan_, spec, &world_.topology->stages()[spec.stage()]});
    for (const auto& [sink, first_lane] : attempt->stage->first_lanes) {
      if (spec.outputs_off()) continue;
      std::shared_ptr<Writer>& writer = writers_[{sink, spec.index()}];
      const FencingToken token{Epoch(message.epoch()), spec.lane_sequence()};
      if (writer == nullptr || writer->token != token)
        writer = std::make_shared<Writer>(Writer{token});
      Require(!writer->failed, "a writer that failed is not used again");
      attempt->writers[sink] = writer;
    }
    if (attempt->stage->state == "table") {
      if (spec.has_load()) table_lanes_[spec.index()] = std::make_shared<TableLane>();
      Require(table_lanes_.contains(spec.index()), "a task runs where its table's writer is");
      attempt->table_lane = table_lanes_[spec.index()];
    } else if (attempt->stage->state && spec.chore() == proto::Task::NONE) {
      if (spec.has_load()) states_[spec.index()] = std::make_shared<ModelState>();
      Require(states_.contains(spec.index()), "a task runs where its state is");
      attempt->state = states_[spec.index()];
    }
    if (spec.outputs_off()) ++world_.seen["shuffle data made again"];
    Later([this, attempt] { Open(attempt); });
  }
}

void ModelExecutor::Obey(const proto::ToExecutor& message) {
  orders_ = message;
  for (const proto::ReceiverOrders::Run& order : message.orders().runs()) {
    Run& run = runs_[order.number()];
    if (std::exchange(run.due, true) && !order.finish()) continue;
    Later([this, order, &run] { CutBlock(order, run); });
  }
}

// Each block reads a random set of partitions, as if the group were always rebalancing.
void ModelExecutor::CutBlock(const proto::ReceiverOrders::Run& order, Run& run) {
  run.due = false;
  if (run.ended) return;
  proto::ToDriver message;
  proto::BlockReport& report = *message.mutable_block();
  report.mutable_block()->set_epoch(orders_.epoch());
  report.mutable_block()->set_run(order.number());
  report.mutable_block()->set_sequence(run.blocks + 1);
  for (const proto::ReceiverOrders::Partition& partition : orders_.orders().partitions()) {
    const int number = partition.source().partition();
    const int64_t from = std::max(run.cursors[number], partition.next());
    const int64_t until =
        std::min(from + world_.Below(20), world_.EndOf(static_cast<size_t>(number)));
    if (until <= from || world_.Below(3) == 0) continue;
    proto::Slice& slice = *report.add_slices();
    *slice.mutable_source() = partition.source();
    *slice.mutable_block() = report.block();
    slice.set_from(from);
    slice.set_until(run.cursors[number] = until);
  }
  bool write_fails = world_.Fault(200);
  // No real receiver goes on past a block that it did not report, but the driver must not rely on
  // it.
  if (!report.slices().empty() && !write_fails && !world_.Fault(100)) {
    ++run.blocks;
    write_fails = !executor::BlockStore({}, block_log_.get())
                       .WriteToLog(report.block(), report.SerializeAsString())
                       .ok();
    if (!write_fails) report_(message);
    if (!write_fails && world_.Fault(20)) report_(message);
  }
  if (!order.finish() && !write_fails) {
    // If the block that it left out was its last, only a rebalance brings it back for it.
    if (!world_.stormy && world_.Below(50) == 0) run.cursors.clear();
    return;
  }
  run.ended = true;
  message.mutable_ended()->set_run(order.number());
  if (write_fails) {
    ++world_.seen["a failed write to the block log"];
    message.mutable_ended()->set_code(static_cast<int>(Code::kResourceExhausted));
    message.mutable_ended()->set_error("the block log is full");
  }
  report_(message);
}

void ModelExecutor::Open(const std::shared_ptr<Attempt>& attempt) {
  for (const auto& [sink, writer] : attempt->writers) {
    if (writer->opening != 0) continue;
    if (const absl::Status status = ReachKafka(); !status.ok()) return Finish(*attempt, status);
    ModelLane& lane = world_.lanes[{sink, attempt->spec.index()}];
    writer->opening = ++lane.opening;
    if (world_.Fault(100)) {
      ++world_.seen["a request to open a lane repeated"];
      world_.At(world_.now + absl::Milliseconds(world_.Below(3000)), [&lane] { ++lane.opening; });
    }
    writer->stored = lane.batch;
    OutputInfo output;
    output.resumable = true;
    output.name = world_.topology->node(sink).name;
    const absl::Status checked = executor::CheckLane(
        {output, 0, writer->token}, {lane.batch, lane.signer}, attempt->spec.history());
    if (!checked.ok()) return Finish(*attempt, checked);
  }
  if (attempt->spec.chore() != proto::Task::NONE) {
    return Later([this, attempt] { Finish(*attempt, DoChore(*attempt)); });
  }
  Later([this, attempt] {
    if (const absl::Status status = Read(*attempt); !status.ok()) return Finish(*attempt, status);
    if (const absl::Status status = Accumulate(*attempt); !status.ok())
      return Finish(*attempt, status);
    Shuffle(*attempt);
    CommitNext(attempt);
  });
}

absl::Status ModelExecutor::DoChore(Attempt& attempt) {
  for (const auto& [sink, writer] : attempt.writers) {
    Mark(attempt, sink, writer->stored->id);
    if (attempt.spec.chore() != proto::Task::SIGN_LANES) continue;
    ModelLane& lane = world_.lanes[{sink, attempt.spec.index()}];
    if (lane.opening != writer->opening) return absl::UnavailableError("fenced");
    lane.signer = writer->token;
  }
  return absl::OkStatus();
}

void ModelExecutor::Mark(Attempt& attempt, NodeId sink, BatchId batch) const {
  proto::Marker& marker = *attempt.result.add_markers();
  marker.set_output(world_.topology->node(sink).name);
  marker.set_lane(static_cast<int>(attempt.stage->first_lanes.at(sink) + attempt.spec.index()));
  marker.set_batch(batch.value());
}

absl::Status ModelExecutor::Read(Attempt& attempt) {
  if (world_.Fault(200)) return absl::UnavailableError("Kafka is away");
  if (!attempt.spec.slices().empty()) WEIR_RETURN_IF_ERROR(ReachKafka());
  for (const proto::Slice& slice : attempt.spec.slices()) {
    proto::SliceResult& result = *attempt.result.add_slices();
    result.set_records(slice.until() - slice.from());
    for (int64_t offset = slice.from(); offset < slice.until(); ++offset) {
      const Row& row = attempt.rows.emplace_back(Row{slice.source().partition(), offset});
      if (!attempt.stage->event_time) continue;
      const int64_t time = world_.RecordAt(row).event_time_ms;
      result.set_event_time_ms(std::max(result.event_time_ms(), time));
      if (time >= attempt.plan->last_watermark_ms()) continue;
      Require(world_.RecordAt(row).straggler, "a row within max_delay is never late");
      if (world_.late.insert(row).second) ++world_.seen["a late row"];
    }
  }
  for (const BucketLocation& bucket : UnpackBuckets(attempt.spec, attempt.stage->shuffle)) {
    const ModelExecutor& peer = *peers_.at(std::string(bucket.address));
    const auto found =
        peer.buckets_.find({bucket.id.attempt(), bucket.id.shuffle(), bucket.id.partition()});
    const bool is_cut = cut_until_.contains(&peer) && world_.now < cut_until_[&peer];
    if (is_cut) ++world_.seen["a fetch over a link that is cut"];
    if (is_cut || peer.dead_ || world_.now < peer.frozen_until_ || found == peer.buckets_.end()) {
      attempt.result.set_unreachable(std::string(bucket.address));
      return absl::UnavailableError("a peer is away");
    }
    attempt.rows.insert(attempt.rows.end(), found->second.begin(), found->second.end());
  }
  return absl::OkStatus();
}

absl::Status ModelExecutor::Accumulate(Attempt& attempt) {
  if (attempt.table_lane != nullptr) return AddToTable(attempt);
  if (attempt.state == nullptr) return absl::OkStatus();
  for (const proto::StateFile& file : attempt.spec.load().files()) {
    const auto bytes = ModelFolder(state_disk_).Get(file.name(), 0, file.size());
    if (!bytes.ok()) return absl::DataLossError("a state file is missing");
    Require(bytes->size() == file.size(), "a state file that was logged is whole");
    attempt.state->Load(*bytes);
  }
  if (attempt.spec.load().files_size() > 1) ++world_.seen["state loaded with its changes"];
  if (attempt.spec.outputs_off()) ++world_.seen["a batch replayed into state"];
  attempt.rows = attempt.state->Apply(world_, *attempt.plan, attempt.rows);
  attempt.state->Check(world_, *attempt.plan, attempt.spec.index());
  return absl::OkStatus();
}

absl::Status ModelExecutor::AddToTable(const Attempt& attempt) {
  TableLane& lane = *attempt.table_lane;
  const BatchId batch(attempt.plan->batch());
  if (attempt.rows.empty() || std::exchange(lane.last_batch, batch) == batch)
    return absl::OkStatus();
  if (lane.writer == nullptr) lane.writer = *ModelTable(world_).Open({}, batch);
  std::vector<TableRow> rows;
  rows.reserve(attempt.rows.size());
  for (const Row& row : attempt.rows) rows.emplace_back(row.partition, row.offset);
  WEIR_RETURN_IF_ERROR(lane.writer->Write(rows));
  return world_.Fault(100) ? absl::UnavailableError("it failed after its write") : absl::OkStatus();
}

void ModelExecutor::StageRows(const proto::SnapshotOrder::Lane& order) {
  Require(table_lanes_.contains(order.index()), "rows are staged from where they are");
  Later([this, name = order.file(), writer = std::move(table_lanes_[order.index()]->writer)] {
    proto::ToDriver message;
    message.mutable_snapshot()->set_file(name);
    if (writer != nullptr) message.mutable_snapshot()->set_staged(*writer->Stage());
    report_(message);
    if (world_.Fault(20)) report_(message);
  });
}

void ModelExecutor::Save(const proto::SnapshotOrder::Lane& order) {
  Require(states_.contains(order.index()), "state is saved from where it is");
  Later([this, name = order.file(), bytes = states_[order.index()]->Capture(order.whole())] {
    world_.fibers.Start([this, name, bytes] {
      proto::ToDriver message;
      message.mutable_snapshot()->set_file(name);
      message.mutable_snapshot()->set_size(bytes.size());
      if (!bytes.empty())
        message.mutable_snapshot()->set_error(ToText(PutIfAbsent(*state_files_, name, bytes)));
      report_(message);
      if (world_.Fault(20)) report_(message);
    });
  });
}

// Late rows go to the output for them, and not to the windows. All other nodes get every row.
std::vector<Row> ModelExecutor::RowsFor(const Attempt& attempt, NodeId node) const {
  const bool only_late = world_.topology->node(node).name == "late";
  const bool only_timely = std::ranges::any_of(world_.topology->stages(), [node](const Stage& it) {
    return it.state == "state" && it.shuffle == node;
  });
  std::vector<Row> rows = attempt.rows;
  if (only_late || only_timely) {
    std::erase_if(rows, [&](const Row& row) { return world_.late.contains(row) != only_late; });
  }
  return rows;
}

void ModelExecutor::Shuffle(Attempt& attempt) {
  for (const NodeId node : attempt.stage->nodes) {
    if (!world_.topology->node(node).is<ShuffleWriteNode>()) continue;
    proto::TaskResult::Shuffle& written = *attempt.result.add_shuffles();
    written.set_shuffle(node);
    const uint32_t partitions = world_.topology->Partitions(node);
    const std::vector<Row> rows = RowsFor(attempt, node);
    for (uint32_t partition = 0; partition < partitions; ++partition) {
      std::vector<Row>& bucket = buckets_[{attempt.spec.attempt(), node, partition}];
      for (const Row& row : rows) {
        if (row.offset % partitions == partition) bucket.push_back(row);
      }
      written.add_bucket_sizes(bucket.size());
    }
  }
}

// Each output commits on its own, so a crash can fall between two.
void ModelExecutor::CommitNext(const std::shared_ptr<Attempt>& attempt) {
  if (attempt->writers.empty() || attempt->rows.empty()) return Finish(*attempt, absl::OkStatus());
  Later([this, attempt] {
    const auto& [sink, writer] = *attempt->writers.begin();
    const absl::Status status = Commit(*attempt, sink, *writer);
    if (!status.ok()) return Finish(*attempt, status);
    attempt->writers.erase(attempt->writers.begin());
    CommitNext(attempt);
  });
}

absl::Status ModelExecutor::Commit(Attempt& attempt, NodeId sink, Writer& writer) {
  const Batch batch = BatchOf(*attempt.plan);
  Mark(attempt, sink, batch.id);
  WEIR_ASSIGN_OR_RETURN(const bool needed, executor::LaneNeeds(batch, writer.stored));
  if (!needed) {
    ++world_.seen["a batch skipped by a lane that held it"];
    return absl::OkStatus();
  }
  ModelLane& lane = world_.lanes[{sink, attempt.spec.index()}];
  if (lane.opening != writer.opening) {
    ++world_.seen["a writer fenced"];
    return absl::UnavailableError("fenced");
  }
  auto commit = [&lane, stored = StoredBatch{batch.id, batch.time}, rows = RowsFor(attempt, sink)] {
    Require(lane.batch.id < stored.id, "a lane takes each batch once, in order");
    lane.batch = stored;
    lane.rows.insert(lane.rows.end(), rows.begin(), rows.end());
  };
  if (!ReachKafka().ok() || world_.Fault(100)) {
    world_.At(world_.now + absl::Milliseconds(world_.Below(int64_t{1} << world_.Below(12))),
              [&world = world_, &lane, opening = writer.opening, commit = std::move(commit)] {
                if (lane.opening != opening) return;
                ++world.seen["a commit that arrived after its task had failed"];
                commit();
              });
    return absl::UnavailableError("no answer in time");
  }
  commit();
  return world_.Fault(100) ? absl::UnavailableError("the outcome is unknown") : absl::OkStatus();
}

void ModelExecutor::Finish(Attempt& attempt, const absl::Status& status) {
  for (const auto& [sink, writer] : attempt.writers) writer->failed |= !status.ok();
  attempt.result.set_attempt(attempt.spec.attempt());
  attempt.result.set_busy_us(world_.Below(8000));
  attempt.result.set_code(status.raw_code());
  attempt.result.set_error(ToText(status));
  proto::ToDriver message;
  *message.add_results() = attempt.result;
  report_(message);
  if (world_.Fault(20)) Later([this, message] { report_(message); });
}

}  // namespace weir::sim
