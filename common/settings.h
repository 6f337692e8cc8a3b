#ifndef WEIR_COMMON_SETTINGS_H_
#define WEIR_COMMON_SETTINGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/log.h"
#include "common/net.h"
#include "common/policies.h"
#include "common/rpc/credentials.h"
#include "weir/ids.h"
#include "weir/kafka_options.h"

namespace weir {

inline constexpr int kDefaultLanes = 8;  // For a new checkpoint.

enum class ClientChoice : uint8_t { kAuto, kNative, kLibrdkafka };

// The values of Weir's flags. api/cli/flags.cc says what each means, and gives its default.
// Only the code that puts a driver or an executor together reads this. Each part has a small struct
// of its own, and is handed that.
struct Settings {
  std::string brokers;
  std::vector<std::string> topics;
  std::string topic_pattern;
  std::string group;
  absl::Time start;
  Offsets start_offsets;
  std::string kafka_config;
  ClientChoice reader = ClientChoice::kAuto;
  ClientChoice producer = ClientChoice::kAuto;
  absl::Duration discovery_interval;
  OnDataLoss on_data_loss = OnDataLoss::kFail;
  OnBadRecord on_bad_record = OnBadRecord::kFail;
  OnBadRecord on_bad_row = OnBadRecord::kFail;
  std::string dead_letter_topic;
  int64_t max_letter_bytes = 1'000'000;  // No flag, but message.max.bytes in --kafka_config.
  int64_t max_record_mb = 0;

  Mode mode = Mode::kDirect;
  int receivers = 0;
  absl::Duration block_interval;
  int64_t block_mb = 0;
  int64_t block_memory_mb = 0;
  int64_t spill_mb = 0;
  std::string spill_dir;
  bool replicate_blocks = false;

  absl::Duration batch_interval;
  std::optional<double> max_rate;
  std::optional<double> max_rate_per_partition;
  bool backpressure = false;
  // No flag, but a part of transaction.timeout.ms in a job that writes in Kafka's transactions.
  std::optional<absl::Duration> longest_batch;
  int64_t first_batch_records = 0;
  bool drain = false;  // --until sets it too.
  std::optional<absl::Time> until;
  bool close_windows = false;

  std::string checkpoint;
  std::optional<int> lanes;
  absl::Duration lease;
  absl::Duration snapshot_interval;
  std::vector<std::string> drop_state;
  std::vector<std::string> accept_output;

  std::optional<absl::Duration> locality_wait;
  int max_task_attempts = 0;
  bool speculation = false;
  absl::Duration executor_timeout;
  absl::Duration outage_limit;
  absl::Duration stop_timeout;

  int64_t read_ahead_mb = 0;
  int64_t shuffle_mb = 0;
  int64_t state_mb = 0;

  std::string progress_log;
  bool log_batches = false;
  Severity log_level = Severity::kInfo;
  LogFormat log_format = LogFormat::kText;
  std::optional<Endpoint> http;
  absl::Duration catch_up_time;

  std::optional<Endpoint> listen;
  int min_executors = 0;
  int executors = 0;
  std::vector<Endpoint> drivers;
  std::string host;
  std::vector<std::string> node;
  std::optional<int> slots;

  std::string tls_ca;
  std::string tls_cert;
  std::string tls_key;
  std::string tls_name;
  std::string token_file;
  bool insecure = false;

  rpc::CredentialOptions credentials() const {
    return {tls_ca, tls_cert, tls_key, tls_name, token_file, insecure};
  }
};

}  // namespace weir

#endif  // WEIR_COMMON_SETTINGS_H_
