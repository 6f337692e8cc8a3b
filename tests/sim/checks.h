#ifndef WEIR_TESTS_SIM_CHECKS_H_
#define WEIR_TESTS_SIM_CHECKS_H_

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include "proto/checkpoint.pb.h"
#include "tests/sim/world.h"

namespace weir::sim {

// What must hold across all of a job's drivers. Each call throws if something does not.
class Checks {
 public:
  explicit Checks(World& world) : world_(world) {}

  void OnResumed(BatchId committed) const;
  void OnLaunched(const proto::BatchPlan& plan, bool by_latest_driver);
  void OnChore(const proto::BatchPlan& plan);
  void OnPublished(BatchId batch, bool by_latest_driver);

  // Once the input has been drained, and all windows closed.
  void AtEnd() const;

 private:
  void CheckBlocks(const proto::BatchPlan& plan);
  void CheckPlans() const;
  void CheckObjects() const;
  void CheckOutputs() const;

  World& world_;
  std::map<int64_t, std::string> plans_;
  std::map<std::string, int64_t> batch_of_block_;
  std::set<BatchId> published_;
  BatchId durable_;  // The last commit that was seen in the bucket.
};

}  // namespace weir::sim

#endif  // WEIR_TESTS_SIM_CHECKS_H_
