// What SQL's stateful operators share. Each packs its rows into ByteRows, shuffles them by key,
// takes them through logic that sees only bytes, and builds columns from the results. The functions
// that add nodes throw std::invalid_argument.

#ifndef WEIR_PYTHON_NATIVE_SQL_KEEPER_H_
#define WEIR_PYTHON_NATIVE_SQL_KEEPER_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/columns/builder.h"
#include "python/native/rows.h"
#include "python/native/sql/stored_rows.h"
#include "weir/internal/byte_rows.h"

namespace weir::python {

// A stream on its way into a state.
struct Feed {
  RowStream stream;
  std::vector<size_t> key;
  std::optional<size_t> time;  // The column that the operator goes by.
  StoredRow row;
};

enum class Clock : uint8_t { kNone, kEventTime, kBatchTime };

// What the planner says of a state.
struct StateSpec {
  std::string name;
  std::string sql;
  internal::TypeParts parts;  // What must stay the same, besides what the operator adds.
  Clock clock = Clock::kNone;
  int64_t lag_ms = 0;  // By which its watermark is behind the clock's. It may be negative.
  std::optional<int64_t> time_to_live_ms;
};

// Windows of `length` at each multiple of `slide`, or with no slide, sessions with a gap of that.
struct Windows {
  bool are_sessions() const { return slide == 0; }
  internal::WindowShape shape() const { return {length, slide}; }
  std::string Describe() const;

  int64_t length = 0;
  int64_t slide = 0;
  bool take_late_rows = false;  // For as long as they are open. It takes an input's own times.
};

// Builds an operator's results, and emits them in batches. For one task.
class RowsOut {
 public:
  RowsOut(const internal::Wiring& wiring, const columns::Type& type)
      : out_(wiring.children), builder_(type) {}

  std::span<columns::ColumnBuilder> columns() { return builder_.children(); }

  // Gives the last two columns a window's start and end.
  void AppendWindow(int64_t start_ms, int64_t end_ms);

  // Comes once each column has its value. With `may_cut`, the batch may end after this row.
  void EndRow(bool may_cut = true);
  void Flush();

 private:
  internal::Downstream<Rows> out_;
  columns::ColumnBuilder builder_;
  int64_t measured_ = 0;  // How many rows it had when its bytes were last counted.
};

using KeeperLogic = std::function<void(const internal::ByteBatch&, RowsOut&)>;

// Adapts a function to the logic in api/operators.
template <typename T, typename Fn>
class EmitterOf final : public Emitter<T> {
 public:
  explicit EmitterOf(const Fn& fn) : fn_(fn) {}
  void operator()(const T& result) override { fn_(result); }

 private:
  const Fn& fn_;
};

// Writes what goes before the stored row in a ByteRow's bytes. Returns false if nothing follows it.
using RowPrefix = std::function<bool(const Row&, const Record*, std::string&)>;

struct Packing {
  internal::Side side = internal::Side::kLeft;
  bool drops_null_keys = false;
  RowPrefix prefix{};
};

// Appends a node that emits the feed's rows as ByteRows.
internal::NodeId AddPacker(const Feed& feed, Packing packing);

// A ranking's prefix: the row's rank in that order, with ties broken by its record's place.
RowPrefix RankPrefix(std::vector<SortKey> order, bool last_wins);

// The node of a state, which is to be added after its shuffle. It emits `columns`.
struct Keeper {
  Keeper(const char* verb, const StateSpec& spec, const Feed& feed);

  // Adds the columns window_start and window_end, and has the node go by those windows.
  void AddWindows(const Windows& windows);

  // `add` appends the node to the graph, and returns its id.
  RowStream Finish(const std::string& kind, KeeperLogic logic,
                   const std::function<internal::NodeId(internal::Node)>& add) &&;
  // The same after a shuffle of that node's ByteRows.
  RowStream Finish(const std::string& kind, KeeperLogic logic, internal::NodeId packer) &&;

  const StateSpec& spec;
  internal::Graph& graph;
  internal::Node node;
  internal::TypeParts parts;
  columns::Type columns;
};

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_SQL_KEEPER_H_
