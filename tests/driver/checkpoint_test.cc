#include "driver/checkpoint/checkpoint.h"

#include "driver/checkpoint/adopt.h"
#include "driver/checkpoint/log_format.h"
#include "driver/checkpoint/log_parts.h"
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
  std::unique_ptr<Checkpoint> Claim() {
    std::unique_ptr<Checkpoint> checkpoint = *store_->Claim(store_->Observe()->epoch, Fresh());
    EXPECT_THAT(checkpoint->Rewrite(checkpoint->inherited().ToLogHead()), IsOk());
    return checkpoint;
  }

  sim::Disk disk_;
  sim::ModelFolder directory_{disk_};
  const std::unique_ptr<LogStore> store_ = FolderLog(directory_);
};

// A restart reads one file, so its size also bounds the time to restart.
TEST_F(CheckpointTest, StaysSmallOverAMillionBatches) {
  const auto checkpoint = Claim();
  JobProgress state = checkpoint->inherited();
  for (int64_t batch = 1; batch <= 1'000'000; ++batch) {
    for (const proto::LogEntry& entry : {Plan(batch), Commit(batch)}) {
      ASSERT_TRUE(checkpoint->Append(state, entry).ok() && state.Apply(entry).ok());
    }
    ASSERT_EQ(disk_.files.size(), 2);
    ASSERT_LT(disk_.files.rbegin()->second->bytes.size(), 257 << 10);
  }
  disk_.files = disk_.synced_files;
  EXPECT_EQ(Claim()->inherited().positions().at(kSource).offset(), 1'000'000);
}

TEST_F(CheckpointTest, AReplacedWriterCannotGoOn) {
  const auto first = Claim();
  const auto second = Claim();
  EXPECT_THAT(first->Append(first->inherited(), Plan(1)), FailsSaying("taken over"));
  EXPECT_THAT(first->Rewrite(Fresh()), FailsSaying("taken over"));
  EXPECT_TRUE(absl::IsAborted(store_->Claim(first->epoch(), Fresh()).status()));
}

TEST_F(CheckpointTest, AMissingLogIsNotAFreshStart) {
  Claim();
  disk_.files.erase("log-0000000001");
  EXPECT_THAT(store_->Read(), FailsSaying("log file is missing"));
}

// With no fault, a folder does all that the log asks of a bucket.
class BucketLogTest : public testing::Test {
 protected:
  std::unique_ptr<Checkpoint> Claim() {
    std::unique_ptr<Checkpoint> checkpoint = *store_->Claim(store_->Observe()->epoch, Fresh());
    progress_ = checkpoint->inherited();
    EXPECT_THAT(checkpoint->Rewrite(progress_.ToLogHead()), IsOk());
    return checkpoint;
  }

  // As the Loop does it: each commit waits for the next plan.
  void RunBatches(Checkpoint& checkpoint, int64_t count) {
    for (; count > 0; --count) {
      const int64_t batch = progress_.committed_batch().value() + 1;
      ASSERT_THAT(checkpoint.Append(progress_, Plan(batch)), IsOk());
      ASSERT_TRUE(checkpoint.Hold(Commit(batch)));
      ASSERT_TRUE(progress_.Apply(Plan(batch)).ok() && progress_.Apply(Commit(batch)).ok());
    }
  }

  // Counts reads, and lets a test act just before a put.
  struct WatchedParts final : Storage {
    std::string location() const override { return "parts"; }
    absl::Status Prepare() override { return folder.Prepare(); }
    absl::Status PutIfAbsent(const std::string& name, const Parts& bytes) override {
      if (before_next_put) std::exchange(before_next_put, nullptr)();
      return folder.PutIfAbsent(name, bytes);
    }
    absl::StatusOr<std::string> Get(const std::string& name, uint64_t start, size_t size) override {
      ++reads;
      return folder.Get(name, start, size);
    }
    absl::StatusOr<std::vector<std::string>> List() override { return folder.List(); }
    absl::Status Delete(const std::string& name) override { return folder.Delete(name); }

    sim::Disk disk;
    sim::ModelFolder folder{disk};
    std::function<void()> before_next_put;
    int64_t reads = 0;
  };

  sim::Disk leases_;
  sim::ModelFolder root_{leases_};
  WatchedParts parts_;
  const std::unique_ptr<LogStore> store_ = BucketLog(root_, parts_);
  JobProgress progress_;
};

TEST_F(BucketLogTest, OneOfTwoClaimsWins) {
  const Epoch seen = Claim()->epoch();
  ASSERT_THAT(store_->Claim(seen, Fresh()), IsOk());
  EXPECT_TRUE(absl::IsAborted(store_->Claim(seen, Fresh()).status()));
  // The lease that stood in its way has now been deleted.
  const auto third = Claim();
  ASSERT_THAT(third->TakeTidying()(), IsOk());
  EXPECT_TRUE(absl::IsAborted(store_->Claim(seen, Fresh()).status()));
  EXPECT_THAT(third->CheckStillInCharge(), IsOk());
}

TEST_F(BucketLogTest, TheSealStopsTheOldDriverEvenOnceItsPartsAreDeleted) {
  const auto first = Claim();
  RunBatches(*first, 2);
  const auto second = Claim();
  EXPECT_EQ(second->inherited().committed_batch(), BatchId(1));
  ASSERT_THAT(second->TakeTidying()(), IsOk());
  EXPECT_THAT(first->Flush(), FailsSaying("taken over"));
}

TEST_F(BucketLogTest, ASuccessorReadsThePartThatBeatItsSeal) {
  const auto first = Claim();
  RunBatches(*first, 1);
  parts_.before_next_put = [&] { EXPECT_THAT(first->Flush(), IsOk()); };
  EXPECT_EQ(Claim()->inherited().committed_batch(), BatchId(1));
  EXPECT_THAT(first->Append(progress_, Plan(2)), FailsSaying("taken over"));
}

TEST_F(BucketLogTest, RefusesADamagedMisplacedOrMissingPart) {
  RunBatches(*Claim(), 3);
  const std::string name = PartId{Epoch(1), 2}.name();
  std::string& bytes = parts_.disk.files.at(name)->bytes;
  for (char& byte : bytes) {
    byte ^= 1;
    EXPECT_THAT(store_->Read(), FailsSaying(name + ": it fails its checksum"));
    byte ^= 1;
  }
  ASSERT_THAT(store_->Read(), IsOk());
  bytes = parts_.disk.files.at(PartId{Epoch(1), 1}.name())->bytes;
  EXPECT_THAT(store_->Read(), FailsSaying("fails its checksum"));
  parts_.disk.files.erase(name);
  EXPECT_THAT(store_->Claim(Epoch(1), Fresh()), FailsSaying("damaged"));
  parts_.disk.files.clear();
  EXPECT_THAT(store_->Claim(Epoch(2), Fresh()), FailsSaying("log is missing"));
}

TEST_F(BucketLogTest, ABatchIsOnePartAndARestartReadsFew) {
  const auto first = Claim();
  const size_t before = parts_.disk.files.size();
  constexpr int64_t kBatches = 10 * kPartsOfHead - 1;
  RunBatches(*first, kBatches);
  EXPECT_EQ(parts_.disk.files.size() - before, kBatches);
  parts_.reads = 0;
  const auto second = Claim();
  EXPECT_EQ(second->inherited().unfinished()->batch(), kBatches);
  EXPECT_LE(parts_.reads, kPartsOfHead + 1);
  ASSERT_THAT(second->TakeTidying()(), IsOk());
  EXPECT_EQ(parts_.disk.files.size(), 3);  // Two seals and a head.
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
