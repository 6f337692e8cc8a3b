#ifndef WEIR_DRIVER_LISTENER_BUS_H_
#define WEIR_DRIVER_LISTENER_BUS_H_

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "common/status.h"
#include "weir/batch.h"

namespace weir::driver {

// Tells listeners of each finished batch, in the order they joined, on the caller's thread.
class ListenerBus {
 public:
  // `name` is for the error if the listener throws.
  void Join(std::string name, std::function<void(const BatchReport&)> listener) {
    listeners_.emplace_back(std::move(name), std::move(listener));
  }

  absl::Status Publish(const BatchReport& report) const {
    for (const auto& listener : listeners_) {
      WEIR_RETURN_IF_ERROR(Annotate(CatchExceptions([&] {
                                      listener.second(report);
                                      return absl::OkStatus();
                                    }),
                                    listener.first));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<std::pair<std::string, std::function<void(const BatchReport&)>>> listeners_;
};

}  // namespace weir::driver

#endif  // WEIR_DRIVER_LISTENER_BUS_H_
