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
#include <string_view>
#include <utility>
#include <vector>

#include "weir/batch.h"
#include "weir/emitter.h"
#include "weir/event_time.h"
#include "weir/internal/building.h"
#include "weir/internal/graph.h"
#include "weir/internal/joins.h"
#include "weir/internal/operators.h"
#include "weir/internal/ranking.h"
#include "weir/internal/shuffle_operators.h"
#include "weir/internal/staging.h"
#include "weir/internal/traits.h"
#include "weir/internal/window_operators.h"
#include "weir/join_options.h"
#include "weir/key_context.h"
#include "weir/sink.h"
#include "weir/state_options.h"
#include "weir/table.h"

namespace weir {

// Prints every row on the driver's standard output, at least once. The members of a pair, tuple
// or struct are separated by tabs, list items by commas, and a Record prints as its value.
struct ConsoleSink {};

struct WriteOptions {
  // How many lanes the sink has, from 1 to 1,024, whatever --lanes says.
  int lanes = 1;
};

template <typename T>
class TimedStream;
template <typename T, typename K, typename S>
class MappedStream;

// A series of batches with rows of type T. It is a cheap handle into the job's graph, valid inside
// the function given to Main() and on its thread. A stream can feed any number of operators, and
// is still computed once. Operators that lead to no output never run.
//
// The job keeps the functions given here, and executors call them from several threads at once,
// long after the function given to Main() has returned: capture by value. A row, and anything it
// points to, is valid only during the call. An exception fails the task, and once its attempts
// are used up, the job, unless --on_bad_record or --on_bad_row covers it.
//
// An operator that takes a `name` keeps state from batch to batch, and the checkpoint knows the
// state by that: up to 64 letters, digits, '_' and '-', and unique among the job's states. A bad
// argument throws std::invalid_argument, which Main() reports as bad usage.
template <typename T>
class Stream {
  // If the rows are pairs.
  using K = typename internal::Keyed<T>::Key;
  using V = typename internal::Keyed<T>::Value;
  template <typename W>
  using With = Stream<std::pair<K, W>>;

 public:
  // `fn(const T&)` returns the new row, which may be a view into the old one.
  template <typename Fn>
  auto Map(Fn fn) const {
    static_assert(
        internal::Maps<Fn, T>,
        "Map's function must take this stream's row, as (const Row&), and return the new row.");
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
      static_assert(std::ranges::range<internal::ResultOf<Fn, T>>,
                    "FlatMap's function must return a range of rows, such as a vector. For one "
                    "row, use Map.");
      using Item = std::ranges::range_value_t<internal::ResultOf<Fn, T>>;
      return Rows<Item>("FlatMap", [fn = std::move(fn)](const T& row, Emitter<Item>& emit) {
        for (const Item& item : std::invoke(fn, row)) emit(item);
      });
    } else {
      using Out = typename internal::Emitted<U, Fn>::Type;
      static_assert(internal::Emits<Fn, Out, const T&>,
                    "FlatMap's function must take this stream's row, as (const Row&), and return a "
                    "range, or take (const Row&, weir::Emitter<Result>&). With an auto parameter, "
                    "the second needs FlatMap<Result>.");
      return Rows<Out>("FlatMap", std::move(fn));
    }
  }

  // Keeps the rows for which `fn(const T&)` is true.
  template <typename Fn>
  Stream Filter(Fn fn) const {
    static_assert(
        internal::Tests<Fn, T>,
        "Filter's function must take this stream's row, as (const Row&), and return a bool.");
    return Rows<T>("Filter", [fn = std::move(fn)](const T& row, Emitter<T>& emit) {
      if (std::invoke(fn, row)) emit(row);
    });
  }

  // Calls `fn(const PartitionContext&, std::span<const T> rows, Emitter<U>& emit)` once for each
  // partition of each batch. The rows are copied for it. Partitions with no input are skipped.
  template <typename U = internal::Deduce, typename Fn>
  auto MapPartitions(Fn fn) const {
    using Out = typename internal::Emitted<U, Fn>::Type;
    static_assert(
        internal::Emits<Fn, Out, const PartitionContext&, std::span<const T>>,
        "MapPartitions's function must take (const weir::PartitionContext&, std::span<const Row>, "
        "weir::Emitter<Result>&). With an auto parameter, it needs MapPartitions<Result>.");
    return Add<Out, internal::PartitionOperator<T, Out, Fn>>(
        {.verb = "MapPartitions", .sees_ranges = true}, std::move(fn));
  }

  // Makes each row a pair of `fn(const T&)` and the row.
  template <typename Fn>
  auto KeyBy(Fn fn) const {
    static_assert(
        internal::Maps<Fn, T>,
        "KeyBy's function must take this stream's row, as (const Row&), and return its key.");
    using Keyed = std::pair<internal::ResultOf<Fn, T>, T>;
    return Rows<Keyed>("KeyBy", [fn = std::move(fn)](const T& row, Emitter<Keyed>& emit) {
      emit({std::invoke(fn, row), internal::Alias(row)});
    });
  }

  // Replaces each value with `fn(const V&)`.
  template <typename Fn>
  auto MapValues(Fn fn) const
    requires internal::Pair<T>
  {
    static_assert(internal::Maps<Fn, V>,
                  "MapValues's function must take the pair's value, as (const Value&), and return "
                  "the new value.");
    using Row = std::pair<K, internal::ResultOf<Fn, V>>;
    return Rows<Row>("MapValues", [fn = std::move(fn)](const T& row, Emitter<Row>& emit) {
      emit({internal::Alias(row.first), std::invoke(fn, row.second)});
    });
  }

  // The rows of both streams, which must have the same slide if either is a window.
  Stream Union(const Stream& other) const {
    const Stream both = Rows<T>("Union", [](const T& row, Emitter<T>& emit) { emit(row); });
    internal::AddParent(*graph_, both.node_, other.node_);
    return both;
  }

  // Spreads each batch's rows round-robin over 1 to 1,024 partitions.
  Stream Repartition(int partitions) const {
    if (partitions < 1 || partitions > 1024) {
      throw std::invalid_argument("Repartition takes 1 to 1024 partitions, not " +
                                  std::to_string(partitions));
    }
    return RoundRobin("Repartition", {.partitions = partitions});
  }

  // One (key, total) for each key of the batch. `fn(V total, const V& value)` returns the new
  // total, and must be associative. It also runs before the shuffle, on each task's rows.
  template <typename Fn>
  Stream ReduceByKey(Fn fn) const
    requires internal::Pair<T>
  {
    return Combine<internal::SplitPair, K, V>("ReduceByKey", std::move(fn));
  }

  // One (key, std::vector of values) for each key of the batch. The values that came from one
  // partition keep their order.
  auto GroupByKey() const
    requires internal::Pair<T>
  {
    return Shuffle<std::pair<K, std::vector<V>>, internal::GroupingWriter<K, V>,
                   internal::GroupingReader<K, V>>("GroupByKey", {});
  }

  // One (row, count) for each distinct row of the batch.
  Stream<std::pair<T, int64_t>> CountByValue() const {
    return Combine<internal::SplitForCount, T, int64_t>("CountByValue", std::plus<>());
  }

  // One row for each batch: its number of rows, which may be 0. After a window, one for each slide.
  Stream<int64_t> Count() const {
    return Fold<int64_t>("Count", 0, [](auto& total, const T& /*row*/) noexcept { ++*total; })
        .RoundRobin("Count", {.partitions = 1, .read_when_empty = true})
        .template Fold<int64_t>("Count", 0,
                                [](auto& total, int64_t part) noexcept { *total += part; })
        .template Add<int64_t, internal::SlideGate<int64_t>>({.verb = "Count"});
  }

  // One row for each batch that has any. `fn(T total, const T& row)` must be associative.
  template <typename Fn>
  Stream Reduce(Fn fn) const {
    RequireReducer<T, Fn>();
    const auto step = [fn = std::move(fn)](std::optional<T>& total, const T& row) {
      total = total.has_value() ? T(fn(std::move(*total), row)) : row;
    };
    return Fold<T>("Reduce", std::nullopt, step)
        .RoundRobin("Reduce", {.partitions = 1})
        .template Fold<T>("Reduce", std::nullopt, step);
  }

  // The `k` rows of each batch with the highest `score(const T&)`, best first. `k` is 1 to
  // 1,000,000.
  template <typename Fn>
  Stream TopK(int64_t k, Fn score) const {
    static_assert(
        internal::Maps<Fn, T>,
        "TopK's function must take this stream's row, as (const Row&), and return its score.");
    if (k < 1 || k > 1'000'000) throw std::invalid_argument("TopK takes a k of 1 to 1000000");
    using Top = internal::TopOperator<T, Fn>;
    return Add<T, Top>({.verb = "TopK"}, static_cast<size_t>(k), score)
        .RoundRobin("TopK", {.partitions = 1})
        .template Add<T, Top>({.verb = "TopK"}, static_cast<size_t>(k), score);
  }

  // These joins match the rows of one batch, as Spark Streaming's do.

  // One (key, (this stream's values, the other's)) for each key of either.
  template <typename W>
  With<std::pair<std::vector<V>, std::vector<W>>> Cogroup(
      const Stream<std::pair<K, W>>& other) const;

  // One (key, (left, right)) for each pair of rows with that key. The outer joins also keep the
  // rows that have no match.
  template <typename W>
  auto Join(const Stream<std::pair<K, W>>& other) const {
    return JoinWith<V, W>(other);
  }
  template <typename W>
  auto LeftOuterJoin(const Stream<std::pair<K, W>>& other) const {
    return JoinWith<V, std::optional<W>>(other);
  }
  template <typename W>
  auto RightOuterJoin(const Stream<std::pair<K, W>>& other) const {
    return JoinWith<std::optional<V>, W>(other);
  }
  template <typename W>
  auto FullOuterJoin(const Stream<std::pair<K, W>>& other) const {
    return JoinWith<std::optional<V>, std::optional<W>>(other);
  }

  // These reach across batches, and also give (key, (left, right)). A result has an event time if
  // both sides have, or for a table if the stream has.

  // Matches the rows of one key whose event times are within the bounds. A match comes out at once,
  // dated as the later of its rows. A row that an outer join keeps comes out under its own time,
  // once the watermark shows that it has no match.
  template <JoinType kType = JoinType::kInner, typename OtherKey, typename W>
  auto IntervalJoin(std::string name, const Stream<std::pair<OtherKey, W>>& other,
                    Between bounds) const
    requires internal::Pair<T>;

  // Matches each row with all that the other stream has had for its key, and will have. A row is
  // forgotten `time_to_live` after its batch, by the batch clock.
  template <typename OtherKey, typename W>
  auto RunningJoin(std::string name, const Stream<std::pair<OtherKey, W>>& other,
                   absl::Duration time_to_live = absl::InfiniteDuration()) const
    requires internal::Pair<T>;

  // Matches each row at once with the table's latest row for its key. Inner or left outer.
  template <JoinType kType = JoinType::kInner, typename OtherKey, typename W>
  auto JoinLatest(std::string name, const Table<OtherKey, W>& table) const
    requires internal::Pair<T> && internal::TableJoinType<kType>;

  // Matches each row with the table as it was at the row's event time, once the watermark has
  // passed that. Inner or left outer.
  template <JoinType kType = JoinType::kInner, typename OtherKey, typename W>
  auto JoinAsOf(std::string name, const Table<OtherKey, W>& table) const
    requires internal::Pair<T> && internal::TableJoinType<kType>;

  // One (key, total since the job began) for each key of the batch. `fn` is as for ReduceByKey.
  template <typename Fn>
  Stream RunningReduceByKey(std::string name, Fn fn) const
    requires internal::Pair<T>;

  // One row for each row: the result of `fn(const K&, const V&, std::optional<S>& state)`, which
  // may set, change or reset the key's state. The rows of one partition come in order.
  template <typename S, typename Fn>
  auto MapWithState(std::string name, Fn fn, StateOptions<internal::Owned<K>, S> options = {}) const
    requires internal::Pair<T>;

  // One (key, state) for every key that has one. In each batch, calls
  // `fn(const std::vector<V>& values, std::optional<S> state)` for every key that has values or a
  // state, and keeps what it returns. So a batch costs in proportion to all keys.
  template <typename S, typename Fn>
  With<S> UpdateStateByKey(std::string name, Fn fn) const
    requires internal::Pair<T>;

  // Calls `on_row(const K&, const V&, Context&, Emitter<U>&)` for each row, and then
  // `on_timer(const K&, const Timer&, Context&, Emitter<U>&)` for each timer that is due. Context
  // is a KeyContext, with the key's state. That is cleared once the key has had no row for
  // `time_to_live`, by the batch clock. Results keep the event time of their row or timer.
  template <typename Context, typename U, typename OnRow, typename OnTimer>
  Stream<U> ProcessByKey(std::string name, OnRow on_row, OnTimer on_timer,
                         absl::Duration time_to_live = absl::InfiniteDuration()) const
    requires internal::Pair<T>;

  // One (key, its `n` best values so far, best first) for each key whose best the batch has
  // changed. `n` is 1 to 10,000. `score(const V&)` returns a number, a string, an absl::Time or a
  // tuple of those, and the highest is the best. A key is forgotten once it has had no row for
  // `time_to_live`, by the batch clock.
  template <typename Fn>
  With<std::vector<V>> RunningTopByKey(std::string name, int64_t n, Fn score,
                                       absl::Duration time_to_live = absl::InfiniteDuration()) const
    requires internal::Pair<T>
  {
    return Rank<false>("RunningTopByKey", std::move(name), {.n = n, .time_to_live = time_to_live},
                       std::move(score));
  }

  // The same for the one value with the latest event time.
  Stream RunningLastByKey(std::string name,
                          absl::Duration time_to_live = absl::InfiniteDuration()) const
    requires internal::Pair<T>
  {
    return Rank<false>("RunningLastByKey", std::move(name), {.time_to_live = time_to_live},
                       internal::ByEventTime());
  }

  // At each slide, the rows of the window.
  Stream Window(std::string name, BatchWindow window) const;

  // At each slide from the first row on, the number of rows in the window.
  Stream<int64_t> CountByWindow(std::string name, BatchWindow window) const;

  // At each slide, one (row, count) for each distinct row of the window.
  Stream<std::pair<T, int64_t>> CountByValueAndWindow(std::string name, BatchWindow window) const;

  // At each slide, one (key, total) for each key of the window. `fn` is as for ReduceByKey.
  template <typename Fn>
  Stream ReduceByKeyAndWindow(std::string name, BatchWindow window, Fn fn) const
    requires internal::Pair<T>;

  // The same, and quicker for a window of many slides: `inverse(V total, const V& part)` takes out
  // of the total what has left the window.
  template <typename Fn, typename Inverse>
  Stream ReduceByKeyAndWindow(std::string name, BatchWindow window, Fn fn, Inverse inverse,
                              ExpiredKeys expired = ExpiredKeys::kDrop) const
    requires internal::Pair<T>;

  // Gives each row the event time `fn(const T&)`, in milliseconds since the Unix epoch, and turns
  // away those from before the watermark. Call it once for an input, before any shuffle. Rows keep
  // their times through Map, FlatMap, Filter, KeyBy, MapValues, Union, ProcessByKey, the joins that
  // reach across batches, and the next four operators.
  template <typename Fn>
  TimedStream<T> WithEventTime(Fn fn, EventTimeOptions options = {}) const;

  // One (key, Windowed total) for each key of each window, once the watermark reaches its end.
  // `windows` is Tumbling, Sliding or Sessions. `fn` is as for ReduceByKey, and must also be
  // commutative. A result's own event time is its window's last millisecond.
  template <typename Windows, typename Fn>
  With<Windowed<V>> ReduceByEventTime(std::string name, Windows windows, Fn fn) const
    requires internal::Pair<T>;

  // As ReduceByEventTime, for the values that RunningTopByKey and RunningLastByKey would keep.
  // `windows` is Tumbling or Sliding.
  template <typename Windows, typename Fn>
  With<Windowed<std::vector<V>>> TopByEventTime(std::string name, Windows windows, int64_t n,
                                                Fn score) const
    requires internal::Pair<T>
  {
    return Rank<true>("TopByEventTime", std::move(name),
                      {.n = n, .windows = internal::ShapeOf(windows)}, std::move(score));
  }
  template <typename Windows>
  With<Windowed<V>> LastByEventTime(std::string name, Windows windows) const
    requires internal::Pair<T>
  {
    return Rank<true>("LastByEventTime", std::move(name), {.windows = internal::ShapeOf(windows)},
                      internal::ByEventTime());
  }

  // Drops a row if one with its key has been let through whose event time is less than `within`
  // away.
  Stream DeduplicateByKey(std::string name, absl::Duration within) const
    requires internal::Pair<T>;

  // Prints the first `rows` rows of each batch, as ConsoleSink would.
  void Print(int64_t rows = 10) const {
    Head(rows).RoundRobin("Print", {.partitions = 1}).Head(rows).Console("");
  }

  // Calls `fn(const PartitionContext&, std::span<const T> rows)` on an executor, for the same
  // partitions as MapPartitions, at least once. Either function may return an absl::Status, and an
  // error then counts as a sink's would: Unavailable is retried for --outage_limit. This one
  // may also throw BadRows.
  template <typename Fn>
  void ForEachPartition(Fn fn) const {
    static_assert(std::invocable<const Fn&, const PartitionContext&, std::span<const T>&>,
                  "ForEachPartition's function must take (const weir::PartitionContext&, "
                  "std::span<const Row>).");
    AddEffect<internal::EffectOperator<T, Fn>>({.verb = "ForEachPartition", .sees_ranges = true},
                                               std::move(fn));
  }

  // Sends the rows to an output. `name` is what the checkpoint and the sink know it by: up to 64
  // letters, digits, '_' and '-', and unique among the job's outputs.
  void Write(std::string name, ConsoleSink /*sink*/) const { Console(std::move(name)); }

  // The same for a Sink<Row>, where T is Row or converts to it, or for a TwoPhaseSink<T>.
  template <typename SinkType>
  void Write(std::string name, std::shared_ptr<SinkType> sink) const {
    WriteTo(std::move(name), sink, sink.get());
  }

  // The same, for a sink with its own number of lanes. The operators before it run on as many cores
  // as ever, and the rows then cross a shuffle that keeps the order of each partition and key.
  template <typename SinkType>
  void Write(std::string name, std::shared_ptr<SinkType> sink, WriteOptions options) const {
    if (options.lanes < 1 || options.lanes > 1024) {
      throw std::invalid_argument("a sink takes 1 to 1024 lanes, not " +
                                  std::to_string(options.lanes));
    }
    Shuffle<T, internal::GatheringWriter<T>, internal::RowReader<T>>(
        "Write", {.partitions = options.lanes, .gathers = true})
        .Write(std::move(name), std::move(sink));
  }

 private:
  friend class Job;
  template <typename>
  friend class Stream;
  template <typename>
  friend class TimedStream;
  template <typename, typename, typename>
  friend class MappedStream;

  Stream(internal::Graph* graph, internal::NodeId node) : graph_(graph), node_(node) {}

  const internal::Node& node() const { return graph_->nodes[node_]; }

  template <typename Kept>
  static void RequireOwned() {
    static_assert(
        !internal::Codec<Kept>::kBorrows,
        "A total or a state outlives the rows it was made from, so it cannot be or hold a view. "
        "Map std::string_view or Record to std::string first.");
  }

  template <typename Total, typename Fn>
  static auto RequireReducer() {  // With auto, the compiler checks here and not at the file's end.
    RequireOwned<Total>();
    static_assert(internal::Maps<Fn, Total, Total>,
                  "A function that adds up values must take (Value total, const Value& value), and "
                  "return the new total as the same type.");
  }

  // Appends a node whose operator is Op(wiring, args...). The node owns the arguments.
  template <typename U, typename Op, typename... Arg>
  Stream<U> Add(internal::Node node, Arg... args) const {
    return {graph_,
            internal::AddNode(*graph_, node_,
                              internal::WithOperator<Op, U>(std::move(node), std::move(args)...))};
  }

  template <typename Op, typename... Arg>
  void AddEffect(internal::Node node, Arg... args) const {
    node.kind = internal::EffectNode();
    internal::AddNode(*graph_, node_,
                      internal::WithOperator<Op, void>(std::move(node), std::move(args)...));
  }

  template <typename U, typename Fn>
  Stream<U> Rows(const char* verb, Fn fn) const {
    return Add<U, internal::RowOperator<T, U, Fn>>({.verb = verb, .timed = node().timed},
                                                   std::move(fn));
  }

  // The rows that this stream's operator gives out on the side.
  template <typename U>
  Stream<U> Port(const char* verb, size_t port) const {
    return {graph_, internal::AddNode(*graph_, node_, internal::PortNode<U>(verb, port))};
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
  Stream<U> Shuffle(const char* verb, internal::ShuffleWriteNode write, const Arg&... args) const {
    return Add<std::string_view, Writer>({.kind = write, .verb = verb}, args...)
        .template Add<U, Reader>({.kind = internal::ShuffleReadNode(), .verb = verb}, args...);
  }

  Stream RoundRobin(const char* verb, internal::ShuffleWriteNode write) const {
    return Shuffle<T, internal::RoundRobinWriter<T>, internal::RowReader<T>>(verb, write);
  }

  template <typename Split, typename Key, typename Total, typename Fn>
  Stream<std::pair<Key, Total>> Combine(const char* verb, const Fn& fn) const {
    RequireReducer<Total, Fn>();
    return Shuffle<std::pair<Key, Total>, internal::CombiningWriter<T, Split, Total, Fn>,
                   internal::CombiningReader<Key, Total, Fn>>(verb, {}, fn);
  }

  // The first half of a keyed shuffle into state. Its rows are buckets.
  template <typename Writer, typename... Arg>
  Stream<std::string_view> IntoState(const char* verb, Arg... args) const {
    return Add<std::string_view, Writer>({.kind = internal::ShuffleWriteNode(), .verb = verb},
                                         std::move(args)...);
  }

  // The second half. `read` is a StateNode, with the state's name.
  template <typename U, typename Reader, typename... Arg>
  Stream<U> FromState(internal::Node read, Arg... args) const {
    read.verb = node().verb;
    return Add<U, Reader>(std::move(read), std::move(args)...);
  }

  template <typename Left, typename Right, typename W>
  With<std::pair<Left, Right>> JoinWith(const Stream<std::pair<K, W>>& other) const;

  // Adds a node that emits these rows as one side's ByteRows.
  internal::NodeId AsSide(internal::Side side) const {
    return Add<internal::ByteRow, internal::SideEncoder<K, V>>(
               {.verb = "Join", .timed = node().timed}, side)
        .node_;
  }

  template <JoinType kType, typename OtherKey, typename W>
  auto JoinBytes(std::string name, const internal::JoinPlan& plan, internal::NodeId right) const;

  template <bool kWindowed, typename Fn>
  auto Rank(const char* verb, std::string name, internal::RankingOptions options, Fn score) const;

  template <typename Split, typename Key, typename Total, typename Fn, typename Inverse>
  Stream<std::pair<Key, Total>> SlideWithInverse(const char* verb, std::string name,
                                                 BatchWindow window, Fn fn, Inverse inverse,
                                                 ExpiredKeys expired) const;

  void Console(std::string name) const {
    AddEffect<internal::ConsoleOperator<T>>({.verb = "Console", .name = std::move(name)});
  }

  template <typename Row>
  void WriteTo(std::string name, const std::shared_ptr<const void>& owner,
               const TwoPhaseSink<Row>* sink) const {
    static_assert(std::same_as<T, Row>,
                  "This sink does not take these rows. Map them to the sink's row type first.");
    internal::AddTwoPhaseOutput<Row>(*graph_, node_, std::move(name), {owner, sink});
  }

  template <typename Row>
  void WriteTo(std::string name, std::shared_ptr<const void> owner, const Sink<Row>* sink) const {
    static_assert(std::convertible_to<const T&, const Row&>,
                  "This sink does not take these rows. Map them to the sink's row type first.");
    internal::AddNode(*graph_, node_,
                      internal::WriteNode<T>(std::move(name), std::move(owner), sink));
  }

  internal::Graph* graph_;
  internal::NodeId node_;
};

// The rows that are on time.
template <typename T>
class TimedStream : public Stream<T> {
 public:
  // The others. They are counted whether or not the job uses this.
  Stream<T> Late() const { return this->template Port<T>("Late", 1); }

 private:
  friend class Stream<T>;
  explicit TimedStream(const Stream<T>& rows) : Stream<T>(rows) {}
};

// What MapWithState's function returned.
template <typename T, typename K, typename S>
class MappedStream : public Stream<T> {
 public:
  // After each batch, every key's state. This costs in proportion to all keys.
  Stream<std::pair<K, S>> Snapshots() const {
    return this->template Port<std::pair<K, S>>("Snapshots", 1);
  }

  // The last state of each key that has timed out, and is removed.
  Stream<std::pair<K, S>> TimedOut() const {
    return this->template Port<std::pair<K, S>>("TimedOut", 2);
  }

 private:
  template <typename>
  friend class Stream;
  explicit MappedStream(const Stream<T>& rows) : Stream<T>(rows) {}
};

}  // namespace weir

#include "weir/internal/stream_inl.h"  // IWYU pragma: export

#endif  // WEIR_STREAM_H_
