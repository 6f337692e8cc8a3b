#ifndef WEIR_OFFSET_STORE_H_
#define WEIR_OFFSET_STORE_H_

#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weir/ids.h"

namespace weir {

// A place of the job's own that remembers how far one input has been processed. Give it to
// KafkaOptions::offset_store. Only the driver calls it, from one thread at a time.
//
// An Unavailable status is retried for --outage_limit. Any other error, or an exception, fails
// the job. Calls should give up after some seconds, since a stop waits for them.
class OffsetStore {
 public:
  virtual ~OffsetStore() = default;

  // Returns the next offset to read for each of `partitions` that the store knows. Called at
  // start, for the partitions that the checkpoint does not know.
  virtual absl::StatusOr<Offsets> Load(const std::vector<TopicPartition>& partitions) = 0;

  // Records that everything before `positions` has reached all outputs, leaving other partitions
  // as they are. Called with the starting positions before the first batch, and then in the
  // background after batches. When batches finish faster than this returns, it gets the latest
  // positions. A clean stop waits for the last call.
  virtual absl::Status Save(const Offsets& positions) = 0;
};

}  // namespace weir

#endif  // WEIR_OFFSET_STORE_H_
