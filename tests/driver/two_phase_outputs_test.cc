#include <memory>
#include <span>
#include <string>
#include <utility>

#include "common/mutex.h"
#include "tests/support.h"
#include "weir/testing.h"
#include "weir/two_phase_sink.h"

namespace weir {
namespace {

// Each row is a letter, and a writer stages its letters by returning them.
class LetterTable final : public TwoPhaseSink<std::string> {
 public:
  enum class Fault : uint8_t { kNone, kBeforeCommit, kAfterCommit };

  void FailOnce(Fault fault) {
    const MutexLock lock(mutex_);
    fault_ = fault;
  }

  std::string letters() const {
    const MutexLock lock(mutex_);
    return letters_;
  }

  absl::StatusOr<std::string> Describe(const OutputInfo& /*output*/) const override {
    return "letters";
  }

  absl::StatusOr<BatchId> CommittedBatch(const OutputInfo& /*output*/) const override {
    const MutexLock lock(mutex_);
    return batch_;
  }

  absl::StatusOr<std::unique_ptr<StagingWriter<std::string>>> Open(
      const OutputInfo& /*output*/, BatchId /*first*/) const override {
    return std::make_unique<Writer>();
  }

  absl::Status Commit(const OutputInfo& /*output*/, BatchId batch,
                      std::span<const std::string> staged) const override {
    const MutexLock lock(mutex_);
    const Fault fault = std::exchange(fault_, Fault::kNone);
    if (fault != Fault::kBeforeCommit && batch > batch_) {
      for (const std::string& letters : staged) letters_ += letters;
      batch_ = batch;
    }
    return fault == Fault::kNone ? absl::OkStatus() : absl::DataLossError("cut short");
  }

 private:
  class Writer final : public StagingWriter<std::string> {
   public:
    absl::Status Write(std::span<const std::string> rows) override {
      for (const std::string& row : rows) letters_ += row;
      return absl::OkStatus();
    }
    absl::StatusOr<std::string> Stage() override { return letters_; }

   private:
    std::string letters_;
  };

  mutable Mutex mutex_;
  mutable Fault fault_ ABSL_GUARDED_BY(mutex_) = Fault::kNone;
  mutable BatchId batch_ ABSL_GUARDED_BY(mutex_);
  mutable std::string letters_ ABSL_GUARDED_BY(mutex_);
};

class TwoPhaseTest : public testing::Test {
 protected:
  absl::Status RunBatchOf(const std::string& letter) {
    job_.Add({.value = letter});
    return job_.RunBatch().status();
  }

  const std::shared_ptr<LetterTable> table_ = std::make_shared<LetterTable>();
  TestJob job_{[this](Job& job) {
                 job.Kafka()
                     .Map([](const Record& record) { return std::string(record.value()); })
                     .Write("table", table_);
               },
               {.flags = {"--snapshot_interval=1h"}}};
};

TEST_F(TwoPhaseTest, RowsThatWereNotStagedComeBackAfterACrash) {
  ASSERT_THAT(RunBatchOf("a"), IsOk());
  job_.Crash();
  ASSERT_THAT(RunBatchOf("b"), IsOk());
  job_.Add({.value = "c"});
  ASSERT_THAT(job_.CrashInBatch(), IsOk());
  ASSERT_THAT(job_.RunBatch(), IsOk());
  ASSERT_THAT(job_.KillExecutor(), IsOk());
  ASSERT_THAT(RunBatchOf("d"), IsOk());
  ASSERT_THAT(job_.Stop(), IsOk());
  EXPECT_EQ(table_->letters(), "abcd");
}

TEST_F(TwoPhaseTest, TheNextRunFinishesACommitThatWasCutShort) {
  ASSERT_THAT(RunBatchOf("a"), IsOk());
  table_->FailOnce(LetterTable::Fault::kBeforeCommit);
  EXPECT_THAT(job_.Stop(), FailsSaying("output 'table': cut short"));
  EXPECT_EQ(table_->letters(), "");
  ASSERT_THAT(RunBatchOf("b"), IsOk());
  EXPECT_EQ(table_->letters(), "a");
  table_->FailOnce(LetterTable::Fault::kAfterCommit);
  EXPECT_THAT(job_.Stop(), FailsSaying("cut short"));
  ASSERT_THAT(RunBatchOf("c"), IsOk());
  ASSERT_THAT(job_.Stop(), IsOk());
  EXPECT_EQ(table_->letters(), "abc");
}

}  // namespace
}  // namespace weir
