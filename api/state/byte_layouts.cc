#include "api/state/byte_layouts.h"

#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "api/operators/held_rows.h"
#include "api/operators/key_slots.h"
#include "api/state/value_json.h"
#include "common/format.h"

namespace weir {
namespace {

using internal::ByteReader;
using internal::HeldRow;
using internal::Side;
using internal::StateCell;
using internal::TypeParts;
using internal::ValueJson;
using Cells = std::span<const StateCell>;

std::string JsonArray(const std::vector<std::string>& items) {
  return "[" + absl::StrJoin(items, ",") + "]";
}

std::string Dated(int64_t time, const std::string& value) {
  return fmt::format(R"({{"time_ms":{},"value":{}}})", time, value);
}

// Shows the joins, whose two sides' types are the parts of "value".
class JoinLayout {
 public:
  explicit JoinLayout(const TypeParts& type) : left_(type, "value.0"), right_(type, "value.1") {}

  std::string Interval(Cells cells) const {
    return BothSides(cells, [](const ValueJson& json, const HeldRow& row) {
      return Dated(row.time, json(row.bytes));
    });
  }

  std::string Running(Cells cells) const {
    return BothSides(cells, [](const ValueJson& json, const HeldRow& row) {
      ByteReader in(row.bytes);
      in.Zigzag();  // Its event time, if it has one.
      return fmt::format(R"({{"batch_time_ms":{},"value":{}}})", row.time, json(in.rest()));
    });
  }

  std::string Latest(Cells cells) const { return right_(cells.front().value); }

  std::string AsOf(Cells cells) const {
    std::vector<std::string> versions;
    if (cells.front().slot < 0) {
      ByteReader base(cells.front().value);
      const int64_t time = base.Zigzag();
      versions.push_back(Dated(time, right_(base.rest())));
    }
    for (const HeldRow& change : internal::HeldRowsIn(cells, Side::kRight)) {
      ByteReader in(change.bytes);
      versions.push_back(Dated(change.time, in.Varint() == 0 ? "null" : right_(in.rest())));
    }
    std::vector<std::string> waiting;
    for (const HeldRow& row : internal::HeldRowsIn(cells, Side::kLeft))
      waiting.push_back(Dated(row.time, left_(row.bytes)));
    return fmt::format(R"({{"waiting":{},"table":{}}})", JsonArray(waiting), JsonArray(versions));
  }

 private:
  template <typename Show>
  std::string BothSides(Cells cells, const Show& show) const {
    const auto rows_of = [&](Side side, const ValueJson& json) {
      std::vector<std::string> rows;
      for (const HeldRow& row : internal::HeldRowsIn(cells, side)) rows.push_back(show(json, row));
      return JsonArray(rows);
    };
    return fmt::format(R"({{"left":{},"right":{}}})", rows_of(Side::kLeft, left_),
                       rows_of(Side::kRight, right_));
  }

  ValueJson left_;
  ValueJson right_;
};

CellsToJson RankingLayout(const TypeParts& type) {
  const std::string& keeper = type.at("operator");
  return [value = ValueJson(type, "value"), one = keeper.starts_with("the last"),
          windowed = keeper.find("windows") != std::string::npos](Cells cells) {
    std::vector<std::string> windows;
    for (const StateCell& cell : cells) {
      std::vector<std::string> rows;
      for (ByteReader in(cell.value); !in.empty();) {
        ByteReader row(in.Sized());
        row.Sized();  // Its rank.
        rows.push_back(value(row.rest()));
      }
      std::string best = one ? rows.at(0) : JsonArray(rows);
      if (!windowed) return best;
      windows.push_back(fmt::format(R"({{"start_ms":{},"end_ms":{},"value":{}}})", cell.slot,
                                    cell.due.value(), best));
    }
    return JsonArray(windows);
  };
}

// Cells of odd slots have the values that count(DISTINCT) has seen, and are left out.
CellsToJson TotalsLayout(const TypeParts& type) {
  return
      [value = ValueJson(type, "value"), windowed = type.at("operator") != "totals"](Cells cells) {
        std::vector<std::string> windows;
        for (const StateCell& cell : cells) {
          for (ByteReader in(cell.value); cell.slot % 2 == 0 && !in.empty();) {
            const int64_t start = in.Zigzag();
            const int64_t end = in.Zigzag();
            std::string totals = value.Read(in);
            if (!windowed) return totals;
            windows.push_back(
                fmt::format(R"({{"start_ms":{},"end_ms":{},"value":{}}})", start, end, totals));
          }
        }
        return JsonArray(windows);
      };
}

CellsToJson WindowRowsLayout(const TypeParts& type) {
  return [value = ValueJson(type, "value")](Cells cells) {
    std::vector<std::string> rows;
    for (const HeldRow& row : internal::HeldRowsIn(cells, Side::kLeft))
      rows.push_back(Dated(row.time, value(row.bytes)));
    return JsonArray(rows);
  };
}

CellsToJson FirstRowLayout(const TypeParts& type) {
  return [value = ValueJson(type, "value")](Cells cells) {
    ByteReader in(cells.front().value);
    if (in.empty()) return std::string(R"({"waiting":null})");
    in.Sized();  // Its rank.
    return fmt::format(R"({{"waiting":{}}})", value(in.rest()));
  };
}

// Shows one cell of a part of ProcessByKey's state.
std::function<std::string(std::string_view)> ItemLayout(const TypeParts& type,
                                                        const std::string& part) {
  if (type.at(part) != "MapState") return ValueJson(type, part + ".item");
  const bool plain = type.at(part + ".item.0") == "string";
  return [plain, key = ValueJson(type, part + ".item.0"),
          value = ValueJson(type, part + ".item.1")](std::string_view entry) {
    ByteReader in(entry);
    const std::string_view bytes = in.Sized();
    return JsonArray({plain ? internal::BytesAsJson(bytes) : key(bytes), value(in.rest())});
  };
}

CellsToJson ProcessLayout(const TypeParts& type) {
  std::vector<std::pair<bool, std::function<std::string(std::string_view)>>> parts;
  for (std::string part; type.contains(part = fmt::format("value.{}", parts.size()));)
    parts.emplace_back(type.at(part) == "ValueState", ItemLayout(type, part));
  return [parts](Cells cells) {
    using internal::PartCell;
    const auto with_use = [cells](int64_t use, const auto& show) {
      std::vector<std::string> items;
      for (const StateCell& cell : cells) {
        if (internal::UseOfSlot(cell.slot) == use) items.push_back(show(cell));
      }
      return items;
    };
    std::vector<std::string> states;
    for (const auto& part : parts) {
      const int64_t use = internal::PartSlot(static_cast<int>(states.size()),
                                             part.first ? PartCell::kValue : PartCell::kItem);
      const auto items = with_use(use, [&](const StateCell& it) { return part.second(it.value); });
      states.push_back(!part.first ? JsonArray(items) : items.empty() ? "null" : items.front());
    }
    const auto timers = [&](TimeDomain domain) {
      return JsonArray(with_use(internal::TimerSlot({0, domain}), [](const StateCell& cell) {
        return std::to_string(internal::NumberInSlot(cell.slot));
      }));
    };
    return fmt::format(R"({{"state":{},"event_time_timers_ms":{},"batch_time_timers_ms":{}}})",
                       JsonArray(states), timers(TimeDomain::kEventTime),
                       timers(TimeDomain::kBatchTime));
  };
}

}  // namespace

CellsToJson ByteOperatorLayout(const TypeParts& type) {
  const std::string& keeper = type.at("operator");
  for (const auto& [end, show] : {std::pair("interval join", &JoinLayout::Interval),
                                  std::pair("a running join", &JoinLayout::Running),
                                  std::pair("a table's latest rows", &JoinLayout::Latest),
                                  std::pair("as of each row's time", &JoinLayout::AsOf)}) {
    if (keeper.ends_with(end)) return std::bind_front(show, JoinLayout(type));
  }
  if (keeper.starts_with("the top ") || keeper.starts_with("the last row"))
    return RankingLayout(type);
  if (keeper.starts_with("totals")) return TotalsLayout(type);
  if (keeper.starts_with("the rows of ")) return WindowRowsLayout(type);
  if (keeper.starts_with("the first row")) return FirstRowLayout(type);
  return keeper == "states and timers by key" ? ProcessLayout(type) : nullptr;
}

}  // namespace weir
