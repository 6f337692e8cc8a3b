// Reproduces what Spark gave for the same batches.

#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "tests/api/pairs.h"

namespace weir {
namespace {

using Json = nlohmann::json;
using Values = std::vector<int64_t>;

Json OrNull(int64_t value) { return value; }
Json OrNull(const std::optional<int64_t>& value) { return value ? Json(*value) : Json(); }

template <typename Row>
Stream<std::string> AsJson(const Stream<Row>& rows) {
  return rows.Map([](const Row& row) { return Json(row).dump(); });
}

template <typename Left, typename Right>
Stream<std::string> AsJson(const Stream<std::pair<std::string, std::pair<Left, Right>>>& rows) {
  return rows.Map([](const auto& row) {
    const auto& [left, right] = row.second;
    if constexpr (std::same_as<Left, Values>) {
      return Json::array({row.first, Sorted(left), Sorted(right)}).dump();
    } else {
      return Json::array({row.first, OrNull(left), OrNull(right)}).dump();
    }
  });
}

Stream<std::string> Windows(const Stream<Pair>& in, const std::string& op, const Json& params) {
  const BatchWindow window{absl::Seconds(params["length"].get<int>()),
                           absl::Seconds(params["slide"].get<int>())};
  if (op == "window") return AsJson(in.Window("s", window));
  if (op == "countByWindow") return AsJson(in.CountByWindow("s", window));
  if (op == "countByValueAndWindow")
    return AsJson(in.Map(&Pair::first).CountByValueAndWindow("s", window));
  if (!params["inverse"]) return AsJson(in.ReduceByKeyAndWindow("s", window, std::plus<>()));
  return AsJson(
      in.ReduceByKeyAndWindow("s", window, std::plus<>(), std::minus<>(),
                              params["filter"] ? ExpiredKeys::kDrop : ExpiredKeys::kKeep));
}

Stream<std::string> States(const Stream<Pair>& in, const std::string& op, const Json& params) {
  const std::string variant = params["variant"];
  if (op == "mapWithState") {
    const auto sums = in.MapWithState<int64_t>(
        "s", [](const std::string& key, int64_t value, std::optional<int64_t>& sum) {
          return Pair(key, *(sum = sum.value_or(0) + value));
        });
    return variant == "snapshots" ? AsJson(sums.Snapshots()) : AsJson(sums);
  }
  return AsJson(in.UpdateStateByKey<int64_t>(
      "s", [=](const Values& values, std::optional<int64_t> old) -> std::optional<int64_t> {
        const int64_t sum = std::accumulate(values.begin(), values.end(), old.value_or(0));
        if (variant == "remove_idle" && values.empty()) return std::nullopt;
        if (variant == "remove_at" && sum >= params["threshold"]) return std::nullopt;
        return sum;
      }));
}

Stream<std::string> OperatorOf(Job& job, const Json& vector) {
  const std::string op = vector["op"];
  const Stream<Pair> in = PairsOf(job, "inputs");
  if (vector["params"].contains("length")) return Windows(in, op, vector["params"]);
  if (vector["params"].contains("variant")) return States(in, op, vector["params"]);
  if (op == "reduceByKey") return AsJson(in.ReduceByKey(std::plus<>()));
  if (op == "groupByKey") return AsJson(in.GroupByKey().MapValues(Sorted<int64_t>));
  if (op == "count") return AsJson(in.Count());
  if (op == "countByValue") return AsJson(in.Map(&Pair::first).CountByValue());
  if (op == "reduce") return AsJson(in.Map(&Pair::second).Reduce(std::plus<>()));
  const Stream<Pair> right = PairsOf(job, "inputs_right");
  if (op == "union") return AsJson(in.Union(right));
  if (op == "join") return AsJson(in.Join(right));
  if (op == "leftOuterJoin") return AsJson(in.LeftOuterJoin(right));
  if (op == "rightOuterJoin") return AsJson(in.RightOuterJoin(right));
  if (op == "fullOuterJoin") return AsJson(in.FullOuterJoin(right));
  if (op == "cogroup") return AsJson(in.Cogroup(right));
  throw std::invalid_argument("no such operator: " + op);
}

void Check(const Json& vector, std::mt19937_64& random, bool restarts) {
  const Output<std::string> out;
  TestJob job([&](Job& it) { out(OperatorOf(it, vector)); },
              {.partitions = 3, .flags = {"--lanes=3", "--snapshot_interval=3s"}});
  for (size_t batch = 0; batch < vector["outputs"].size(); ++batch) {
    for (const char* input : {"inputs", "inputs_right"}) {
      if (!vector.contains(input)) continue;
      for (const auto& [key, value] : vector[input][batch].get<Pairs>()) {
        // A key keeps to one partition, as it would in Kafka, and so keeps its order.
        job.Add(
            {.value = std::to_string(value), .key = key, .partition = key[0] % 3, .input = input});
      }
    }
    if (restarts && random() % 3 == 0) job.Crash();
    std::vector<std::string> expected;
    for (const Json& row : vector["outputs"][batch]) expected.push_back(row.dump());
    ASSERT_EQ(out.After(job), Sorted(expected)) << vector["id"] << " batch " << batch;
  }
}

TEST(SparkOperators, GiveTheRecordedRowsWithAndWithoutCrashes) {
  std::ifstream file(EnvironmentOr("WEIR_VECTORS", WEIR_TEST_DIR "/vectors") + "/operators.jsonl");
  std::mt19937_64 random(Seed());
  int count = 0;
  for (std::string line; std::getline(file, line); ++count) {
    for (const bool restarts : {false, true}) Check(Json::parse(line), random, restarts);
  }
  EXPECT_GT(count, 0);
}

}  // namespace
}  // namespace weir
