// What the simulated processes share: time, chance, Kafka, the checkpoint and the sinks.

#ifndef WEIR_TESTS_SIM_WORLD_H_
#define WEIR_TESTS_SIM_WORLD_H_

#include <compare>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <random>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <set>
#include "absl/time/time.h"
#include "common/job_definition.h"
#include "common/topology.h"
#include "proto/messages.pb.h"
#include "tests/sim/fibers.h"
#include "tests/sim/model_disk.h"

namespace weir::sim {

struct Row {
  int partition = 0;
  int64_t offset = 0;
  friend auto operator<=>(const Row&, const Row&) = default;
};

// What the job keeps between batches.
enum class StateKind : uint8_t { kNone, kRunningTotal, kBatchWindow, kEventTimeWindow };

inline constexpr int64_t kWindowMs = 400;
inline constexpr int64_t kMaxDelayMs = 100;

struct ModelRecord {
  int64_t event_time_ms = 0;
  bool straggler = false;  // It reached Kafka more than kMaxDelayMs after that time.
};

// Like a Kafka lane, the weakest of the sinks: whoever opened it last may write, even a zombie.
struct ModelLane {
  int64_t opening = 0;
  StoredBatch batch;
  std::optional<FencingToken> signer;
  std::vector<Row> rows;
};

// Which rows go to a two-phase output.
enum class TableKind : uint8_t { kNone, kOfInput, kOfState };

using TableRow = std::pair<int, int64_t>;  // A Row, as a stream can carry it.

struct Table {
  struct File {
    BatchId first;
    std::vector<TableRow> rows;
  };

  std::map<std::string, File> staged;
  int64_t files_named = 0;
  BatchId batch;  // Of the last commit.
  std::vector<Row> rows;
};

// A checkpoint folder, as it was at some moment.
struct CheckpointCopy {
  Disk log;
  Disk state;
  BatchId last_planned;
};

inline void Require(bool holds, const char* invariant) {
  if (!holds) throw std::logic_error(invariant);
}

struct World {
  explicit World(uint64_t seed) : random(seed) {}

  int64_t Below(int64_t limit) {
    return static_cast<int64_t>(random() % static_cast<uint64_t>(limit));
  }

  // Never true once the faults have stopped.
  bool Fault(int64_t one_in) { return stormy && Below(one_in) == 0; }

  // Mostly short, and now and then longer than any timeout.
  absl::Duration Delay() {
    return Fault(300) ? absl::Milliseconds(Below(3000)) : absl::Microseconds(Below(5000));
  }

  void At(absl::Time time, std::function<void()> event) {
    events.emplace(std::max(time, now), std::move(event));
  }

  // Only a fiber can wait. For any other caller, no time passes.
  void SleepUntil(absl::Time time) {
    if (!fibers.inside()) return;
    fibers.Pause([this, time](std::function<void()> go_on) { At(time, std::move(go_on)); });
  }

  void RunUntil(absl::Time end) {
    while (!events.empty() && events.begin()->first <= end) {
      const auto event = events.extract(events.begin());
      now = event.key();
      event.mapped()();
    }
    now = end;
  }

  // It ends every driver. Executors are on other machines, and run on.
  void CutPower() {
    ++seen["a power cut"];
    ++power_cuts;
    if (in_bucket) return;
    for (Disk* disk : {&log, &blocks, &state}) disk->CutPower(random);
    for (const auto& [name, file] : log.files) file->locked = false;
  }

  int64_t EndOf(size_t partition) const { return std::ssize(partitions[partition]); }
  const ModelRecord& RecordAt(Row row) const {
    return partitions[static_cast<size_t>(row.partition)][static_cast<size_t>(row.offset)];
  }

  std::mt19937_64 random;
  absl::Time now = absl::FromUnixSeconds(1'800'000'000);
  std::multimap<absl::Time, std::function<void()>> events;
  Fibers fibers;
  bool stormy = true;

  JobDefinition job;
  std::optional<Topology> topology;
  StateKind state_kind = StateKind::kNone;
  TableKind table_kind = TableKind::kNone;
  bool in_bucket = false;  // Whether the checkpoint is.
  int receivers = 0;
  bool folds_lanes = false;
  bool splits = false;  // Whether a partition's range may be split among tasks.

  std::vector<std::vector<ModelRecord>> partitions;
  std::set<Row> late;  // Those that tasks have found to be so.
  Disk log;
  Disk blocks;  // Each file is a BlockReport.
  Disk state;
  Disk log_parts;
  absl::Time last_log_part;  // When it was put.
  absl::Time bucket_away_until;
  absl::Time kafka_away_until;
  int64_t power_cuts = 0;
  std::map<std::pair<NodeId, uint32_t>, ModelLane> lanes;
  Table table;
  // How often each rare path was taken, to show that the seeds reach them.
  std::map<std::string, int64_t> seen;
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_WORLD_H_
