#ifndef WEIR_TESTS_SIM_MODEL_EXECUTOR_H_
#define WEIR_TESTS_SIM_MODEL_EXECUTOR_H_

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/messages.pb.h"
#include "tests/sim/model_bucket.h"
#include "tests/sim/model_state.h"
#include "tests/sim/world.h"
#include "weir/two_phase_sink.h"

namespace weir::sim {

// One session of an executor. Its tasks run on after the session ends, as a zombie's would.
class ModelExecutor {
 public:
  using Peers = std::map<std::string, std::unique_ptr<ModelExecutor>>;

  ModelExecutor(World& world, const Peers& peers,
                std::function<void(const proto::ToDriver&)> report, Disk& state_disk)
      : world_(world), peers_(peers), report_(std::move(report)), state_disk_(state_disk) {}

  void Receive(const proto::ToExecutor& message);
  void Kill() { dead_ = true; }
  void FreezeUntil(absl::Time time) { frozen_until_ = time; }
  // The peer can still fetch from this one.
  void CutLinkUntil(const ModelExecutor& peer, absl::Time time) { cut_until_[&peer] = time; }
  void CutOffFromKafkaUntil(absl::Time time) { without_kafka_until_ = time; }

 private:
  struct Writer {
    FencingToken token;
    int64_t opening = 0;
    std::optional<StoredBatch> stored{};
    bool failed = false;
  };
  struct TableLane {
    std::shared_ptr<StagingWriter<TableRow>> writer;
    BatchId last_batch;
  };
  struct Attempt;
  struct Run {
    std::map<int, int64_t> cursors{};
    int64_t blocks = 0;
    bool due = false;
    bool ended = false;
  };

  absl::Status BeforeDisk();
  absl::Status ReachKafka();
  void Later(std::function<void()> step);
  void Obey(const proto::ToExecutor& message);
  void CutBlock(const proto::ReceiverOrders::Run& order, Run& run);
  void Open(const std::shared_ptr<Attempt>& attempt);
  absl::Status DoChore(Attempt& attempt);
  void Mark(Attempt& attempt, NodeId sink, BatchId batch) const;
  absl::Status Read(Attempt& attempt);
  absl::Status Accumulate(Attempt& attempt);
  absl::Status AddToTable(const Attempt& attempt);
  void StageRows(const proto::SnapshotOrder::Lane& order);
  void Save(const proto::SnapshotOrder::Lane& order);
  std::vector<Row> RowsFor(const Attempt& attempt, NodeId node) const;
  void Shuffle(Attempt& attempt);
  void CommitNext(const std::shared_ptr<Attempt>& attempt);
  absl::Status Commit(Attempt& attempt, NodeId sink, Writer& writer);
  void Finish(Attempt& attempt, const absl::Status& status);

  World& world_;
  const Peers& peers_;
  const std::function<void(const proto::ToDriver&)> report_;
  Disk& state_disk_;
  const std::unique_ptr<Storage> block_log_ =
      OpenPlace(world_, world_.blocks, [this] { return BeforeDisk(); });
  const std::unique_ptr<Storage> state_files_ =
      OpenPlace(world_, state_disk_, [this] { return BeforeDisk(); });
  bool dead_ = false;
  absl::Time frozen_until_;
  absl::Time without_kafka_until_;
  std::map<const ModelExecutor*, absl::Time> cut_until_;
  proto::ToExecutor orders_;
  std::map<int64_t, Run> runs_;
  std::map<uint32_t, std::shared_ptr<ModelState>> states_;
  std::map<uint32_t, std::shared_ptr<TableLane>> table_lanes_;
  std::shared_ptr<const proto::BatchPlan> plan_;
  std::map<std::tuple<int64_t, NodeId, uint32_t>, std::vector<Row>> buckets_;
  std::map<std::pair<NodeId, uint32_t>, std::shared_ptr<Writer>> writers_;
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_MODEL_EXECUTOR_H_
