// Lets tests of operators write their input as keys and numbers.

#ifndef WEIR_TESTS_API_PAIRS_H_
#define WEIR_TESTS_API_PAIRS_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tests/support.h"
#include "weir/testing.h"

namespace weir {

using Pair = std::pair<std::string, int64_t>;
using Pairs = std::vector<Pair>;

inline Pair ToPair(const Record& record) {
  return {std::string(record.key()), std::stoll(std::string(record.value()))};
}

inline Stream<Pair> PairsOf(Job& job, const std::string& input = "kafka") {
  return job.Kafka({.name = input}).Map(ToPair);
}

inline void Add(TestJob& job, const Pairs& pairs) {
  for (const auto& [key, value] : pairs) job.Add({.value = std::to_string(value), .key = key});
}

template <typename Row>
std::vector<Row> Sorted(std::vector<Row> rows) {
  std::ranges::sort(rows);
  return rows;
}

template <typename Row>
class Output {
 public:
  void operator()(const Stream<Row>& rows, const std::string& name = "out") const {
    rows.Write(name, collector_);
  }
  std::vector<Row> Take() const { return Sorted(collector_->Take()); }

  // Runs a batch of these pairs, and returns its rows.
  std::vector<Row> After(TestJob& job, const Pairs& pairs = {}) const {
    Add(job, pairs);
    EXPECT_THAT(job.RunBatch(), IsOk());
    return Take();
  }

 private:
  std::shared_ptr<Collector<Row>> collector_ = std::make_shared<Collector<Row>>();
};

}  // namespace weir

#endif  // WEIR_TESTS_API_PAIRS_H_
