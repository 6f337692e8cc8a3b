"""GROUP BY."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from weir._native import TotalKind
from weir._sql.columns import NOW, Column, column_of, columns_in, shown, type_of
from weir._sql.errors import SqlError
from weir._sql.names import rewrite
from weir._sql.plan import Compute, Node, RowByRow, Unnest
from weir._sql.relation import Context, Field, Relation, Updates, WindowCall, until_passed
from weir._sql.script import expression, sql_of
from weir._sql.states import Aggregate, AggregateRows, Side, State, Total, Windows
from weir._sql.types import TIMESTAMP, can_be_key, can_be_sorted, is_number
from weir._sql.windows import bound_times, lag_of

_NUMERIC = {
    TotalKind.sum: ("sum",),
    TotalKind.avg: ("avg", "mean"),
    TotalKind.var_samp: ("var_samp", "variance", "stddev", "stddev_samp"),
    TotalKind.var_pop: ("var_pop", "stddev_pop"),
}
# The kind, and the number of arguments.
_BEST = {
    **dict.fromkeys(("min", "bool_and"), (TotalKind.min, 1)),
    **dict.fromkeys(("max", "bool_or"), (TotalKind.max, 1)),
    **dict.fromkeys(("arg_min", "argmin", "min_by"), (TotalKind.min, 2)),
    **dict.fromkeys(("arg_max", "argmax", "max_by"), (TotalKind.max, 2)),
}
_TRENDS = {"count": 1, "max": 1, "min": -1}
_REMEDY = (
    "group by a window, whose results are final, or write these rows to a topic with a PRIMARY KEY"
)


def aggregates_in(context: Context, tree: exp.Expr) -> Iterator[exp.Expr]:
    """The outermost calls, each with its FILTER. One with OVER is not among them."""

    def is_aggregate(node: exp.Expr) -> bool:
        call = node.this if isinstance(node, exp.Filter | exp.WithinGroup) else node
        if isinstance(node.parent, exp.Window) and node.arg_key == "this":
            return False
        return isinstance(node, exp.WithinGroup) or (
            isinstance(call, exp.Anonymous) and context.database.is_aggregate(call.name)
        )

    def is_windowed(node: exp.Expr) -> bool:
        return isinstance(node, exp.Filter) and isinstance(node.parent, exp.Window)

    return filter(
        is_aggregate, tree.dfs(prune=lambda node: is_aggregate(node) or is_windowed(node))
    )


def look_up(node: exp.Expr, results: Mapping[str, exp.Expr]) -> exp.Expr | None:
    """What stands for that node, among results that are listed by their SQL."""
    # An ascending term of ORDER BY reads like its value, and a constant may be a type's size.
    if isinstance(node, exp.Ordered) or (node.parent and not node.find(exp.Column, exp.Anonymous)):
        return None
    found = results.get(sql_of(node))
    return None if found is None else found.copy()


def refuse_totals(context: Context, condition: exp.Expr, clause: str) -> exp.Expr:
    """For a bound condition that is about single rows."""
    if over := condition.find(exp.Window):
        raise SqlError(over, f"{clause} comes before rows are numbered; move this to QUALIFY")
    if call := next(aggregates_in(context, condition), None):
        raise SqlError(call, f"{clause} cannot have an aggregate; move it to HAVING")
    return condition


def sortable(context: Context, tree: exp.Expr) -> exp.Expr | None:
    """An expression that is in the same order, and that Weir's operators can sort."""
    kind = type_of(context.database, tree)
    if kind.id in ("interval", "enum"):
        return expression("epoch_us($1)" if kind.id == "interval" else "enum_code($1)", tree)
    return tree if can_be_sorted(kind) else None


def _as_total(
    context: Context, tree: exp.Expr, in_sessions: bool
) -> tuple[TotalKind, exp.Expr | None, exp.Expr | None] | None:
    """Its kind, its value and its order, if it is one that Weir computes itself."""
    call = tree.this if isinstance(tree, exp.Filter) else tree
    if not isinstance(call, exp.Anonymous):
        return None
    name, arguments = (
        call.name.lower(),
        [it for it in call.expressions if not isinstance(it, exp.Star)],
    )
    is_distinct = bool(arguments) and isinstance(arguments[0], exp.Distinct)
    arguments = [*arguments[0].expressions, *arguments[1:]] if is_distinct else arguments
    if any(isinstance(it, exp.Order | exp.IgnoreNulls) for it in arguments):
        return None
    if call is not tree:
        passes = tree.expression.this
        arguments = [
            expression("CASE WHEN $1 THEN $2 END", passes, it) for it in arguments or [exp.true()]
        ]
    if not arguments:
        return (TotalKind.count_rows, None, None) if name in ("count", "count_star") else None
    value, kind = arguments[0], type_of(context.database, arguments[0])
    if name == "count" and is_distinct:
        return (
            (TotalKind.count_distinct, value, None)
            if can_be_key(kind) and not in_sessions
            else None
        )
    if name == "count":
        return TotalKind.count, value, None
    if (
        name in _BEST
        and _BEST[name][1] == len(arguments)
        and (kind.id == "boolean" or "bool" not in name)
    ):
        order = sortable(context, arguments[-1])
        return None if order is None else (_BEST[name][0], value, order)
    total = next((total for total, names in _NUMERIC.items() if name in names), None)
    if total is None or is_distinct or not (is_number(kind) or kind.id == "boolean"):
        return None
    if total not in (TotalKind.sum, TotalKind.avg) or kind.id == "float":
        value = expression("CAST($1 AS DOUBLE)", value)
    return total, expression("CAST($1 AS BIGINT)", value) if kind.id == "boolean" else value, None


def _uses_above(top: Node, bottom: Node, bounds: set[Column]) -> bool:
    """Whether a node between the two uses a window's bounds, besides the one that adds the end."""
    while top is not bottom:
        assert isinstance(top, RowByRow)
        uses = top.uses()
        if isinstance(top, Compute):
            uses = columns_in(*(it for column, it in top.values.items() if column not in bounds))
        if uses & bounds:
            return True
        top = top.input
    return False


class Grouping:
    """Turns a relation into its groups. Then `result` restates an expression over those."""

    def __init__(
        self, rows: Relation, where: exp.Expr, keys: Sequence[exp.Expr], trees: Sequence[exp.Expr]
    ) -> None:
        rows.require_appends(where, "an aggregate")
        self._rows, self._where, self._context = rows, where, rows.context
        fingerprint = self._context.script.fingerprint
        self._calls = {
            sql_of(it): it for tree in trees for it in aggregates_in(self._context, tree)
        }
        for call in self._calls.values():
            type_of(self._context.database, call)
        for key in keys:
            if next(aggregates_in(self._context, key), None):
                raise SqlError(key, "GROUP BY cannot have an aggregate; move it to HAVING")
        # By their SQL, what the groups have.
        self._results: dict[str, exp.Expr] = {}
        self._keys: dict[Column, str] = {}
        for key in sorted(keys, key=fingerprint):
            if sql_of(key.unnest()) not in self._results:
                column = rows.key(key)
                self._keys[column] = fingerprint(key)
                self._results[sql_of(key.unnest())] = column.ref()
        self._call = self._window_call()
        self._group()

    def result(self, tree: exp.Expr) -> exp.Expr:
        def restate(node: exp.Expr) -> exp.Expr | None:
            if (found := look_up(node, self._results)) is not None:
                found.meta.update({**node.meta, **found.meta})
                found.meta["known_as"] = self._context.script.fingerprint(node)
                return found
            if (column := node.meta.get("column")) not in (None, NOW):
                raise SqlError(
                    node,
                    f"{column.label} is neither in GROUP BY nor in an aggregate; add it there, or"
                    f" write max({column.label})",
                )
            return None

        return rewrite(tree, restate)

    def _window_call(self) -> WindowCall | None:
        """The one whose windows the operator finds by itself, if it can."""
        call = self._rows.window
        bounds = {call.windows.start, call.windows.end} if call else set()
        if call is None or bounds.isdisjoint(self._keys):
            self._rows.leave_window()
            return None
        self._rows.window = None
        if call.windows.length_ms != call.windows.slide_ms:
            if bounds & columns_in(*self._calls.values()) or _uses_above(
                self._rows.node, call.node, bounds
            ):
                if call.windows.slide_ms == 0:
                    raise SqlError(
                        self._where,
                        "a session's bounds are known only when it is over, so use them only in"
                        " GROUP BY, HAVING and the results",
                    )
                return None
            if isinstance(call.node, Unnest) and call.windows.slide_ms:
                call.node.is_skipped = True
        for bound in bounds:
            self._keys.pop(bound, None)
            self._results[sql_of(bound.ref())] = bound.ref()
        return call

    def _group(self) -> None:
        rows, call = self._rows, self._call
        names = [self._context.script.fingerprint(it) for it in self._calls.values()]
        keys = ", ".join(self._keys.values())
        shown_keys = ", ".join(filter(None, [keys, shown(call.where) if call else ""])) or "()"
        sql = f"SELECT {', '.join(names)} " * bool(names) + f"GROUP BY {shown_keys}"
        state = State("totals", self._where, sql, "", {"GROUP BY": keys or "nothing"})
        time = call.time if call else rows.time_among(self._keys)
        windows = None
        if time is None:
            rows.times = {}
        elif call:
            windows, state.lag_ms = call.windows, lag_of(call.of_time, call.windows)
            state.clock, rows.times = call.of_time.clock, bound_times(call, state.lag_ms)
        else:
            windows = Windows(1, 1, False, Column("start", TIMESTAMP), Column("end", TIMESTAMP))
            state.clock, state.lag_ms = rows.times[time].clock, rows.times[time].delay_ms
            state.parts["time column"] = f"{self._keys[time]} {rows.times[time].windows}".strip()
            rows.times = rows.keep_family(time, state.lag_ms)
        state.parts["clock"] = state.clock.name
        side = Side(rows.node, list(self._keys), time)
        in_sessions = windows is not None and windows.slide_ms == 0
        totals = [_as_total(self._context, it, in_sessions) for it in self._calls.values()]
        results = [
            Column(name, type_of(self._context.database, tree))
            for name, tree in zip(names, self._calls.values(), strict=True)
        ]
        if all(totals):
            self._keep_totals(state, side, windows, list(filter(None, totals)), results)
        elif windows:
            self._keep_rows(state, side, windows, results)
        else:
            other = list(self._calls.values())[totals.index(None)]
            raise SqlError(
                other,
                f"{shown(other)} needs all of a group's rows, so it needs a window; group by"
                " window_start of TUMBLE, HOP or SESSION, or use count, count(DISTINCT), sum, avg,"
                " min, max, arg_min, arg_max, stddev or variance",
            )
        if windows:
            state.role = "window"
            state.keeps += " of each group and window, " + until_passed(state.clock, "its end")
        self._context.add_state(state, rows.tables)
        bounds = [call.windows.start, call.windows.end] if call else []
        rows.fields = [Field("", name, column) for column, name in self._keys.items()]
        rows.fields += [Field("", column.label, column) for column in (*results, *bounds)]

    def _keep_totals(
        self,
        state: State,
        side: Side,
        windows: Windows | None,
        kinds: Sequence[tuple[TotalKind, exp.Expr | None, exp.Expr | None]],
        results: list[Column],
    ) -> None:
        rows = self._rows
        totals: list[Total] = []
        for (kind, value, order), result in zip(kinds, results, strict=True):
            column = None if value is None else rows.compute(value)
            by = column if order is value else None if order is None else rows.compute(order)
            # A final total may later be replaced by any other, and one that expires starts again.
            if windows is None and self._context.time_to_live_ms is None:
                result.trend = _TRENDS.get(result.label.partition("(")[0], 0)
            totals.append(Total(result.label, kind, column, by, result))
        others = [it for total in totals for it in (total.value, total.order) if it is not None]
        rows.node = Aggregate(state, replace(side, node=rows.node, others=others), totals, windows)
        counts_values = any(total.kind == TotalKind.count_distinct for total in totals)
        state.keeps = "the totals" + " and the distinct values" * counts_values
        if windows is None:
            state.keeps += " of each group"
            state.is_unbounded = bool(side.key) or counts_values
        if windows is None and totals:
            rows.updates = Updates("a GROUP BY with no window", _REMEDY, side.key, set(side.key))
        for i, text in enumerate(self._calls):
            if results[i].label.startswith("stddev"):
                results[i] = rows.compute(
                    expression("sqrt($1)", results[i].ref()), results[i].label
                )
            self._results[text] = results[i].ref()

    def _keep_rows(self, state: State, side: Side, windows: Windows, results: list[Column]) -> None:
        rows = self._rows
        held = rows.names() | {key: f"key {name}" for key, name in self._keys.items()}
        calls = list(self._calls.values())
        if NOW in columns_in(*calls):  # It is that of each row's batch.
            held[now := rows.compute(NOW.ref())] = "now()"
            calls = [
                rewrite(it, lambda node: now.ref() if column_of(node) is NOW else None)
                for it in calls
            ]
        for bound in (windows.start, windows.end):
            held.pop(bound, None)
        values = dict(zip(results, calls, strict=True))
        rows.node = AggregateRows(state, replace(side, node=rows.node, held=held), values, windows)
        state.keeps = "all the rows"
        self._results |= {text: it.ref() for text, it in zip(self._calls, results, strict=True)}
