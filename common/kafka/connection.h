#ifndef WEIR_COMMON_KAFKA_CONNECTION_H_
#define WEIR_COMMON_KAFKA_CONNECTION_H_

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "common/file.h"
#include "common/net.h"

namespace weir::kafka {

// A request type, and the versions of it that Weir speaks.
struct Api {
  const char* name;
  int16_t key;
  int16_t min_version;
  int16_t max_version;
};

inline constexpr Api kFetch{"Fetch", 1, 12, 13};
inline constexpr Api kListOffsets{"ListOffsets", 2, 6, 6};
inline constexpr Api kMetadata{"Metadata", 3, 10, 10};

inline constexpr int32_t kMaxResponseBytes = 256 << 20;

// A blocking connection to one broker, with one request in flight, for one thread at a time.
// Deadlines are by Now(). After an error it is closed, and Negotiate() opens it again.
class Connection {
 public:
  // Waits end early, with Cancelled, once `interrupt` is readable. It is -1 or outlives this.
  explicit Connection(Endpoint broker, int interrupt = -1)
      : broker_(std::move(broker)), interrupt_(interrupt) {}

  // Connects if need be, and returns the newest version of `api` that both ends speak.
  absl::StatusOr<int16_t> Negotiate(const Api& api, absl::Time deadline);

  absl::Status Send(const Api& api, int16_t version, std::string_view body, absl::Time deadline);

  // A response is read in two steps, so that the caller can choose its buffer. It begins with the
  // header's tags.
  absl::StatusOr<size_t> ReceiveSize(absl::Time deadline);
  absl::Status ReceiveInto(std::span<char> buffer, absl::Time deadline);
  absl::StatusOr<std::string> Receive(absl::Time deadline);

 private:
  absl::Status Connect(absl::Time deadline);
  absl::Status ReadVersions(absl::Time deadline);
  absl::Status Await(int16_t events, absl::Time deadline);
  absl::Status Close(const absl::Status& why);

  Endpoint broker_;
  int interrupt_;
  Fd socket_;
  int32_t correlation_id_ = 0;
  std::map<int16_t, std::pair<int16_t, int16_t>> versions_;
};

}  // namespace weir::kafka

#endif  // WEIR_COMMON_KAFKA_CONNECTION_H_
