// row_number(), on the ranking that C++ jobs use.

#include "api/columns/row_codec.h"
#include "python/native/sql/operators.h"
#include "weir/internal/ranking.h"

namespace weir::python {

RowStream Rank(const StateSpec& spec, const Feed& feed, std::vector<SortKey> order, int64_t n,
               bool last_wins) {
  internal::RankingOptions options{.n = n, .last_wins = last_wins};
  if (feed.time) options.windows = {.length = 1, .slide = 1};
  if (spec.time_to_live_ms) options.time_to_live = absl::Milliseconds(*spec.time_to_live_ms);
  Keeper keeper("ranking", spec, feed);
  keeper.columns.children.push_back({.name = "row_number", .kind = columns::Kind::kInt64});
  feed.row.Describe("value", /*from_start=*/false, keeper.parts);
  for (size_t i = 0; i < order.size(); ++i) {
    columns::DescribePresent(feed.stream.type.children.at(order[i].column),
                             "score." + std::to_string(i), keeper.parts);
  }
  const auto logic = [ranking = internal::PlanRanking(options, keeper.node), row = feed.row](
                         const internal::ByteBatch& batch, RowsOut& out) {
    const auto emit = [&](const internal::Ranked& best) {
      for (size_t place = best.unchanged; place < best.rows.size(); ++place) {
        row.Unpack(best.rows[place], out.columns());
        out.columns().back().Append(static_cast<int64_t>(place + 1));
        out.EndRow();
      }
    };
    EmitterOf<internal::Ranked, decltype(emit)> emitter(emit);
    ranking(batch, emitter);
  };
  return std::move(keeper).Finish(
      internal::RankingKeeper(options), logic,
      AddPacker(feed, {.prefix = RankPrefix(std::move(order), last_wins)}));
}

}  // namespace weir::python
