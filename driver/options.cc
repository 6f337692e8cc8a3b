#include "driver/options.h"

#include "common/storage/s3/bucket.h"

namespace weir::driver {

Coordinator::Options CoordinatorOptions(const Settings& settings) {
  const RateLimits rates{.batch_interval = settings.batch_interval,
                         .backpressure = settings.backpressure,
                         .max_rate = settings.max_rate};
  const RetryLimits retries{.max_task_attempts = settings.max_task_attempts,
                            .outage_limit = settings.outage_limit};
  return {
      .rates = rates,
      .shuffle_mb = settings.shuffle_mb,
      .tasks = {.speculation = settings.speculation, .retries = retries},
      .locality_wait = settings.locality_wait.value_or(settings.batch_interval / 4),
      .receivers = {.rates = rates,
                    .retries = retries,
                    .block_interval = settings.block_interval,
                    .replicate_blocks = settings.replicate_blocks,
                    .drain = settings.drain},
      .state = {.durable = !settings.checkpoint.empty(),
                .snapshot_interval = settings.snapshot_interval,
                .on_data_loss = settings.on_data_loss},
      .min_executors = settings.min_executors,
      .drain = settings.drain,
      .close_windows = settings.close_windows,
      .report_tasks = settings.http.has_value(),
      // There, each entry of the log costs money.
      .rests = IsBucketUrl(settings.checkpoint) && !settings.drain,
  };
}

Inputs::Options InputOptions(const JobDefinition& job) {
  const Settings& settings = job.settings;
  return {
      .watch = {.batch_interval = settings.batch_interval,
                .discovery_interval = settings.discovery_interval,
                .outage_limit = settings.outage_limit,
                .drain = settings.drain,
                .max_rate_per_partition = settings.max_rate_per_partition,
                .until = settings.until},
      .kafka_properties = job.kafka_properties,
      .why_librdkafka = job.why_librdkafka,
  };
}

}  // namespace weir::driver
