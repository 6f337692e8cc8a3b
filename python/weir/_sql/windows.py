"""TUMBLE, HOP and SESSION."""

from __future__ import annotations

from dataclasses import replace
from math import gcd

from sqlglot import exp

from weir._native import Clock
from weir._sql.columns import Column, shown
from weir._sql.errors import SqlError
from weir._sql.names import Scope
from weir._sql.plan import Compute, Node, Unnest
from weir._sql.relation import Field, Relation, Time, WindowCall
from weir._sql.script import expression
from weir._sql.states import Windows
from weir._sql.types import TIMESTAMP, TIMESTAMP_TZ

PARAMETERS = {"tumble": ["size"], "hop": ["slide", "size"], "session": ["gap"]}
_MAX_OVERLAP = 10_000  # As the engine has it.


def time_of(rows: Relation, tree: exp.Expr, user: str) -> Column:
    """The time column that an unbound expression names."""
    bound = Scope.of(rows).bind(tree)
    column = rows.compute(bound)
    if column not in rows.times:
        name = shown(bound)
        others = [it.name for it in rows.fields if it.column in rows.times]
        raise SqlError(
            tree,
            f"{user} needs a time column, and {name} has no watermark; "
            + (f"use {' or '.join(others)}, or " if others else "")
            + f"declare one in its table, as in WATERMARK FOR {tree.name or 'ts'} AS"
            f" {tree.name or 'ts'} - INTERVAL '30' SECOND, or use now() to go by batch time."
            " A column loses its watermark in an expression, and in a join with no time bound",
        )
    return column


def lag_of(time: Time, windows: Windows) -> int:
    """How long past the watermark those windows must stay open for rows of that time column.

    A minute's total is dated at its start, and comes a minute later. Even so, an hour of them is
    complete when its last minute is, since none starts within the hour's last 59.999 s.
    """
    step = gcd(time.grain_ms, windows.length_ms, windows.slide_ms or 1)
    return max(0, time.delay_ms + 1 - step)


def bound_times(call: WindowCall, delay_ms: int) -> dict[Column, Time]:
    """The time columns among the bounds, for windows that end after the watermark less that."""
    windows = call.windows
    words = f"{windows.length_ms} ms every {windows.slide_ms} ms"
    grain = gcd(windows.length_ms, windows.slide_ms or 1)
    end = Time(call.of_time.clock, delay_ms - 1, grain, words)
    if windows.slide_ms == 0:
        return {windows.end: end}
    start = replace(end, delay_ms=end.delay_ms + windows.length_ms, grain_ms=windows.slide_ms)
    return {windows.start: start, windows.end: end}


def add_windows(rows: Relation, call: exp.Anonymous) -> None:
    """Gives the rows window_start and window_end, which hide any that they have."""
    name = call.name.lower()
    rows.require_appends(call, name.upper())
    rows.leave_window()
    time = time_of(rows, call.expressions[1], name.upper())
    sizes = {
        what: rows.context.milliseconds(tree, f"the {what}")
        for what, tree in zip(PARAMETERS[name], call.expressions[2:], strict=True)
    }
    length = sizes.get("size", sizes.get("gap", 0))
    slide = sizes.get("slide", sizes.get("size", 0))
    if 0 in sizes.values() or (slide and length > _MAX_OVERLAP * slide):
        raise SqlError(
            call, f"a window cannot be empty, and a row can be in {_MAX_OVERLAP:,} windows at most"
        )
    kind = TIMESTAMP_TZ if time.type == TIMESTAMP_TZ else TIMESTAMP
    start, end = Column("window_start", kind), Column("window_end", kind)
    of_time = rows.times[time]
    is_own = of_time.clock == Clock.event and not of_time.windows and of_time.delay_ms == 0
    windows = Windows(length, slide, is_own, start, end)
    node = _add_bounds(rows, time, windows) if slide else rows.node
    rows.window = WindowCall(call, time, of_time, windows, node)
    if slide:
        rows.times |= bound_times(rows.window, of_time.delay_ms)
    else:  # What is computed from here on must be above `node`, where GROUP BY looks for it.
        rows.node = Compute(node, {})
    rows.fields = [it for it in rows.fields if it.name.lower() not in (start.label, end.label)]
    rows.fields += [Field("", start.label, start), Field("", end.label, end)]


def _add_bounds(rows: Relation, time: Column, windows: Windows) -> Node:
    """Returns the node that adds the start."""
    length, slide = windows.length_ms * 1000, windows.slide_ms * 1000

    def last_start(us: str) -> str:
        return f"{us} - (({us}) % {slide} + {slide}) % {slide}"

    def as_time(us: str) -> str:
        return f"CAST(make_timestamp({us}) AS {windows.start.type})"

    node: Node
    if length == slide:
        value = expression(as_time(last_start("epoch_us($1)")), time.ref())
        node = Compute(rows.node, {windows.start: value})
    else:
        first = last_start(f"epoch_us($1) - {length}") + f" + {slide}"
        starts = (
            f"list_transform(range({first}, epoch_us($1) + 1, {slide}), lambda us: {as_time('us')})"
        )
        node = Unnest(
            rows.node, {windows.start: expression(starts, time.ref())}, length // slide + 1
        )
    value = expression(f"$1 + to_microseconds({length})", windows.start.ref())
    rows.node = Compute(node, {windows.end: value})
    return node
