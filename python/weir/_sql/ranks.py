"""row_number() and DISTINCT: deduplication and top-N."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from sqlglot import exp

from weir._native import Clock
from weir._sql.aggregates import look_up, sortable
from weir._sql.columns import Column, shown
from weir._sql.errors import SqlError
from weir._sql.names import is_call, rewrite
from weir._sql.relation import Relation, Updates, until_passed
from weir._sql.script import expression, sql_of
from weir._sql.states import First, Rank, Side, Sort, State
from weir._sql.types import BIGINT, is_timestamp

_MAX_RANKED = 10_000  # As the engine has it.
_REMEDY = (
    "add a window's window_end to PARTITION BY, or keep the first row by a time column, since those"
    " results are final, or write these rows to a topic with a PRIMARY KEY"
)


def limit_in(condition: exp.Expr) -> tuple[exp.Expr, int, bool] | None:
    """For a condition such as `x <= 3`: x, the most that it can be, and whether 1 to that pass."""
    flipped = isinstance(condition, exp.GT | exp.GTE) or (
        isinstance(condition, exp.EQ) and condition.this.is_int
    )
    if isinstance(condition, exp.Between):
        subject, most = condition.this, condition.args["high"]
    elif isinstance(condition, exp.LT | exp.LTE | exp.EQ | exp.GT | exp.GTE):
        subject, most = (
            (condition.right, condition.left) if flipped else (condition.left, condition.right)
        )
    else:
        return None
    if not most.is_int:
        return None
    n = int(most.to_py()) - isinstance(condition, exp.LT | exp.GT)
    is_whole = not isinstance(condition, exp.Between) and (
        n == 1 or not isinstance(condition, exp.EQ)
    )
    return subject.unnest(), n, is_whole


def add_row_number(
    rows: Relation, over: exp.Window, limit: int | None
) -> Callable[[exp.Expr], exp.Expr]:
    """Keeps each partition's first rows. Returns what restates an expression over those."""
    if not is_call(over.this, "row_number") or over.args.get("alias"):
        raise SqlError(
            over,
            f"{shown(over.this)} OVER is not supported, and only row_number() OVER (...) is; for a"
            " running total use GROUP BY, and for a moving one use HOP",
        )
    if limit is None or not 1 <= limit <= _MAX_RANKED:
        raise SqlError(
            over,
            "a stream has no last row, so row_number() needs a limit; add QUALIFY row_number()"
            f" OVER (...) <= N, or WHERE on it in the query round this one, with N from 1 to"
            f" {_MAX_RANKED:,}",
        )
    rows.require_appends(over, "row_number()")
    rows.leave_window()
    fingerprint = rows.context.script.fingerprint
    trees = sorted(over.args.get("partition_by") or [], key=fingerprint)
    columns = {sql_of(tree.unnest()): rows.key(tree) for tree in trees}
    keys = {columns[sql_of(tree.unnest())]: fingerprint(tree) for tree in trees}
    ordered = over.args["order"].expressions if over.args.get("order") else []
    order = [_sort_of(rows, it) for it in ordered]
    words = [
        fingerprint(tree.this) + " desc" * it.descending + " nulls first" * it.nulls_first
        for tree, it in zip(ordered, order, strict=True)
    ]
    parts = {
        "PARTITION BY": ", ".join(keys.values()) or "nothing",
        "ORDER BY": ", ".join(words) or "nothing",
    }
    state = State("rank", over, f"QUALIFY {shown(over)} <= {limit}", "", parts)
    number = _rank(rows, state, keys, order, limit)
    number.at_most = limit
    results = {text: column.ref() for text, column in columns.items()} | {
        sql_of(over): number.ref()
    }
    return lambda tree: rewrite(tree, lambda node: look_up(node, results))


def _sort_of(rows: Relation, ordered: exp.Ordered) -> Sort:
    tree = sortable(rows.context, ordered.this)
    if tree is None:
        raise SqlError(ordered, f"Weir cannot sort by the type of {shown(ordered.this)}; cast it")
    return Sort(
        rows.compute(tree), bool(ordered.args.get("desc")), bool(ordered.args.get("nulls_first"))
    )


def _rank(
    rows: Relation, state: State, keys: Mapping[Column, str], order: Sequence[Sort], n: int
) -> Column:
    """Returns the column with the row number."""
    held = {key: f"key {name}" for key, name in keys.items()} | rows.names()
    side = Side(rows.node, list(keys), None, held, [it.column for it in order])
    window = rows.time_among(keys)
    by = rows.times.get(order[0].column) if order and not order[0].descending else None
    is_arrival = not order or (
        by and by.clock == Clock.batch and not by.windows and len(order) == 1
    )
    if n == 1 and is_arrival:
        _keep_first_to_come(rows, state, keys, held)
    elif n == 1 and by and window is None:
        side.time, state.clock, state.lag_ms = order[0].column, by.clock, by.delay_ms
        state.role, state.is_unbounded = "first", True
        state.keeps = f"each key's first row {until_passed(by.clock, 'it')}, and then the key"
        rows.node = First(rows.context.add_state(state, rows.tables), side, order)
        rows.times = rows.keep_family(side.time, by.delay_ms)
    else:
        number = Column("row_number", BIGINT)
        state.keeps = f"each key's first {n} rows" if n > 1 else "one row for each key"
        if window is None and n > 1 and keys and rows.context.time_to_live_ms is not None:
            raise SqlError(
                state.where,
                "a top-N that was forgotten would leave its old rows in the output, among the new;"
                " put RESET time_to_live; before this INSERT, or add a window to PARTITION BY",
            )
        if window is None:
            state.is_unbounded, rows.times = bool(keys), {}
            key = [*keys, number] if n > 1 else list(keys)
            rows.updates = Updates("a row_number() with no window", _REMEDY, key, {*keys, number})
        else:
            side.time = window
            _go_by(rows, state, window, keys[window])
            rows.times = rows.keep_family(window, state.lag_ms)
        last_wins = n == 1 and order[0].descending and is_timestamp(order[0].column.type)
        rows.node = Rank(
            rows.context.add_state(state, rows.tables), side, order, n, last_wins, number
        )
        return number
    return rows.compute(expression("CAST(1 AS BIGINT)"), "row_number")


def _go_by(rows: Relation, state: State, key: Column, name: str) -> None:
    time = rows.times[key]
    state.clock, state.lag_ms = time.clock, time.delay_ms
    state.parts["time column"] = f"{name} {time.windows}".strip()
    state.keeps += ", " + until_passed(time.clock, "its window" if time.windows else f"its {name}")


def _keep_first_to_come(
    rows: Relation, state: State, keys: Mapping[Column, str], held: Mapping[Column, str]
) -> None:
    state.role, state.keeps = "first", "each key"
    time = rows.time_among(keys)
    if time is None:
        state.is_unbounded = bool(keys)
    else:
        _go_by(rows, state, time, keys[time])
    side = Side(rows.node, list(keys), time, held)
    rows.node = First(rows.context.add_state(state, rows.tables), side, [])


def add_distinct(rows: Relation, where: exp.Expr) -> None:
    rows.require_appends(where, "DISTINCT")
    rows.leave_window()
    names = sorted(rows.names().items(), key=lambda item: item[1])
    keys = {rows.key(column.ref()): name for column, name in names}
    listed = ", ".join(keys.values())
    state = State("first", where, f"SELECT DISTINCT {listed}", "", {"DISTINCT": listed})
    _keep_first_to_come(rows, state, keys, keys)
