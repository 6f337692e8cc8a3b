#include "common/launch.h"

#include <tuple>

#include "tests/support.h"

namespace weir {
namespace {

TEST(Ranges, ComeBackInOrderAlsoIfTwoInputsReadOneTopic) {
  const auto range = [](const char* topic, int partition, int64_t from) {
    return OffsetRange{{topic, PartitionId(partition)}, Offset(from), Offset(from + 5)};
  };
  const std::vector ranges = {range("a", 0, 0), range("a", 7, int64_t{1} << 40), range("b", 1, 3),
                              range("a", 0, 9)};
  EXPECT_EQ(UnpackRanges(PackRanges(ranges)), ranges);
}

TEST(ShuffleMap, ListsAPartitionsBucketsInOrderAndLeavesOutTheEmpty) {
  const auto write = [](const std::vector<std::string>& buckets, bool carried) {
    proto::TaskResult::Shuffle written;
    for (const std::string& bucket : buckets) {
      written.add_bucket_sizes(bucket.size());
      if (carried) written.add_buckets(bucket);
    }
    return written;
  };
  const std::vector written = {write({"-", "--"}, false), write({"a", "b\n"}, true),
                               write({"-", ""}, false),   write({"", "---"}, false),
                               write({"", "cde"}, true),  write({"", "-"}, false)};
  const std::vector<std::string> addresses = {"x:1", "x:1", "y:2", "[::1]:3", "y:2", "x:1"};
  ShuffleMap map;
  for (size_t i = 0; i < written.size(); ++i)
    map.Add(static_cast<int64_t>(10 + i), addresses[i], written[i]);
  proto::Task task;
  task.set_index(1);
  *task.mutable_buckets() = map.Pack(1);

  using Bucket = std::tuple<int64_t, std::string_view, uint64_t, std::string_view>;
  std::vector<Bucket> buckets;
  for (const BucketLocation& bucket : UnpackBuckets(task, 4)) {
    EXPECT_EQ(bucket.id.shuffle(), 4U);
    EXPECT_EQ(bucket.id.partition(), 1U);
    buckets.emplace_back(bucket.id.attempt(), bucket.address, bucket.size, bucket.data);
  }
  EXPECT_EQ(buckets, (std::vector<Bucket>{{10, "x:1", 2, ""},
                                          {11, "", 2, "b\n"},
                                          {13, "[::1]:3", 3, ""},
                                          {14, "", 3, "cde"},
                                          {15, "x:1", 1, ""}}));
}

}  // namespace
}  // namespace weir
