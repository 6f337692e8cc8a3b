// The options of the operators that keep state by the batch clock. All are plain values.

#ifndef WEIR_STATE_OPTIONS_H_
#define WEIR_STATE_OPTIONS_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/time/time.h"

namespace weir {

// At each multiple of `slide` since the Unix epoch, the batches of the last `length`. Both must be
// multiples of --batch_interval.
struct BatchWindow {
  absl::Duration length;
  absl::Duration slide;
};

// What a window with an inverse does with a key once all its rows have left.
enum class ExpiredKeys : uint8_t {
  kDrop,
  kKeep,  // Emits it for ever with what the inverse left, as Spark does. The state only grows.
};

template <typename K, typename S>
struct StateOptions {
  // A key's state is removed once it has had no row for this long, by the batch clock.
  absl::Duration timeout = absl::InfiniteDuration();
  // What the state starts as. It is ignored once the checkpoint has the state.
  std::vector<std::pair<K, S>> initial{};
};

}  // namespace weir

#endif  // WEIR_STATE_OPTIONS_H_
