#ifndef WEIR_DRIVER_HTTP_RECEIVER_HEALTH_H_
#define WEIR_DRIVER_HTTP_RECEIVER_HEALTH_H_

#include <cstdint>
#include <map>
#include <string>
#include <utility>

#include "absl/time/time.h"
#include "proto/messages.pb.h"

namespace weir::driver {

// Which receivers are failing, from the messages that the driver and its executors exchange.
//
// A receiver that has failed is started again and again, and is running for part of that time. So
// its error stands until it stores a block, or has run for clearly longer than it took to fail. For
// one thread.
class ReceiverHealth {
 public:
  void OnOrders(const proto::ReceiverOrders& orders, absl::Time now);
  void OnBlock(const proto::BlockReport& block);
  void OnEnded(const proto::ReceiverEnded& ended, absl::Time now);

  // Empty if it is not failing.
  std::string ErrorOf(const std::string& input, int index, absl::Time now) const;

 private:
  struct Receiver {
    int64_t run = 0;
    absl::Time started = absl::InfiniteFuture();  // Infinite between runs.
    std::string error;
    absl::Duration probation;
  };

  Receiver* Find(int64_t run);

  std::map<std::pair<std::string, int>, Receiver> receivers_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_HTTP_RECEIVER_HEALTH_H_
