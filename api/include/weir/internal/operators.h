// The operators that work within a stage. Each refers to its function, which the graph owns.

#ifndef WEIR_INTERNAL_OPERATORS_H_
#define WEIR_INTERNAL_OPERATORS_H_

#include <algorithm>
#include <compare>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "weir/internal/codec.h"
#include "weir/internal/format.h"
#include "weir/internal/graph.h"
#include "weir/internal/traits.h"

namespace weir::internal {

// A second view of a row, for the length of one call. This is how Weir passes on the Records
// that jobs cannot copy.
template <typename T>
T Alias(const T& row) {
  return row;
}
inline Record Alias(const Record& row) { return Record(row.internal_data()); }
template <typename A, typename B>
std::pair<A, B> Alias(const std::pair<A, B>& row) {
  return {Alias(row.first), Alias(row.second)};
}

// Calls `fn(row, emit)`.
template <typename T, typename U, typename Fn>
class RowOperator final : public Consumer<T> {
 public:
  RowOperator(const Wiring& wiring, const Fn& fn) : out_(wiring.children), fn_(fn) {}
  void operator()(const T& row) override { fn_(row, out_.emitter()); }

 private:
  Downstream<U> out_;
  const Fn& fn_;
};

// Keeps a copy of a partition's rows, then calls `fn(partition, rows, emit)`.
template <typename T, typename U, typename Fn>
class PartitionOperator final : public Consumer<T> {
 public:
  PartitionOperator(const Wiring& wiring, const Fn& fn)
      : task_(wiring.task), out_(wiring.children), fn_(fn) {}

  void operator()(const T& row) override { Codec<T>::Encode(row, bytes_); }

  void EndPartition(const PartitionContext& partition) override {
    std::vector<T> rows;
    for (ByteReader in(bytes_); !in.empty();) rows.push_back(Codec<T>::Decode(in));
    const auto call = [&] { return fn_(partition, std::span<const T>(rows), out_.emitter()); };
    if constexpr (std::is_void_v<decltype(call())>) {
      call();
    } else {
      task_.Fail(call());
    }
    bytes_.clear();
  }

 private:
  TaskServices& task_;
  Downstream<U> out_;
  const Fn& fn_;
  std::string bytes_;
};

// Folds a partition into one row with `fn(total, row)`, where `total` is a std::optional<U>& that
// starts as `initial`. Emits it unless it stays empty.
template <typename T, typename U, typename Fn>
class FoldOperator final : public Consumer<T> {
 public:
  FoldOperator(const Wiring& wiring, const Fn& fn, const std::optional<U>& initial)
      : out_(wiring.children), fn_(fn), initial_(initial), total_(initial) {}

  void operator()(const T& row) override {
    OrFailTask([&] { fn_(total_, row); });
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    if (total_.has_value()) out_.Emit(*total_);
    total_ = initial_;
  }

 private:
  Downstream<U> out_;
  const Fn& fn_;
  const std::optional<U>& initial_;
  std::optional<U> total_;
};

// Passes on a task's first rows, as text.
template <typename T>
class HeadOperator final : public Consumer<T> {
 public:
  HeadOperator(const Wiring& wiring, int64_t rows) : out_(wiring.children), left_(rows) {}

  void operator()(const T& row) override {
    if (left_ <= 0) return;
    --left_;
    std::string text;
    AppendText(row, text);
    out_.Emit(text);
  }

 private:
  Downstream<std::string> out_;
  int64_t left_;
};

// Passes on the `k` rows of a partition that score highest, best first. Ties go by the rows' bytes,
// so the result does not depend on how they were partitioned.
template <typename T, typename Fn>
class TopOperator final : public Consumer<T> {
 public:
  TopOperator(const Wiring& wiring, size_t k, const Fn& score)
      : out_(wiring.children), k_(k), score_(score) {}

  void operator()(const T& row) override {
    Entry entry(std::invoke(score_, row), std::string());
    if (heap_.size() == k_ && std::weak_order(entry.first, heap_.front().first) < 0) return;
    Codec<T>::Encode(row, entry.second);
    heap_.push_back(std::move(entry));
    std::ranges::push_heap(heap_, Better);
    if (heap_.size() <= k_) return;
    std::ranges::pop_heap(heap_, Better);
    heap_.pop_back();
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    std::ranges::sort_heap(heap_, Better);
    for (const Entry& entry : heap_) out_.Emit(Decode<T>(entry.second));
    heap_.clear();
  }

 private:
  using Entry = std::pair<Owned<ResultOf<Fn, T>>, std::string>;

  static bool Better(const Entry& a, const Entry& b) {
    const std::weak_ordering order = std::weak_order(a.first, b.first);
    return order == 0 ? a.second < b.second : order > 0;
  }

  Downstream<T> out_;
  size_t k_;
  const Fn& score_;
  std::vector<Entry> heap_;  // The worst is in front.
};

template <typename T>
class ConsoleOperator final : public Consumer<T> {
 public:
  explicit ConsoleOperator(const Wiring& wiring) : task_(wiring.task) {}

  void operator()(const T& row) override {
    line_.clear();
    AppendText(row, line_);
    task_.Print(line_);
  }

 private:
  TaskServices& task_;
  std::string line_;
};

template <typename T, typename Row>
class SinkOperator final : public Consumer<T> {
 public:
  explicit SinkOperator(const Wiring& wiring) : task_(wiring.task), node_(wiring.node) {}

  void operator()(const T& row) override {
    OrFailTask([&] { Write(row); });
  }

 private:
  void Write(const T& row) {
    if (!std::exchange(begun_, true)) {
      writer_ = static_cast<SinkWriter<Row>*>(task_.BeginWrite(node_));
    }
    if (writer_ == nullptr) return;
    absl::Status status = writer_->Write(row);
    if (status.ok()) return;
    // Not an exception: the record's other rows must go on, as they do when no sink is written.
    if (absl::IsOutOfRange(status)) return task_.Reject(std::move(status));
    task_.Fail(std::move(status));
    writer_ = nullptr;
  }

  TaskServices& task_;
  NodeId node_;
  bool begun_ = false;
  SinkWriter<Row>* writer_ = nullptr;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_OPERATORS_H_
