#include "weir/file_sink.h"

#include <fstream>
#include <limits>

#include "common/hash.h"
#include "common/status.h"
#include "connectors/files/file_lane.h"
#include "tests/support.h"

namespace weir {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

class FileLaneTest : public testing::Test {
 protected:
  ~FileLaneTest() override { RemoveFile(options_.directory).IgnoreError(); }

  Lane LaneOf(int64_t epoch, int64_t sequence) const {
    return {{job_, resumable_, "out", "", {}}, 0, {Epoch(epoch), sequence}};
  }

  FileLane Open(int64_t epoch, int64_t sequence) const {
    FileLane lane(options_, LaneOf(epoch, sequence), "txt");
    EXPECT_THAT(lane.Open(), IsOk());
    return lane;
  }

  static absl::Status Write(FileLane& lane, int64_t batch, const std::string& line) {
    WEIR_RETURN_IF_ERROR(lane.Begin(BatchId(batch)));
    WEIR_RETURN_IF_ERROR(lane.AppendLine(line));
    return lane.Commit({BatchId(batch), absl::FromUnixMillis(batch * 100)});
  }

  // The contents of the visible files, in the order of their names.
  std::vector<std::string> Visible() const {
    std::vector<std::string> names = *ListFolder(options_.directory);
    std::erase(names, ".weir");
    std::ranges::sort(names);
    for (std::string& name : names) name = *ReadFile(Path(options_.directory) / name, 1 << 20);
    return names;
  }

  FileSinkOptions options_{.directory = testing::TempDir() + RandomId(), .roll_bytes = 100};
  std::string job_ = "job";
  bool resumable_ = true;
};

TEST_F(FileLaneTest, PublishesBySizeAndAtCloseAndNeverAnEmptyFile) {
  FileLane lane = Open(1, 1);
  ASSERT_THAT(Write(lane, 1, "a"), IsOk());
  ASSERT_THAT(lane.PublishIfDue(), IsOk());
  EXPECT_THAT(Visible(), IsEmpty());
  ASSERT_THAT(Write(lane, 2, std::string(99, 'b')), IsOk());
  ASSERT_THAT(Write(lane, 10, "c"), IsOk());
  ASSERT_THAT(lane.Close(), IsOk());
  ASSERT_THAT(Open(2, 1).Close(), IsOk());
  EXPECT_THAT(Visible(), ElementsAre("a\n" + std::string(99, 'b') + "\n", "c\n"));
  EXPECT_EQ(ListFolder(options_.directory + "/.weir/job.job.out.0.txt")->size(), 1);
}

TEST_F(FileLaneTest, AReplacedWriterCanNeitherCommitNorChangeAVisibleFile) {
  FileLane frozen = Open(1, 1);
  ASSERT_THAT(Write(frozen, 1, "one"), IsOk());
  FileLane successor = Open(1, 2);
  EXPECT_EQ(successor.stored_batch(), (StoredBatch{BatchId(1), absl::FromUnixMillis(100)}));
  EXPECT_THAT(Write(frozen, 2, "zombie"), FailsSaying("another writer"));
  EXPECT_THAT(FileLane(options_, LaneOf(1, 1), "txt").Open(), FailsSaying("a later writer"));
  EXPECT_THAT(FileLane(options_, LaneOf(1, 2), "txt").Open(), FailsSaying("a later writer"));
  ASSERT_THAT(Write(successor, 2, "two"), IsOk());
  ASSERT_THAT(successor.Close(), IsOk());
  EXPECT_THAT(Visible(), ElementsAre("one\n", "two\n"));
}

TEST_F(FileLaneTest, RecoversTheDocumentedFilesWithoutTheirUncommittedTail) {
  const Path folder = Path(options_.directory) / ".weir" / "job.job.out.0.txt";
  ASSERT_THAT(CreateFolders(folder), IsOk());
  std::ofstream(folder / "v1-3-9-12-777-3-8-10-5").flush();
  std::ofstream(folder / "data-3-8-10") << "kept\ntorn";
  EXPECT_EQ(Open(4, 1).stored_batch(), (StoredBatch{BatchId(12), absl::FromUnixMillis(777)}));
  EXPECT_EQ(*ReadFile(options_.directory + "/out-job-0000-000003-000000000010.txt", 99), "kept\n");
}

TEST_F(FileLaneTest, RecoveriesThatFailDoNotPileUpTheirCopies) {
  const Path folder = Path(options_.directory) / ".weir" / "job.job.out.0.txt";
  ASSERT_THAT(CreateFolders(folder), IsOk());
  std::ofstream(folder / "v1-3-9-12-777-3-8-10-5").flush();
  std::ofstream(folder / "data-3-8-10") << "kep";  // So a copy ends early, as on a full disk.
  for (int64_t sequence = 1; sequence <= 3; ++sequence) {
    EXPECT_THAT(FileLane(options_, LaneOf(4, sequence), "txt").Open(), FailsSaying("has lost"));
  }
  EXPECT_THAT(*ListFolder(folder),
              testing::UnorderedElementsAre("v1-4-3-12-777-3-8-10-5", "data-3-8-10", "data-4-3-0"));
}

TEST_F(FileLaneTest, WhatARunWithNoCheckpointLeftIsPublishedOnceItIsDead) {
  resumable_ = false;
  std::optional<FileLane> first = Open(100, 1);
  ASSERT_THAT(Write(*first, 1, "one"), IsOk());
  job_ = "other";
  FileLane second = Open(200, 1);
  ASSERT_THAT(Write(second, 1, "two"), IsOk());
  ASSERT_THAT(Write(*first, 2, "still alive"), IsOk());
  first.reset();
  ASSERT_THAT(second.Close(), IsOk());
  EXPECT_THAT(Visible(), ElementsAre("one\nstill alive\n", "two\n"));
  EXPECT_THAT(*ListFolder(options_.directory + "/.weir"), IsEmpty());
}

TEST_F(FileLaneTest, TextKeepsARowOnOneLine) {
  const auto writer = *TextSink(options_)->Open(LaneOf(1, 1));
  const Batch batch{BatchId(1), {}, {}};
  ASSERT_THAT(writer->Begin(batch), IsOk());
  ASSERT_THAT(writer->Write(std::pair(std::string("a\r\n\\n\xff"), 7)), IsOk());
  ASSERT_THAT(writer->Commit(batch), IsOk());
  ASSERT_THAT(writer->Close(), IsOk());
  EXPECT_THAT(Visible(), ElementsAre("a\\r\\n\\\\n\xff\t7\n"));
}

TEST(JsonObject, EscapesTextAndKeepsBinary) {
  EXPECT_EQ(JsonObject()
                .Add("a\"", "é\n")
                .Add("b", "\xff")
                .Add("c", std::optional<int>())
                .Add("d", std::numeric_limits<double>::infinity())
                .Add("e", true)
                .Add("f", 0.5)
                .text(),
            R"({"a\"":"é\n","b_base64":"/w==","c":null,"d":null,"e":true,"f":0.5})");
}

}  // namespace
}  // namespace weir
