// Top-N and keep-last. Each row carries a rank: bytes that sort as its score does, followed by what
// breaks a tie. The operator keeps the rows of the highest ranks.

#ifndef WEIR_INTERNAL_RANKING_H_
#define WEIR_INTERNAL_RANKING_H_

#include <bit>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "weir/event_time.h"
#include "weir/internal/building.h"
#include "weir/internal/byte_rows.h"
#include "weir/internal/row_scope.h"
#include "weir/internal/state_type.h"
#include "weir/internal/traits.h"

namespace weir::internal {

// The score of keep-last, which is the row's event time.
struct ByEventTime {};

void AppendTextRank(std::string_view text, std::string& rank);

// Appends the place of the record that is passing through, if one is: its topic, partition and
// offset. The first place ranks highest, or with `last_wins` the last.
void AppendPlace(const Record* record, bool last_wins, std::string& rank);

template <typename Score>
void AppendRank(const Score& score, std::string& rank) {
  constexpr uint64_t kSign = uint64_t{1} << 63;
  if constexpr (StringLike<Score>) {
    AppendTextRank(score, rank);
  } else if constexpr (std::floating_point<Score>) {
    const auto bits = std::bit_cast<uint64_t>(static_cast<double>(score) + 0.0);  // Never -0.
    AppendBigEndian(std::isnan(score) ? 0 : bits >= kSign ? ~bits : bits | kSign, rank);
  } else if constexpr (std::integral<Score>) {
    AppendBigEndian(static_cast<uint64_t>(score) ^ (std::is_signed_v<Score> ? kSign : 0), rank);
  } else if constexpr (std::same_as<Score, absl::Time>) {
    AppendRank(absl::ToUnixMicros(score), rank);
  } else {
    static_assert(
        requires { std::tuple_size<Score>::value; },
        "A score must be a number, a string, an absl::Time, or a pair or tuple of those.");
    std::apply([&rank](const auto&... part) { (AppendRank(part, rank), ...); }, score);
  }
}

// A row's bytes are its rank, with its length in front, and its value.
template <typename K, typename V, typename Fn>
class RankEncoder final : public Consumer<std::pair<K, V>> {
 public:
  RankEncoder(const Wiring& wiring, const Fn& score)
      : task_(wiring.task), out_(wiring), clock_(task_.event_clock()), score_(score) {}

  void operator()(const std::pair<K, V>& row) override {
    constexpr bool kKeepsLast = std::same_as<Fn, ByEventTime>;
    const RowScope scope;
    rank_.clear();
    if constexpr (kKeepsLast) {
      AppendRank(clock_.row_time, rank_);
    } else {
      AppendRank(std::invoke(score_, row.second), rank_);
    }
    AppendPlace(task_.record(), kKeepsLast, rank_);
    out_.Emit(row.first, Side::kLeft, clock_.row_time, rank_, row.second);
  }

 private:
  TaskServices& task_;
  ByteRowOutlet out_;
  const EventClock& clock_;
  const Fn& score_;
  std::string rank_;
};

// One key's best rows, best first.
struct Ranked {
  std::string_view key;
  int64_t start_ms = 0;  // Of the window, if there is one.
  int64_t end_ms = 0;
  std::span<const std::string_view> rows;
  size_t unchanged = 0;  // So many of them have the places that they had when last emitted.
};

struct RankingOptions {
  int64_t n = 1;
  bool last_wins = false;  // Of rows with one rank.
  std::optional<WindowShape> windows{};
  absl::Duration time_to_live = absl::InfiniteDuration();  // Without windows.
};

// Gives the node all but its type, name and operator, and returns that operator's logic. Throws
// std::invalid_argument.
ByteLogic<Ranked> PlanRanking(const RankingOptions& options, Node& node);

// What the checkpoint calls this kind of state.
std::string RankingKeeper(const RankingOptions& options);

template <typename K, typename V, typename Fn>
StateNode RankingState(const RankingOptions& options) {
  StateNode state{StateType<K, V>(RankingKeeper(options))};
  if constexpr (!std::same_as<Fn, ByEventTime>) DescribeType<ResultOf<Fn, V>>("score", state.type);
  return state;
}

// For keep-last, `Best` is V, and otherwise a vector of V.
template <typename K, typename V, typename Best, bool kWindowed>
struct RankedRows {
  using Row = std::pair<K, std::conditional_t<kWindowed, Windowed<Best>, Best>>;

  static Row From(const Ranked& ranked) {
    Best best{};
    for (const std::string_view row : ranked.rows) {
      if constexpr (std::same_as<Best, V>) {
        best = Decode<V>(row);
      } else {
        best.push_back(Decode<V>(row));
      }
    }
    if constexpr (kWindowed) {
      return {KeyFromBytes<K>(ranked.key), {ranked.start_ms, ranked.end_ms, std::move(best)}};
    } else {
      return {KeyFromBytes<K>(ranked.key), std::move(best)};
    }
  }
};

}  // namespace weir::internal

#endif  // WEIR_INTERNAL_RANKING_H_
