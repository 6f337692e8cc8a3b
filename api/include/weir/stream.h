// The operators of a job.

#ifndef WEIR_STREAM_H_
#define WEIR_STREAM_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <ranges>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "weir/batch.h"
#include "weir/emitter.h"
#include "weir/internal/graph.h"
#include "weir/internal/operators.h"
#include "weir/internal/shuffle_operators.h"
#include "weir/internal/traits.h"
#include "weir/sink.h"

namespace weir {

// Prints every row on the driver's standard output, at least once. The members of a pair, tuple
// or struct are separated by tabs, list items by commas, and a Record prints as its value.
struct ConsoleSink {};

// A series of batches with rows of type T. It is a cheap handle into the job's graph, valid inside
// the function given to Main() and on its thread. A stream can feed any number of operators, and
// is still computed once. Operators that lead to no output never run.
//
// The job keeps the functions given here, and executors call them from several threads at once,
// long after the function given to Main() has returned: capture by value. A row, and anything it
// points to, is valid only during the call. An exception fails the task, and once its attempts
// are used up, the job.
template <typename T>
class Stream {
 public:
  // `fn(const T&)` returns the new row, which may be a view into the old one.
  template <typename Fn>
  auto Map(Fn fn) const {
    using U = internal::ResultOf<Fn, T>;
    return Rows<U>("Map", [fn = std::move(fn)](const T& row, Emitter<U>& emit) {
      emit(std::invoke(fn, row));
    });
  }

  // `fn(const T&, Emitter<U>& emit)` emits any number of rows, or `fn(const T&)` returns a range
  // of them. U has to be spelt out only for a lambda with `auto` parameters that emits.
  template <typename U = internal::Deduce, typename Fn>
  auto FlatMap(Fn fn) const {
    if constexpr (std::invocable<const Fn&, const T&>) {
      using Item = std::ranges::range_value_t<internal::ResultOf<Fn, T>>;
      return Rows<Item>("FlatMap", [fn = std::move(fn)](const T& row, Emitter<Item>& emit) {
        for (const Item& item : std::invoke(fn, row)) emit(item);
      });
    } else {
      return Rows<typename internal::Emitted<U, Fn>::Type>("FlatMap", std::move(fn));
    }
  }

  // Keeps the rows for which `fn(const T&)` is true.
  template <typename Fn>
  Stream Filter(Fn fn) const {
    return Rows<T>("Filter", [fn = std::move(fn)](const T& row, Emitter<T>& emit) {
      if (std::invoke(fn, row)) emit(row);
    });
  }

  // Calls `fn(const PartitionContext&, std::span<const T> rows, Emitter<U>& emit)` once for each
  // partition of each batch. The rows are copied for it. Partitions with no input are skipped.
  template <typename U = internal::Deduce, typename Fn>
  auto MapPartitions(Fn fn) const {
    using Out = typename internal::Emitted<U, Fn>::Type;
    return Add<Out, internal::PartitionOperator<T, Out, Fn>>({.verb = "MapPartitions"},
                                                             std::move(fn));
  }

  // Makes each row a pair of `fn(const T&)` and the row.
  template <typename Fn>
  auto KeyBy(Fn fn) const {
    using Keyed = std::pair<internal::ResultOf<Fn, T>, T>;
    return Rows<Keyed>("KeyBy", [fn = std::move(fn)](const T& row, Emitter<Keyed>& emit) {
      emit({std::invoke(fn, row), internal::Alias(row)});
    });
  }

  // The rows of both streams.
  Stream Union(const Stream& other) const {
    const Stream both = Rows<T>("Union", [](const T& row, Emitter<T>& emit) { emit(row); });
    graph_->nodes[both.node_].parents.push_back(other.node_);
    return both;
  }

  // Deals each batch's rows out evenly over 1 to 1,024 partitions. Throws std::invalid_argument
  // for another number.
  Stream Repartition(int partitions) const {
    if (partitions < 1 || partitions > 1024) {
      throw std::invalid_argument("Repartition takes 1 to 1024 partitions, not " +
                                  std::to_string(partitions));
    }
    return Deal({.verb = "Repartition", .partitions = partitions});
  }

  // One (key, total) for each key of the batch. `fn(V total, const V& value)` returns the new
  // total, and must be associative. It also runs before the shuffle, on each task's rows.
  template <typename Fn>
  Stream ReduceByKey(Fn fn) const
    requires internal::Pair<T>
  {
    return Combine<internal::SplitPair, typename T::first_type, typename T::second_type>(
        "ReduceByKey", std::move(fn));
  }

  // One (key, std::vector of values) for each key of the batch. The values that came from one
  // partition keep their order.
  auto GroupByKey() const
    requires internal::Pair<T>
  {
    using K = typename T::first_type;
    using V = typename T::second_type;
    return Shuffle<std::pair<K, std::vector<V>>, internal::GroupingWriter<K, V>,
                   internal::GroupingReader<K, V>>({.verb = "GroupByKey"});
  }

  // One (row, count) for each distinct row of the batch.
  Stream<std::pair<T, int64_t>> CountByValue() const {
    return Combine<internal::SplitForCount, T, int64_t>("CountByValue", std::plus<int64_t>());
  }

  // One row for each batch: its number of rows, which may be 0.
  Stream<int64_t> Count() const {
    return Fold<int64_t>("Count", 0, [](auto& total, const T& /*row*/) { ++*total; })
        .Deal({.verb = "Count", .partitions = 1, .read_when_empty = true})
        .template Fold<int64_t>("Count", 0, [](auto& total, int64_t part) { *total += part; });
  }

  // One row for each batch that has any. `fn(T total, const T& row)` must be associative.
  template <typename Fn>
  Stream Reduce(Fn fn) const {
    RequireOwned<T>();
    const auto step = [fn = std::move(fn)](std::optional<T>& total, const T& row) {
      total = total.has_value() ? T(fn(std::move(*total), row)) : row;
    };
    return Fold<T>("Reduce", std::nullopt, step)
        .Deal({.verb = "Reduce", .partitions = 1})
        .template Fold<T>("Reduce", std::nullopt, step);
  }

  // Prints the first `rows` rows of each batch, as ConsoleSink would.
  void Print(int64_t rows = 10) const {
    Head(rows).Deal({.verb = "Print", .partitions = 1}).Head(rows).Console("");
  }

  // Calls `fn(const PartitionContext&, std::span<const T> rows)` on an executor, for the same
  // partitions as MapPartitions, at least once. Either function may return an absl::Status, and an
  // error then counts as a sink's would: Unavailable is retried for --outage_limit.
  template <typename Fn>
  void ForEachPartition(Fn fn) const {
    auto call = [fn = std::move(fn)](const PartitionContext& partition, std::span<const T> rows,
                                     Emitter<T>& /*emit*/) { return fn(partition, rows); };
    Add<T, internal::PartitionOperator<T, T, decltype(call)>>(
        {.kind = internal::NodeKind::kEffect, .verb = "ForEachPartition"}, std::move(call));
  }

  // Sends the rows to an output. `name` is what the checkpoint and the sink know it by: up to 64
  // letters, digits, '_' and '-', and unique among the job's outputs.
  void Write(std::string name, ConsoleSink /*sink*/) const { Console(std::move(name)); }

  // The same for a Sink<Row>, where T is Row or converts to it.
  template <typename SinkType>
  void Write(std::string name, std::shared_ptr<SinkType> sink) const {
    WriteTo(std::move(name), sink, sink.get());
  }

 private:
  friend class Job;
  template <typename>
  friend class Stream;

  Stream(internal::Graph* graph, internal::NodeId node) : graph_(graph), node_(node) {}

  template <typename V>
  static void RequireOwned() {
    static_assert(!internal::Codec<V>::kBorrows,
                  "A total outlives the rows it was made from, so it cannot be or hold a view. "
                  "Map std::string_view or Record to std::string first.");
  }

  // Appends a node whose operator is Op(wiring, args...). The node owns the arguments.
  template <typename U, typename Op, typename... Arg>
  Stream<U> Add(internal::Node node, Arg... args) const {
    node.parents = {node_};
    node.make = [owned = std::make_shared<const std::tuple<Arg...>>(std::move(args)...)](
                    const internal::Wiring& wiring) {
      return std::apply([&](const Arg&... arg) { return std::make_unique<Op>(wiring, arg...); },
                        *owned);
    };
    graph_->nodes.push_back(std::move(node));
    return {graph_, static_cast<internal::NodeId>(graph_->nodes.size() - 1)};
  }

  template <typename U, typename Fn>
  Stream<U> Rows(const char* verb, Fn fn) const {
    return Add<U, internal::RowOperator<T, U, Fn>>({.verb = verb}, std::move(fn));
  }

  template <typename U, typename Fn>
  Stream<U> Fold(const char* verb, std::optional<U> initial, Fn fn) const {
    return Add<U, internal::FoldOperator<T, U, Fn>>({.verb = verb}, std::move(fn),
                                                    std::move(initial));
  }

  Stream<std::string> Head(int64_t rows) const {
    return Add<std::string, internal::HeadOperator<T>>({.verb = "Print"}, rows);
  }

  template <typename U, typename Writer, typename Reader, typename... Arg>
  Stream<U> Shuffle(internal::Node write, const Arg&... args) const {
    write.kind = internal::NodeKind::kShuffleWrite;
    internal::Node read{.kind = internal::NodeKind::kShuffleRead, .verb = write.verb};
    return Add<U, Writer>(std::move(write), args...)
        .template Add<U, Reader>(std::move(read), args...);
  }

  Stream Deal(internal::Node write) const {
    return Shuffle<T, internal::RoundRobinWriter<T>, internal::RowReader<T>>(std::move(write));
  }

  template <typename Split, typename K, typename V, typename Fn>
  Stream<std::pair<K, V>> Combine(const char* verb, const Fn& fn) const {
    RequireOwned<V>();
    return Shuffle<std::pair<K, V>, internal::CombiningWriter<T, Split, V, Fn>,
                   internal::CombiningReader<K, V, Fn>>({.verb = verb}, fn);
  }

  void Console(std::string name) const {
    Add<T, internal::ConsoleOperator<T>>(
        {.kind = internal::NodeKind::kEffect, .verb = "Console", .name = std::move(name)});
  }

  template <typename Row>
  void WriteTo(std::string name, std::shared_ptr<const void> owner, const Sink<Row>* sink) const {
    static_assert(std::convertible_to<const T&, const Row&>,
                  "This sink does not take these rows. Map them to the sink's row type first.");
    Add<T, internal::SinkOperator<T, Row>>({
        .kind = internal::NodeKind::kSink,
        .verb = "Write",
        .name = std::move(name),
        .describe = [sink](const OutputInfo& output) { return sink->Describe(output); },
        .open = [owner = std::move(owner), sink](const Lane& lane) { return sink->Open(lane); },
    });
  }

  internal::Graph* graph_;
  internal::NodeId node_;
};

}  // namespace weir

#endif  // WEIR_STREAM_H_
