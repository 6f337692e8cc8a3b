// The store and the writer behind a test's Collector.

#ifndef WEIR_INTERNAL_COLLECTED_H_
#define WEIR_INTERNAL_COLLECTED_H_

#include <deque>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "weir/internal/codec.h"
#include "weir/sink.h"

namespace weir::internal {

// Thread-safe.
class Collected {
 public:
  std::optional<StoredBatch> Open(const Lane& lane);
  absl::Status Commit(const Lane& lane, const Batch& batch, std::string rows);
  // The view lasts as long as this does.
  std::string_view Take();

 private:
  struct Marker {
    FencingToken token;
    std::optional<StoredBatch> batch;
  };

  std::mutex mutex_;
  std::map<std::pair<std::string, int>, Marker> markers_;  // By job and lane.
  std::map<std::pair<BatchId, int>, std::string> rows_;
  std::deque<std::string> taken_;
};

template <typename Row>
class CollectingWriter final : public SinkWriter<Row> {
 public:
  CollectingWriter(Collected& collected, const Lane& lane)
      : collected_(collected), lane_(lane), stored_(collected.Open(lane)) {}

  std::optional<StoredBatch> stored_batch() const override { return stored_; }
  absl::Status Begin(const Batch& /*batch*/) override { return absl::OkStatus(); }
  absl::Status Write(const Row& row) override {
    Codec<Row>::Encode(row, rows_);
    return absl::OkStatus();
  }
  absl::Status Commit(const Batch& batch) override {
    return collected_.Commit(lane_, batch, std::exchange(rows_, {}));
  }

 private:
  Collected& collected_;
  const Lane lane_;
  const std::optional<StoredBatch> stored_;
  std::string rows_;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_COLLECTED_H_
