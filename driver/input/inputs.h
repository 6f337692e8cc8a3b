#ifndef WEIR_DRIVER_INPUT_INPUTS_H_
#define WEIR_DRIVER_INPUT_INPUTS_H_

#include <list>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "common/mutex.h"
#include "common/topology.h"
#include "driver/checkpoint/job_progress.h"
#include "driver/input/deleted_topics.h"
#include "driver/input/input_watcher.h"
#include "driver/input/partition_view.h"
#include "kafka/client/config.h"

namespace weir::driver {

// All of a job's inputs, with the stores that their positions go to. For one thread.
class Inputs {
 public:
  struct Options {
    WatchOptions watch;
    kafka::Properties kafka_properties;
    std::optional<std::string> why_librdkafka;
  };

  // `topology` must outlive it.
  Inputs(Options options, const Topology& topology);
  Inputs(const Inputs&) = delete;
  Inputs& operator=(const Inputs&) = delete;
  ~Inputs();

  // Decides where to begin and stores that, waiting for Kafka and the stores if need be. Fails
  // with Cancelled once `stop` is set.
  absl::Status Start(const JobProgress& progress, Latch& stop);

  // As InputWatcher::Poll(). Also fails if a store has.
  absl::StatusOr<InputView> Poll(PollFor purpose, const JobProgress& progress, TopicCensus& census);

  // Starts saving the positions to the stores.
  void Save(const Positions& positions);

  // Waits up to `limit` for that.
  absl::Status Flush(absl::Duration limit);

 private:
  struct Input;

  absl::Status Start(const KafkaOptions& options, const JobProgress& progress, Latch& stop);

  const Options options_;
  const Topology& topology_;
  std::list<Input> inputs_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_INPUT_INPUTS_H_
