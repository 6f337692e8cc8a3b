#ifndef WEIR_EXECUTOR_REPORTER_H_
#define WEIR_EXECUTOR_REPORTER_H_

#include <atomic>
#include <functional>
#include <optional>
#include <string>
#include <utility>

#include "common/mutex.h"
#include "executor/session.h"
#include "proto/messages.pb.h"

namespace weir::executor {

// Sends tasks' results, and keeps a driver that has asked up to date on what the executor holds.
// The figures travel with the results, so they seldom cost the driver a message. Thread-safe.
class Reporter {
 public:
  explicit Reporter(std::function<proto::Usage()> measure) : measure_(std::move(measure)) {}

  // Names the session whose driver has asked, or none.
  void SetAsker(const Session* session) {
    const MutexLock lock(mutex_);
    asker_ = session;
    told_.reset();
  }

  // Sends the report, unless it has neither results nor news. Waits while the driver is not
  // reading.
  void Send(const Session& session, proto::ToDriver report) {
    if (asker_ != &session) return SendIfAny(session, std::move(report));
    // Held while it is sent, or older figures could overtake newer ones.
    const MutexLock lock(mutex_);
    const proto::Usage usage = measure_();
    if (std::string bytes = usage.SerializeAsString(); asker_ == &session && bytes != told_) {
      told_ = std::move(bytes);
      *report.mutable_usage() = usage;
    }
    SendIfAny(session, std::move(report));
  }

 private:
  static void SendIfAny(const Session& session, proto::ToDriver report) {
    if (report.has_usage() || !report.results().empty()) session.link->Send(std::move(report));
  }

  const std::function<proto::Usage()> measure_;
  Mutex mutex_;
  std::atomic<const Session*> asker_ = nullptr;  // It changes under the mutex.
  std::optional<std::string> told_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace weir::executor

#endif  // WEIR_EXECUTOR_REPORTER_H_
