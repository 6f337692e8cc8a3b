// How Stream's joins and stateful operators are put together. Only weir/stream.h includes this.

#ifndef WEIR_INTERNAL_STREAM_INL_H_
#define WEIR_INTERNAL_STREAM_INL_H_

#include "weir/internal/event_time_operators.h"
#include "weir/internal/process_operator.h"
#include "weir/internal/state_operators.h"
#include "weir/internal/state_type.h"
#include "weir/internal/window_operators.h"

namespace weir {

template <typename T>
template <typename W>
auto Stream<T>::Cogroup(const Stream<std::pair<K, W>>& other) const
    -> With<std::pair<std::vector<V>, std::vector<W>>> {
  using Either = std::pair<std::optional<V>, std::optional<W>>;
  return MapValues([](const V& left) { return Either(internal::Alias(left), std::nullopt); })
      .Union(other.MapValues(
          [](const W& right) { return Either(std::nullopt, internal::Alias(right)); }))
      .GroupByKey()
      .MapValues([](const std::vector<Either>& values) {
        std::pair<std::vector<V>, std::vector<W>> sides;
        for (const auto& [left, right] : values) {
          if (left) {
            sides.first.push_back(internal::Alias(*left));
          } else {
            sides.second.push_back(internal::Alias(*right));
          }
        }
        return sides;
      });
}

// A side may be missing if its type here is not its own, but an optional of that.
template <typename T>
template <typename Left, typename Right, typename W>
auto Stream<T>::JoinWith(const Stream<std::pair<K, W>>& other) const
    -> With<std::pair<Left, Right>> {
  using Row = std::pair<K, std::pair<Left, Right>>;
  return Cogroup(other).template Rows<Row>("Join", [](const auto& group, Emitter<Row>& emit) {
    using internal::Alias;
    const auto& [lefts, rights] = group.second;
    const auto match = [&](Left left, Right right) {
      emit(Row(Alias(group.first), std::pair<Left, Right>(std::move(left), std::move(right))));
    };
    for (const V& left : lefts) {
      for (const W& right : rights) match(Left(Alias(left)), Right(Alias(right)));
      if constexpr (!std::same_as<Right, W>) {
        if (rights.empty()) match(Left(Alias(left)), Right());
      }
    }
    if constexpr (!std::same_as<Left, V>) {
      if (!lefts.empty()) return;
      for (const W& right : rights) match(Left(), Right(Alias(right)));
    }
  });
}

template <typename T>
template <typename Fn>
Stream<T> Stream<T>::RunningReduceByKey(std::string name, Fn fn) const
  requires internal::Pair<T>
{
  RequireReducer<V, Fn>();
  return IntoState<internal::CombiningWriter<T, internal::SplitPair, V, Fn>>("RunningReduceByKey",
                                                                             fn)
      .template FromState<T, internal::RunningReducer<K, V, Fn>>(
          {.kind = internal::StateNode{internal::StateType<K, V>("a value by key")},
           .name = std::move(name),
           .rests = true},
          fn);
}

template <typename T>
template <typename S, typename Fn>
auto Stream<T>::MapWithState(std::string name, Fn fn,
                             StateOptions<internal::Owned<K>, S> options) const
  requires internal::Pair<T>
{
  RequireOwned<S>();
  static_assert(
      std::invocable<const Fn&, const K&, const V&, std::optional<S>&>,
      "MapWithState's function must take (const Key&, const Value&, std::optional<State>&).");
  if (options.timeout != absl::InfiniteDuration()) {
    internal::WholeMilliseconds("a state's timeout", options.timeout);
  }
  using U =
      std::remove_cvref_t<std::invoke_result_t<const Fn&, const K&, const V&, std::optional<S>&>>;
  const internal::RowType states = internal::RowType::Of<std::pair<K, S>>();
  return MappedStream<U, K, S>(
      IntoState<internal::GroupingWriter<K, V>>("MapWithState")
          .template FromState<U, internal::StateMapper<K, V, S, U, Fn>>(
              {.kind = internal::StateNode{internal::StateType<K, S>("a value by key")},
               .name = std::move(name),
               .side_outputs = {states, states}},
              std::move(fn), std::move(options)));
}

template <typename T>
template <typename S, typename Fn>
auto Stream<T>::UpdateStateByKey(std::string name, Fn fn) const -> With<S>
  requires internal::Pair<T>
{
  RequireOwned<S>();
  static_assert(
      std::invocable<const Fn&, const std::vector<V>&, std::optional<S>>,
      "UpdateStateByKey's function must take (const std::vector<Value>&, std::optional<State>), "
      "and return the new state.");
  return IntoState<internal::GroupingWriter<K, V>>("UpdateStateByKey")
      .template FromState<std::pair<K, S>, internal::StateUpdater<K, V, S, Fn>>(
          {.kind = internal::StateNode{internal::StateType<K, S>("a value by key")},
           .name = std::move(name)},
          std::move(fn));
}

template <typename T>
Stream<T> Stream<T>::Window(std::string name, BatchWindow window) const {
  const internal::WindowShape shape = internal::ShapeOf(*graph_, node_, window);
  return IntoState<internal::PartitionWriter<T>>("Window")
      .template FromState<T, internal::RowWindow<T>>(
          {.kind = internal::StateNode{internal::StateType<int32_t, T>("a window of rows, " +
                                                                       shape.Describe())},
           .name = std::move(name),
           .slide_ms = shape.slide},
          shape);
}

template <typename T>
template <typename Split, typename Key, typename Total, typename Fn, typename Inverse>
Stream<std::pair<Key, Total>> Stream<T>::SlideWithInverse(const char* verb, std::string name,
                                                          BatchWindow window, Fn fn,
                                                          Inverse inverse,
                                                          ExpiredKeys expired) const {
  RequireReducer<Total, Fn>();
  RequireReducer<Total, Inverse>();
  const internal::WindowShape shape = internal::ShapeOf(*graph_, node_, window);
  return IntoState<internal::CombiningWriter<T, Split, Total, Fn>>(verb, fn)
      .template FromState<std::pair<Key, Total>, internal::InverseWindow<Key, Total, Fn, Inverse>>(
          {.kind = internal::StateNode{internal::StateType<Key, Total>(
               "a window with an inverse, " + shape.Describe())},
           .name = std::move(name),
           .slide_ms = shape.slide},
          shape, fn, std::move(inverse), expired);
}

template <typename T>
Stream<int64_t> Stream<T>::CountByWindow(std::string name, BatchWindow window) const {
  return SlideWithInverse<internal::SplitForTotal, bool, int64_t>(
             "CountByWindow", std::move(name), window, std::plus<int64_t>(), std::minus<int64_t>(),
             ExpiredKeys::kKeep)
      .Map(&std::pair<bool, int64_t>::second);
}

template <typename T>
Stream<std::pair<T, int64_t>> Stream<T>::CountByValueAndWindow(std::string name,
                                                               BatchWindow window) const {
  return SlideWithInverse<internal::SplitForCount, T, int64_t>(
      "CountByValueAndWindow", std::move(name), window, std::plus<int64_t>(), std::minus<int64_t>(),
      ExpiredKeys::kDrop);
}

template <typename T>
template <typename Fn>
Stream<T> Stream<T>::ReduceByKeyAndWindow(std::string name, BatchWindow window, Fn fn) const
  requires internal::Pair<T>
{
  RequireReducer<V, Fn>();
  const internal::WindowShape shape = internal::ShapeOf(*graph_, node_, window);
  return IntoState<internal::CombiningWriter<T, internal::SplitPair, V, Fn>>("ReduceByKeyAndWindow",
                                                                             fn)
      .template FromState<T, internal::PaneWindow<K, V, Fn>>(
          {.kind = internal::StateNode{internal::StateType<K, V>("a window of totals, " +
                                                                 shape.Describe())},
           .name = std::move(name),
           .slide_ms = shape.slide},
          shape, fn);
}

template <typename T>
template <typename Fn, typename Inverse>
Stream<T> Stream<T>::ReduceByKeyAndWindow(std::string name, BatchWindow window, Fn fn,
                                          Inverse inverse, ExpiredKeys expired) const
  requires internal::Pair<T>
{
  return SlideWithInverse<internal::SplitPair, K, V>(
      "ReduceByKeyAndWindow", std::move(name), window, std::move(fn), std::move(inverse), expired);
}

template <typename T>
template <typename Fn>
TimedStream<T> Stream<T>::WithEventTime(Fn fn, EventTimeOptions options) const {
  static_assert(std::is_invocable_r_v<int64_t, const Fn&, const T&>,
                "WithEventTime's function must take this stream's row, as (const Row&), and return "
                "milliseconds since 1970. For an absl::Time, use absl::ToUnixMillis.");
  internal::WholeMilliseconds("max_delay", options.max_delay, 0);
  if (options.sets_max_ahead()) internal::WholeMilliseconds("max_ahead", options.max_ahead, 0);
  if (options.sets_idle_after() && options.idle_after != absl::InfiniteDuration()) {
    internal::WholeMilliseconds("idle_after", options.idle_after);
  }
  return TimedStream<T>(
      Add<T, internal::Stamper<T, Fn>>({.kind = internal::TransformNode{options},
                                        .verb = "WithEventTime",
                                        .timed = true,
                                        .side_outputs = {internal::RowType::Of<T>()}},
                                       std::move(fn), internal::AheadLimit(*graph_, options)));
}

template <typename T>
template <typename Windows, typename Fn>
auto Stream<T>::ReduceByEventTime(std::string name, Windows windows, Fn fn) const
    -> With<Windowed<V>>
  requires internal::Pair<T>
{
  RequireReducer<V, Fn>();
  constexpr const char* kVerb = "ReduceByEventTime";
  internal::RequireEventTime(kVerb, node());
  using Row = std::pair<K, Windowed<V>>;
  internal::Node read{.name = std::move(name), .timed = true, .rests = true};
  if constexpr (std::same_as<Windows, Sessions>) {
    const int64_t gap = internal::WholeMilliseconds("a session's gap", windows.gap);
    read.kind = internal::StateNode{
        internal::StateType<K, V>("sessions with a gap of " + std::to_string(gap) + " ms")};
    read.time_use = {.length_ms = gap};
    return IntoState<internal::TimedWriter<K, V>>(kVerb)
        .template FromState<Row, internal::SessionReducer<K, V, Fn>>(std::move(read), gap,
                                                                     std::move(fn));
  } else {
    const internal::WindowShape shape = internal::ShapeOf(windows);
    read.kind =
        internal::StateNode{internal::StateType<K, V>("event-time windows, " + shape.Describe())};
    read.time_use = shape.Use();
    return IntoState<internal::PaneWriter<K, V, Fn>>(kVerb, shape, fn)
        .template FromState<Row, internal::SlidingReducer<K, V, Fn>>(std::move(read), shape, fn);
  }
}

template <typename T>
Stream<T> Stream<T>::DeduplicateByKey(std::string name, absl::Duration within) const
  requires internal::Pair<T>
{
  internal::RequireEventTime("DeduplicateByKey", node());
  return IntoState<internal::TimedWriter<K, V>>("DeduplicateByKey")
      .template FromState<T, internal::Deduplicator<K, V>>(
          {.kind =
               internal::StateNode{internal::StateType<K, std::vector<int64_t>>("deduplication")},
           .name = std::move(name),
           .timed = true,
           .time_use = internal::TimeUse(),
           .rests = true},
          internal::WholeMilliseconds("DeduplicateByKey's bound", within));
}

template <typename T>
template <typename Context, typename U, typename OnRow, typename OnTimer>
Stream<U> Stream<T>::ProcessByKey(std::string name, OnRow on_row, OnTimer on_timer,
                                  absl::Duration time_to_live) const
  requires internal::Pair<T>
{
  static_assert(std::invocable<const OnRow&, const K&, const V&, Context&, Emitter<U>&>,
                "ProcessByKey's first function must take (const Key&, const Value&, Context&, "
                "weir::Emitter<Result>&).");
  static_assert(std::invocable<const OnTimer&, const K&, const Timer&, Context&, Emitter<U>&>,
                "ProcessByKey's second function must take (const Key&, const weir::Timer&, "
                "Context&, weir::Emitter<Result>&).");
  const std::optional<int64_t> lifetime = internal::TimeToLive(time_to_live);
  const bool timed = node().timed;
  return IntoState<internal::TimedWriter<K, V>>("ProcessByKey")
      .template FromState<U, internal::KeyProcessor<K, V, Context, U, OnRow, OnTimer>>(
          {.kind = internal::ProcessState<K>(static_cast<const Context*>(nullptr)),
           .name = std::move(name),
           .timed = timed,
           .time_use = timed ? std::optional(internal::TimeUse()) : std::nullopt,
           .limits = internal::DescribeTimeToLive(lifetime)},
          std::move(on_row), std::move(on_timer), timed, lifetime);
}

template <typename T>
template <JoinType kType, typename OtherKey, typename W>
auto Stream<T>::JoinBytes(std::string name, const internal::JoinPlan& plan,
                          internal::NodeId right) const {
  static_assert(std::same_as<internal::Owned<K>, internal::Owned<OtherKey>>,
                "The two sides of a join must have keys of one type. Map one side's key first.");
  using Rows = internal::JoinRows<kType, K, V, W>;
  using Row = typename Rows::Row;
  const internal::NodeId left = AsSide(internal::Side::kLeft);
  return Stream<Row>(
      graph_,
      internal::AddJoin(*graph_, plan, left, right,
                        internal::WithOperator<internal::ByteOperator<internal::Match, Row>, Row>(
                            {.kind = internal::JoinState<K, V, W>(plan), .name = std::move(name)},
                            plan.logic, &Rows::From)));
}

template <typename T>
template <JoinType kType, typename OtherKey, typename W>
auto Stream<T>::IntervalJoin(std::string name, const Stream<std::pair<OtherKey, W>>& other,
                             Between bounds) const
  requires internal::Pair<T>
{
  return JoinBytes<kType, OtherKey, W>(std::move(name), internal::PlanIntervalJoin(kType, bounds),
                                       other.AsSide(internal::Side::kRight));
}

template <typename T>
template <typename OtherKey, typename W>
auto Stream<T>::RunningJoin(std::string name, const Stream<std::pair<OtherKey, W>>& other,
                            absl::Duration time_to_live) const
  requires internal::Pair<T>
{
  return JoinBytes<JoinType::kInner, OtherKey, W>(std::move(name),
                                                  internal::PlanRunningJoin(time_to_live),
                                                  other.AsSide(internal::Side::kRight));
}

template <typename T>
template <JoinType kType, typename OtherKey, typename W>
auto Stream<T>::JoinLatest(std::string name, const Table<OtherKey, W>& table) const
  requires internal::Pair<T> && internal::TableJoinType<kType>
{
  return JoinBytes<kType, OtherKey, W>(std::move(name), internal::PlanLatestJoin(kType),
                                       table.changes_);
}

template <typename T>
template <JoinType kType, typename OtherKey, typename W>
auto Stream<T>::JoinAsOf(std::string name, const Table<OtherKey, W>& table) const
  requires internal::Pair<T> && internal::TableJoinType<kType>
{
  return JoinBytes<kType, OtherKey, W>(std::move(name), internal::PlanAsOfJoin(kType),
                                       table.changes_);
}

template <typename T>
template <bool kWindowed, typename Fn>
auto Stream<T>::Rank(const char* verb, std::string name, internal::RankingOptions options,
                     Fn score) const {
  constexpr bool kKeepsLast = std::same_as<Fn, internal::ByEventTime>;
  static_assert(kKeepsLast || std::invocable<const Fn&, const V&>,
                "A score must be a function of the pair's value, as (const Value&).");
  if (kWindowed || kKeepsLast) internal::RequireEventTime(verb, node());
  options.last_wins = kKeepsLast;
  using Rows =
      internal::RankedRows<K, V, std::conditional_t<kKeepsLast, V, std::vector<V>>, kWindowed>;
  using Row = typename Rows::Row;
  internal::Node read{
      .kind = internal::RankingState<K, V, Fn>(options), .verb = verb, .name = std::move(name)};
  const internal::ByteLogic<internal::Ranked> logic = internal::PlanRanking(options, read);
  const auto ranks =
      Add<internal::ByteRow, internal::RankEncoder<K, V, Fn>>({.verb = verb}, std::move(score));
  return Stream<std::string_view>(graph_, internal::AddByteShuffle(*graph_, verb, {ranks.node_}))
      .FromState<Row, internal::ByteOperator<internal::Ranked, Row>>(std::move(read), logic,
                                                                     &Rows::From);
}

}  // namespace weir

#endif  // WEIR_INTERNAL_STREAM_INL_H_
