// The two ends of each kind of shuffle. A bucket is rows end to end; a keyed row is its key's
// bytes, with their length in front, and then its value.

#ifndef WEIR_INTERNAL_SHUFFLE_OPERATORS_H_
#define WEIR_INTERNAL_SHUFFLE_OPERATORS_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "weir/internal/codec.h"
#include "weir/internal/graph.h"
#include "weir/internal/key_index.h"

namespace weir::internal {

template <typename V>
void AppendKeyed(std::string_view key, const V& value, std::span<std::string> buckets) {
  std::string& bucket = buckets[PartitionOfKey(key, buckets.size())];
  AppendSized(key, bucket);
  Codec<V>::Encode(value, bucket);
}

// Decodes each bucket as rows of type Stored, which stay valid until the task ends.
template <typename Stored, typename Derived>
class BucketReader : public Consumer<std::string_view> {
 public:
  void operator()(const std::string_view& bucket) final {
    for (ByteReader in(bucket); !in.empty();) {
      Stored row = Codec<Stored>::Decode(in);
      if (!in.ok()) return task_.Fail(absl::InternalError("shuffle data is malformed"));
      static_cast<Derived*>(this)->Add(std::move(row));
    }
  }

 private:
  friend Derived;
  explicit BucketReader(const Wiring& wiring) : task_(wiring.task) {}

  TaskServices& task_;
};

// Deals rows out in turn.
template <typename T>
class RoundRobinWriter final : public Consumer<T> {
 public:
  explicit RoundRobinWriter(const Wiring& wiring) : buckets_(wiring.task.Buckets(wiring.node)) {}

  void operator()(const T& row) override {
    Codec<T>::Encode(row, buckets_[next_]);
    if (++next_ == buckets_.size()) next_ = 0;
  }

  void EndPartition(const PartitionContext& partition) override {
    turn_ = static_cast<size_t>(partition.batch.id.value() + partition.index);
  }

  // Otherwise every task's first row would go to the first partition.
  void Finish() override {
    std::ranges::rotate(buckets_,
                        buckets_.begin() + static_cast<ptrdiff_t>(turn_ % buckets_.size()));
  }

 private:
  std::span<std::string> buckets_;
  size_t next_ = 0;
  size_t turn_ = 0;
};

template <typename T>
class RowReader final : public BucketReader<T, RowReader<T>> {
 public:
  explicit RowReader(const Wiring& wiring)
      : BucketReader<T, RowReader>(wiring), out_(wiring.children) {}
  void Add(const T& row) { out_.Emit(row); }

 private:
  Downstream<T> out_;
};

// One value for each key, merged with `total = fn(total, value)`.
template <typename V, typename Fn>
class Combiner {
 public:
  explicit Combiner(const Fn& fn) : fn_(fn) {}

  void Add(std::string_view key, const V& value) {
    const size_t number = keys_.Intern(key);
    if (number == totals_.size()) {
      totals_.push_back({value});
    } else {
      totals_[number].value = fn_(std::move(totals_[number].value), value);
    }
  }

  template <typename Visit>
  void Drain(const Visit& visit) {
    for (size_t i = 0; i < totals_.size(); ++i) visit(keys_.key(i), std::move(totals_[i].value));
  }

 private:
  struct Total {  // Keeps std::vector<bool> out.
    V value;
  };

  const Fn& fn_;
  KeyIndex keys_;
  std::vector<Total> totals_;
};

// Combines on the map side. `Split` has static Key(row) and Value(row).
template <typename T, typename Split, typename V, typename Fn>
class CombiningWriter final : public Consumer<T> {
 public:
  CombiningWriter(const Wiring& wiring, const Fn& fn)
      : buckets_(wiring.task.Buckets(wiring.node)), combiner_(fn) {}

  void operator()(const T& row) override {
    combiner_.Add(KeyBytes(Split::Key(row), scratch_), Split::Value(row));
  }

  void Finish() override {
    combiner_.Drain([this](std::string_view key, const V& v) { AppendKeyed(key, v, buckets_); });
  }

 private:
  std::span<std::string> buckets_;
  Combiner<V, Fn> combiner_;
  std::string scratch_;
};

struct SplitPair {
  static const auto& Key(const auto& row) { return row.first; }
  static const auto& Value(const auto& row) { return row.second; }
};

struct SplitForCount {
  static const auto& Key(const auto& row) { return row; }
  static int64_t Value(const auto& /*row*/) { return 1; }
};

template <typename K, typename V, typename Fn>
class CombiningReader final
    : public BucketReader<std::pair<std::string_view, V>, CombiningReader<K, V, Fn>> {
 public:
  CombiningReader(const Wiring& wiring, const Fn& fn)
      : CombiningReader::BucketReader(wiring), out_(wiring.children), combiner_(fn) {}

  void Add(const std::pair<std::string_view, V>& row) { combiner_.Add(row.first, row.second); }

  void EndPartition(const PartitionContext& /*partition*/) override {
    combiner_.Drain([this](std::string_view key, V&& total) {
      out_.Emit({KeyFromBytes<K>(key), std::move(total)});
    });
  }

 private:
  Downstream<std::pair<K, V>> out_;
  Combiner<V, Fn> combiner_;
};

template <typename K, typename V>
class GroupingWriter final : public Consumer<std::pair<K, V>> {
 public:
  explicit GroupingWriter(const Wiring& wiring) : buckets_(wiring.task.Buckets(wiring.node)) {}

  void operator()(const std::pair<K, V>& row) override {
    AppendKeyed(KeyBytes(row.first, scratch_), row.second, buckets_);
  }

 private:
  std::span<std::string> buckets_;
  std::string scratch_;
};

template <typename K, typename V>
class GroupingReader final
    : public BucketReader<std::pair<std::string_view, V>, GroupingReader<K, V>> {
 public:
  explicit GroupingReader(const Wiring& wiring)
      : GroupingReader::BucketReader(wiring), out_(wiring.children) {}

  void Add(std::pair<std::string_view, V> row) {
    const size_t number = keys_.Intern(row.first);
    if (number == groups_.size()) groups_.emplace_back();
    groups_[number].push_back(std::move(row.second));
  }

  void EndPartition(const PartitionContext& /*partition*/) override {
    for (size_t i = 0; i < groups_.size(); ++i) {
      out_.Emit({KeyFromBytes<K>(keys_.key(i)), std::move(groups_[i])});
    }
  }

 private:
  Downstream<std::pair<K, std::vector<V>>> out_;
  KeyIndex keys_;
  std::vector<std::vector<V>> groups_;
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_SHUFFLE_OPERATORS_H_
