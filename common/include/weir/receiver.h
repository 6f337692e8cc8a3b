// The interface for sources other than Kafka: job.Receive(std::make_shared<MySource>()).

#ifndef WEIR_RECEIVER_H_
#define WEIR_RECEIVER_H_

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/status.h"

namespace weir {

// Where a receiver puts its records. Weir owns it. Any thread may call it until Run() returns.
class ReceiverContext {
 public:
  // Which of the input's receivers this is, from 0. Its records have this as their partition.
  virtual int index() const = 0;

  // Whether Run() should return. What is stored until it does still counts in a clean stop.
  virtual bool stopping() const = 0;

  // Copies a record into the current block, first waiting for the rate limit and for room. Throws
  // std::length_error for a record over --max_record_mb.
  virtual void Store(std::string_view value, std::optional<std::string_view> key) = 0;
  void Store(std::string_view value) { Store(value, std::nullopt); }

  // Ends the current block and waits until the driver has it, with a checkpoint durably. After
  // true, all that was stored may be acknowledged to its source. False means that it may be lost.
  [[nodiscard]] virtual bool Sync() = 0;

 protected:
  ~ReceiverContext() = default;
};

// Every process makes its own as it builds the graph, so a constructor should only keep its
// options.
class Receiver {
 public:
  virtual ~Receiver() = default;

  // Called on an executor, on a thread of its own for each of the input's receivers. It should look
  // at stopping() several times a second.
  //
  // When it returns, it is started again after a pause, perhaps elsewhere; but under --drain, OK
  // means that the source is used up. Errors and exceptions count as those of a sink do, and the
  // count starts again once it stores something or runs for 30 s.
  virtual absl::Status Run(ReceiverContext& context) const = 0;
};

struct ReceiverOptions {
  // What the checkpoint knows this input by. Each input of a job needs its own.
  std::string name = "receiver";
  int receivers = 1;  // Up to 1,024.
};

}  // namespace weir

#endif  // WEIR_RECEIVER_H_
