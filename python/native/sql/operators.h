// The operators that SQL is planned into. Each appends its nodes to the graph of its streams, or
// throws std::invalid_argument. docs/sql.md has their rules.

#ifndef WEIR_PYTHON_NATIVE_SQL_OPERATORS_H_
#define WEIR_PYTHON_NATIVE_SQL_OPERATORS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "python/native/function.h"
#include "python/native/sql/keeper.h"
#include "python/native/sql/totals.h"
#include "weir/join_options.h"

namespace weir::python {

// Those columns, under the names of `type`, with no copy.
RowStream Pick(const RowStream& stream, std::vector<size_t> picked, const columns::Type& type);

// Calls `function(batches, batch time, may_skip)`, which returns an Outcome of weir/_calls.py. Its
// batches are of `type`, whose last column is not emitted: it has, in ascending order, the number
// of the row that each was made from. With `gathers`, a task's small partitions share one call.
// `growth` is how many rows each row is known to become, so that a call gets that many times fewer.
RowStream Evaluate(const RowStream& stream, Function function, const columns::Type& type,
                   bool gathers, int64_t growth);

// Emits the key's columns, the totals, and any window's bounds. Without windows, it emits each key
// whose totals a batch has changed.
RowStream Aggregate(const StateSpec& spec, const Feed& feed, const std::vector<TotalSpec>& totals,
                    const std::optional<Windows>& windows);

// Holds rows until their windows close, and emits each with its window's bounds. The rows of one
// key and window are in one batch.
RowStream HoldWindows(const StateSpec& spec, const Feed& feed, const Windows& windows);

// Emits each key's first `n` rows in that order, with their places from 1. With a time column,
// which is in the key, that is once the watermark has passed it. Otherwise it emits the places that
// a batch has changed.
RowStream Rank(const StateSpec& spec, const Feed& feed, std::vector<SortKey> order, int64_t n,
               bool last_wins);

// Emits one row for each key. With no order it is the first to come, and the key is forgotten once
// the watermark has passed its time column, if it has one. An order starts with the time column,
// and the first row in it is emitted once the watermark has passed it.
RowStream KeepFirst(const StateSpec& spec, const Feed& feed, std::vector<SortKey> order);

// These emit the left columns and then the right. A null in a key matches nothing.
RowStream JoinInterval(const StateSpec& spec, const Feed& left, const Feed& right, JoinType type,
                       int64_t lower_us, int64_t upper_us);
RowStream JoinRunning(const StateSpec& spec, const Feed& left, const Feed& right);
// As of the left time column, or with none, with the latest rows. `deletes` is a bool of the
// changes.
RowStream JoinTable(const StateSpec& spec, const Feed& left, const Feed& changes, JoinType type,
                    size_t deletes);

}  // namespace weir::python

#endif  // WEIR_PYTHON_NATIVE_SQL_OPERATORS_H_
