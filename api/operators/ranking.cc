// A key's cell, or each window's, has its best rows in order: for each, its length and its bytes.

#include "weir/internal/ranking.h"

#include <algorithm>
#include <stdexcept>

#include "common/format.h"
#include "weir/internal/event_time_operators.h"
#include "weir/internal/key_index.h"

namespace weir::internal {
namespace {

// A batch rewrites all the rows of each key that it changes.
constexpr int64_t kMaxRanked = 10'000;

// One batch of a ranking.
class Ranker {
 public:
  Ranker(const RankingOptions& options, const ByteBatch& batch, Emitter<Ranked>& emit)
      : options_(options), batch_(batch), emit_(emit), table_(batch.task.state()) {}

  void Run(std::optional<int64_t> time_to_live) {
    const BatchTimes& times = batch_.times;
    for (const ByteRow& row : batch_.Rows()) {
      if (!options_.windows) {
        Offer(row, 0);
        continue;
      }
      const int64_t closed = batch_.has_late_rows ? times.last_watermark : kNoTime;
      options_.windows->ForEachStart(row.time, closed, [&](int64_t start) { Offer(row, start); });
    }
    for (Board& board : boards_) Store(board);
    if (options_.windows) {
      table_.ForEachDue(ClosingTime(times), [this](const StateCell& cell) {
        batch_.task.event_clock().row_time = *cell.due - 1;
        Emit(cell, {});
        table_.Erase(cell.key, cell.slot);
      });
    } else if (time_to_live) {
      table_.ForEachDue(times.until - *time_to_live,
                        [this](const StateCell& cell) { table_.Erase(cell.key, cell.slot); });
    }
  }

 private:
  // The candidates of one key and window.
  struct Board {
    std::string_view key;
    int64_t slot = 0;
    std::string_view stored;
    std::vector<std::string_view> rows;
  };

  static std::string_view RankOf(std::string_view row) { return ByteReader(row).Sized(); }

  void Offer(const ByteRow& row, int64_t slot) {
    scratch_.clear();
    AppendZigzag(slot, scratch_);
    const size_t number = index_.Intern(scratch_.append(row.key));
    if (number == boards_.size()) {
      Board& fresh = boards_.emplace_back(Board{row.key, slot, {}, {}});
      fresh.stored = table_.Get(row.key, slot).value_or(StateCell()).value;
      for (ByteReader in(fresh.stored); !in.empty();) fresh.rows.push_back(in.Sized());
    }
    Board& board = boards_[number];
    if (options_.last_wins) {
      if (board.rows.empty() || RankOf(row.bytes) >= RankOf(board.rows.front()))
        board.rows = {row.bytes};
      return;
    }
    board.rows.push_back(row.bytes);
    if (std::ssize(board.rows) > 2 * options_.n + 16) KeepBest(board);
  }

  void KeepBest(Board& board) const {
    std::ranges::stable_sort(board.rows, std::greater(), RankOf);
    board.rows.resize(std::min(board.rows.size(), static_cast<size_t>(options_.n)));
  }

  // Without windows, a cell is due when it last had a row.
  void Store(Board& board) {
    KeepBest(board);
    scratch_.clear();
    for (const std::string_view row : board.rows) AppendSized(row, scratch_);
    const bool changed = scratch_ != board.stored;
    if (options_.windows && !changed) return;
    const StateCell cell{
        board.key, board.slot, scratch_,
        options_.windows ? board.slot + options_.windows->length : batch_.times.until};
    table_.Put(cell);
    if (!options_.windows && changed) Emit(cell, board.stored);
  }

  void Emit(const StateCell& cell, std::string_view before) {
    values_.clear();
    size_t unchanged = 0;
    for (ByteReader in(cell.value), old(before); !in.empty();) {
      ByteReader row(in.Sized());
      if (unchanged == values_.size() && old.Sized() == row.rest()) ++unchanged;
      row.Sized();
      values_.push_back(row.rest());
    }
    emit_({cell.key, cell.slot, *cell.due, values_, unchanged});
  }

  const RankingOptions& options_;
  const ByteBatch& batch_;
  Emitter<Ranked>& emit_;
  StateTable& table_;
  KeyIndex index_;
  std::vector<Board> boards_;
  std::vector<std::string_view> values_;
  std::string scratch_;
};

}  // namespace

// Two zeros end it, so that a text ranks below all that start with it, whatever follows.
void AppendTextRank(std::string_view text, std::string& rank) {
  for (const char byte : text) {
    rank += byte;
    if (byte == 0) rank += '\xff';
  }
  rank.append(2, 0);
}

void AppendPlace(const Record* record, bool last_wins, std::string& rank) {
  if (record == nullptr) return;
  const size_t start = rank.size();
  AppendTextRank(record->topic(), rank);
  AppendBigEndian(record->partition().value(), rank);
  AppendBigEndian(record->offset().value(), rank);
  if (last_wins) return;
  for (char& byte : std::span(rank).subspan(start)) byte = static_cast<char>(~byte);
}

std::string RankingKeeper(const RankingOptions& options) {
  return (options.last_wins ? "the last row" : fmt::format("the top {}", options.n)) +
         (options.windows ? " of event-time windows, " + options.windows->Describe() : "");
}

ByteLogic<Ranked> PlanRanking(const RankingOptions& options, Node& node) {
  if (options.n < 1 || options.n > kMaxRanked) {
    throw std::invalid_argument(
        fmt::format("{} takes an n of 1 to {}, not {}", node.verb, kMaxRanked, options.n));
  }
  const std::optional<int64_t> time_to_live = TimeToLive(options.time_to_live);
  node.rests = !time_to_live;
  if (options.windows) {
    node.timed = true;
    node.time_use = options.windows->Use();
  } else {
    node.limits = DescribeTimeToLive(time_to_live);
  }
  return [options, time_to_live](const ByteBatch& batch, Emitter<Ranked>& emit) {
    Ranker(options, batch, emit).Run(time_to_live);
  };
}

}  // namespace weir::internal
