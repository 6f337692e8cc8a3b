// Running one task.

#ifndef WEIR_EXECUTOR_TASK_H_
#define WEIR_EXECUTOR_TASK_H_

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/plan.h"
#include "common/rpc/control.h"
#include "common/rpc/shuffle.h"
#include "common/topology.h"
#include "executor/kafka/range_reader.h"
#include "executor/lane_table.h"
#include "executor/shuffle/bucket_store.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// What stays the same for as long as the executor serves one driver.
struct Session {
  std::shared_ptr<rpc::DriverLink> link;
  Topology topology;
  Epoch epoch;
  std::string job_id;
  std::string address;  // This executor's.
  rpc::ShuffleClient* peers;
  absl::Duration peer_timeout;
};

// What the tasks of one batch share. A task that outlives its batch writes only into this.
struct BatchScope {
  BatchScope(std::shared_ptr<const Session> session, const proto::BatchPlan& plan, size_t limit)
      : session(std::move(session)), plan(plan), batch(BatchOf(plan)), buckets(limit) {}

  const std::shared_ptr<const Session> session;
  const proto::BatchPlan plan;
  const Batch batch;
  BucketStore buckets;
  std::atomic<bool> cancelled = false;
};

struct Task {
  std::shared_ptr<BatchScope> scope;
  proto::Task spec;
  std::vector<std::unique_ptr<RangeCursor>> cursors{};  // One for each of the spec's slices.
  std::map<NodeId, std::shared_ptr<OpenLane>> lanes{};  // One for each sink that it writes.
};

// Runs the task on the calling thread, and adds its result and its last lines to `report`.
void RunTask(Task task, proto::ToDriver& report);

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_TASK_H_
