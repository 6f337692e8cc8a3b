// Running one task.

#ifndef WEIR_EXECUTOR_TASK_TASK_H_
#define WEIR_EXECUTOR_TASK_TASK_H_

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/plan.h"
#include "executor/lane_table.h"
#include "executor/session.h"
#include "executor/shuffle/bucket_store.h"
#include "executor/state/state_store.h"
#include "executor/task/policies.h"
#include "kafka/reader/range_reader.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// What the tasks of one batch share. A task that outlives its batch writes only into this.
struct BatchScope {
  BatchScope(std::shared_ptr<const Session> session, const proto::BatchPlan& plan,
             const TaskPolicies& policies, const SpoolLimits& shuffle_limits)
      : policies(policies), session(std::move(session)), plan(plan), buckets(shuffle_limits) {}

  const TaskPolicies policies;
  const std::shared_ptr<const Session> session;
  const proto::BatchPlan plan;  // With no slices.
  BucketStore buckets;
  std::atomic<bool> cancelled = false;
};

// What the driver asked for, with all that the executor has set aside for it.
struct Task {
  const Session& session() const { return *scope->session; }
  const Stage& stage() const { return session().topology.stages()[spec.stage()]; }
  const proto::Slice& slice(int i) const { return spec.slices(i); }

  std::shared_ptr<BatchScope> scope;
  std::shared_ptr<const Batch> batch;  // It may lack the ranges, unless the stage sees them.
  proto::Task spec;
  const StateStore* store = nullptr;
  std::shared_ptr<StateLane> state{};    // If its stage has any.
  kafka::RangeReader* reader = nullptr;  // If its stage reads Kafka.
  // For each slice, unless it is in a block.
  std::vector<std::unique_ptr<kafka::RangeCursor>> cursors{};
  std::map<NodeId, std::shared_ptr<OpenLane>> lanes{};  // One for each sink that it writes.
};

// What each node keeps from one task of a slot to the next. See Wiring::PerSlot().
using SlotResources = std::map<NodeId, std::shared_ptr<void>>;

// Runs the task on the calling thread, and adds its result and its last lines to `report`. If it
// fails, `resources` are dropped, since one of them may be the cause.
void RunTask(Task task, SlotResources& resources, proto::ToDriver& report);

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_TASK_TASK_H_
