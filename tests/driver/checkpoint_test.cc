#include "driver/checkpoint/checkpoint.h"

#include "driver/checkpoint/adopt.h"
#include "driver/checkpoint/log_format.h"
#include "driver/checkpoint/log_stores.h"
#include "tests/sim/model_disk.h"
#include "tests/support.h"
#include "weir/weir.h"

namespace weir::driver {
namespace {

const SourceId kSource{"kafka", {"t", PartitionId(0)}};

proto::LogEntry Plan(int64_t batch) {
  proto::LogEntry entry;
  entry.mutable_plan()->set_batch(batch);
  proto::Slice& slice = *entry.mutable_plan()->add_slices();
  *slice.mutable_source() = SourceOf(kSource);
  slice.set_from(batch - 1);
  slice.set_until(batch);
  return entry;
}

proto::LogEntry Commit(int64_t batch) {
  proto::LogEntry entry;
  entry.set_commit(batch);
  return entry;
}

proto::LogHead Fresh() { return NewJob("job"); }

std::string OneBatch() {
  return EncodeLog(Fresh()) + EncodeEntry(Plan(1)) + EncodeEntry(Commit(1));
}

TEST(LogFormat, DropsATornTail) {
  const std::string last = EncodeEntry(Plan(2));
  for (size_t kept = 0; kept < last.size(); ++kept) {
    const std::string part = last.substr(0, kept);
    for (const std::string& tail :
         {part, part + std::string(last.size() - kept, '\0'), std::string(kept, '?')}) {
      const absl::StatusOr<JobProgress> state = DecodeLog(OneBatch() + tail);
      ASSERT_THAT(state, IsOk()) << kept;
      EXPECT_EQ(state->committed_batch(), BatchId(1));
      EXPECT_EQ(state->unfinished(), nullptr);
    }
  }
}

TEST(LogFormat, RefusesEveryFlippedBitEvenInTheLastEntry) {
  const std::string log = OneBatch() + EncodeEntry(Plan(2));
  for (size_t bit = 0; bit < log.size() * 8; ++bit) {
    std::string damaged = log;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    EXPECT_THAT(DecodeLog(damaged), testing::Not(IsOk())) << "byte " << bit / 8;
  }
}

TEST(LogFormat, RefusesAShortSnapshotAMissingEntryAndANewerVersion) {
  std::string log = EncodeLog(Fresh());
  for (size_t size = 0; size < log.size(); ++size) {
    EXPECT_TRUE(absl::IsDataLoss(DecodeLog(log.substr(0, size)).status()));
  }
  EXPECT_THAT(DecodeLog(log + EncodeEntry(Plan(2))), FailsSaying("out of order"));
  EXPECT_THAT(DecodeLog(log + std::string(700, '?')), FailsSaying("damaged"));
  log[11] = 3;
  EXPECT_THAT(DecodeLog(log), FailsSaying("format 3, which is newer"));
}

TEST(LogFormat, RefusesNumbersThatWouldOverflow) {
  proto::LogHead head = Fresh();
  head.set_committed_batch(INT64_MAX);
  EXPECT_THAT(DecodeLog(EncodeLog(head) + EncodeEntry(Plan(1))), FailsSaying("damaged"));
  proto::LogEntry plan = Plan(1);
  plan.mutable_plan()->set_since_ms(INT64_MAX);
  EXPECT_THAT(DecodeLog(EncodeLog(Fresh()) + EncodeEntry(plan)), FailsSaying("damaged"));
}

TEST(Checkpoint, OpensTheStoredSampleOfFormatOne) {
  const auto stored = ReadLogFile(*PosixFolder(WEIR_TEST_DIR "/samples/checkpoint-1"));
  ASSERT_THAT(stored, IsOk());
  const JobProgress& state = stored->value();
  EXPECT_EQ(state.job_id().size(), 32);
  EXPECT_EQ(state.committed_batch(), BatchId(2));
  EXPECT_EQ(
      OffsetsOf(state.positions(), "kafka"),
      (Offsets{{{"sample", PartitionId(0)}, Offset(2)}, {{"sample", PartitionId(1)}, Offset(2)}}));
  EXPECT_EQ(state.positions().begin()->second.source().topic_id().size(), 16);
  EXPECT_EQ(BatchOf(*state.unfinished()).ranges.at(1),
            (OffsetRange{{"sample", PartitionId(1)}, Offset(2), Offset(3)}));
  Graph graph;
  Job(&graph).Kafka().Write("files", KafkaSink({}));
  EXPECT_THAT(Adopt(state, *Topology::Create(graph, 8)), IsOk());
  EXPECT_THAT(Adopt(state, *Topology::Create(graph, 4)), FailsSaying("half-written"));
}

class CheckpointTest : public testing::Test {
 protected:
  Checkpoint Claim() {
    Checkpoint checkpoint = *Checkpoint::Claim(directory_, *LatestEpoch(directory_), Fresh());
    EXPECT_THAT(checkpoint.Rewrite(checkpoint.inherited().ToLogHead()), IsOk());
    return checkpoint;
  }

  sim::Disk disk_;
  sim::ModelFolder directory_{disk_};
};

// A restart reads one file, so its size also bounds the time to restart.
TEST_F(CheckpointTest, StaysSmallOverAMillionBatches) {
  Checkpoint checkpoint = Claim();
  JobProgress state = checkpoint.inherited();
  for (int64_t batch = 1; batch <= 1'000'000; ++batch) {
    for (const proto::LogEntry& entry : {Plan(batch), Commit(batch)}) {
      ASSERT_TRUE(checkpoint.Append(state, entry).ok() && state.Apply(entry).ok());
    }
    ASSERT_EQ(disk_.files.size(), 2);
    ASSERT_LT(disk_.files.rbegin()->second->bytes.size(), 257 << 10);
  }
  disk_.files = disk_.synced_files;
  EXPECT_EQ(Claim().inherited().positions().at(kSource).offset(), 1'000'000);
}

TEST_F(CheckpointTest, AReplacedWriterCannotGoOn) {
  Checkpoint first = Claim();
  const Checkpoint second = Claim();
  EXPECT_THAT(first.Append(first.inherited(), Plan(1)), FailsSaying("taken over"));
  EXPECT_THAT(first.Rewrite(Fresh()), FailsSaying("taken over"));
  EXPECT_TRUE(absl::IsAborted(Checkpoint::Claim(directory_, first.epoch(), Fresh()).status()));
}

TEST_F(CheckpointTest, AMissingLogIsNotAFreshStart) {
  Claim();
  disk_.files.erase("log-0000000001");
  EXPECT_THAT(ReadCheckpoint(directory_), FailsSaying("log file is missing"));
}

TEST(Adopt, RefusesOnlyWhatCouldLoseOrRepeatRows) {
  JobProgress state(Fresh());
  const auto deploy = [&state](const std::string& input, int partitions,
                               const char* output = "out") -> absl::Status {
    Graph graph;
    Job(&graph)
        .Kafka({.name = input, .topics = {"t"}})
        .Repartition(partitions)
        .Write(output, KafkaSink({}));
    WEIR_ASSIGN_OR_RETURN(const proto::LogHead next, Adopt(state, *Topology::Create(graph, 8)));
    state = JobProgress(next);
    return absl::OkStatus();
  };
  ASSERT_THAT(deploy("kafka", 2), IsOk());
  ASSERT_THAT(state.Apply(Plan(1)), IsOk());
  EXPECT_THAT(deploy("kafka", 2, "another"), FailsSaying("looks renamed"));
  EXPECT_THAT(deploy("kafka", 3), FailsSaying("stop them with SIGTERM"));
  EXPECT_THAT(deploy("renamed", 2), FailsSaying("batch 1 is unfinished"));
  ASSERT_THAT(state.Apply(Commit(1)), IsOk());
  proto::LogEntry closed;
  closed.mutable_lanes_closed();
  ASSERT_THAT(state.Apply(closed), IsOk());
  EXPECT_THAT(deploy("renamed", 2), FailsSaying("name the input 'kafka'"));
  EXPECT_THAT(deploy("kafka", 3), IsOk());
}

}  // namespace
}  // namespace weir::driver
