// What a real broker will not send on request. The integration tests cover what it does.

#include "executor/kafka/record_decoder.h"

#include <zstd.h>

#include <array>

#include "common/hash.h"
#include "common/kafka/wire.h"
#include "common/status.h"
#include "executor/kafka/decompress.h"
#include "tests/support.h"

namespace weir::executor {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr int16_t kTransactional = 0x10;
constexpr int16_t kMarker = 0x30;

std::string Records(const std::vector<int>& deltas) {
  std::string records;
  for (const int delta : deltas) {
    std::string record(2, '\0');  // Attributes, and the timestamp's delta.
    internal::AppendZigzag(delta, record);
    internal::AppendNullable(std::nullopt, record);
    internal::AppendNullable("value", record);
    record.push_back('\0');  // No headers.
    internal::AppendNullable(record, records);
  }
  return records;
}

std::string Envelope(int64_t base, int last_delta, size_t count, const std::string& records,
                     int16_t attributes, int64_t producer) {
  kafka::WireWriter body;
  body.Int16(attributes);
  body.Int32(last_delta);
  body.Int64(1000);
  body.Int64(1000);
  body.Int64(producer);
  body.Raw(std::string(6, '\0'));
  body.Int32(static_cast<int32_t>(count));
  body.Raw(records);
  kafka::WireWriter batch;
  batch.Int64(base);
  batch.Int32(static_cast<int32_t>(body.bytes().size() + 9));
  batch.Int32(0);
  batch.Int8(2);
  batch.Int32(static_cast<int32_t>(Crc32c(body.bytes())));
  return batch.bytes() + body.bytes();
}

std::string BatchAt(int64_t base, int last_delta, const std::vector<int>& deltas,
                    int16_t attributes = 0, int64_t producer = -1) {
  return Envelope(base, last_delta, deltas.size(), Records(deltas), attributes, producer);
}

class Reader {
 public:
  explicit Reader(int64_t from, std::string bytes, std::vector<AbortedTransaction> aborted = {})
      : bytes_(std::move(bytes)), decoder_(source_, Offset(from), pool_) {
    const absl::StatusOr<WholeBatches> whole = TrimToWholeBatches(bytes_);
    status_ = whole.status();
    if (whole.ok()) decoder_.Feed({nullptr, whole->batches, std::move(aborted)});
  }

  absl::StatusOr<std::vector<int64_t>> Until(int64_t until) {
    WEIR_RETURN_IF_ERROR(status_);
    std::vector<int64_t> offsets;
    std::array<Record, 2> records;
    while (decoder_.position() < Offset(until) && !decoder_.hungry()) {
      WEIR_ASSIGN_OR_RETURN(const size_t count, decoder_.Decode(Offset(until), records));
      for (size_t i = 0; i < count; ++i) offsets.push_back(records[i].offset().value());
    }
    return offsets;
  }

  int64_t position() const { return decoder_.position().value(); }

 private:
  const TopicPartition source_{"t", PartitionId(3)};
  const std::string bytes_;
  BufferPool pool_{0};
  RecordDecoder decoder_;
  absl::Status status_;
};

TEST(Crc32c, GivesTheStandardCheckValue) { EXPECT_EQ(Crc32c("123456789"), 0xE3069283); }

TEST(RecordDecoder, RangesMayStartInEndInOrLieWithinAGap) {
  Reader reader(11, BatchAt(10, 9, {0, 2, 6}) + BatchAt(20, 4, {}) + BatchAt(40, 1, {0, 1}));
  EXPECT_THAT(*reader.Until(14), ElementsAre(12));
  EXPECT_THAT(*reader.Until(15), IsEmpty());
  EXPECT_THAT(*reader.Until(30), ElementsAre(16));
  EXPECT_GE(reader.position(), 30);
  EXPECT_THAT(*reader.Until(42), ElementsAre(40, 41));
}

TEST(RecordDecoder, DropsOnlyTheAbortedTransactionOfAProducer) {
  Reader reader(0,
                BatchAt(0, 0, {0}, kTransactional, 7) + BatchAt(1, 0, {0}, kTransactional, 8) +
                    BatchAt(2, 0, {0}, kMarker, 7) + BatchAt(3, 0, {0}, kTransactional, 7) +
                    BatchAt(4, 0, {0}, kMarker, 7),
                {{7, Offset(0)}});
  EXPECT_THAT(*reader.Until(5), ElementsAre(1, 3));
  EXPECT_EQ(reader.position(), 5);
}

TEST(RecordDecoder, LeavesABatchThatWasCutShort) {
  const std::string second = BatchAt(1, 0, {0});
  for (size_t size = 0; size < second.size(); ++size) {
    EXPECT_THAT(*Reader(0, BatchAt(0, 0, {0}) + second.substr(0, size)).Until(2), ElementsAre(0));
  }
}

TEST(RecordDecoder, NoticesEveryFlippedBitThatTheCrcCovers) {
  const std::string batch = BatchAt(5, 2, {0, 1, 2});
  for (size_t bit = size_t{17} * 8; bit < batch.size() * 8; ++bit) {
    std::string damaged = batch;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ 1 << bit % 8);
    EXPECT_THAT(Reader(5, damaged).Until(8), FailsSaying("offset 5"));
  }
}

TEST(RecordDecoder, SurvivesGarbageUnderAGoodCrc) {
  std::mt19937_64 random(Seed());
  for (int round = 0; round < 20'000; ++round) {
    std::string records = Records({0, 1, 2});
    records[random() % records.size()] = static_cast<char>(random());
    const auto codec = static_cast<int16_t>(round % 2 == 0 ? 0 : random() % 8);
    const auto offsets = Reader(0, Envelope(0, 2, random() % 5, records, codec, -1)).Until(3);
    if (offsets.ok()) ASSERT_THAT(*offsets, testing::IsSubsetOf({0, 1, 2}));
  }
}

TEST(Decompress, GrowsItsBufferUpToTheLimit) {
  const auto zstd = [](const std::string& plain) {
    std::string packed(1 << 20, '\0');
    packed.resize(ZSTD_compress(packed.data(), packed.size(), plain.data(), plain.size(), 1));
    return packed;
  };
  BufferPool pool(0);
  Buffer buffer;
  const std::string plain(3 << 20, 'x');
  EXPECT_EQ(*Decompress(Compression::kZstd, zstd(plain), pool, buffer), plain);
  std::string bomb;
  for (int i = 0; i < 86; ++i) bomb += zstd(plain);
  EXPECT_THAT(Decompress(Compression::kZstd, bomb, pool, buffer), FailsSaying("limit of 256 MiB"));
}

}  // namespace
}  // namespace weir::executor
