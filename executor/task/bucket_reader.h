#ifndef WEIR_EXECUTOR_TASK_BUCKET_READER_H_
#define WEIR_EXECUTOR_TASK_BUCKET_READER_H_

#include <deque>
#include <map>
#include <span>
#include <string_view>
#include "absl/status/statusor.h"
#include "common/launch.h"
#include "executor/shuffle/spool.h"
#include "executor/task/health.h"
#include "executor/task/task.h"
#include "weir/emitter.h"

namespace weir::executor {

// Passes the buckets of a shuffle to a task's first operator, and fetches those that other
// executors have. For the task's thread.
class BucketReader {
 public:
  // The references must outlive it.
  BucketReader(const Task& task, const TaskHealth& health) : task_(task), health_(health) {}

  // Gives `emit` runs of whole rows, which stay valid for as long as this and the batch last. If a
  // fetch fails, `result` names the peer.
  absl::Status Read(Emitter<std::string_view>& emit, proto::TaskResult& result);

 private:
  absl::StatusOr<std::map<std::string_view, std::string_view>> Fetch(
      std::span<const BucketLocation> buckets, proto::TaskResult& result);

  const Task& task_;
  const TaskHealth& health_;
  std::deque<Spool> spools_;  // What was fetched.
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_TASK_BUCKET_READER_H_
