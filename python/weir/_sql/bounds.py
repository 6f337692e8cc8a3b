"""Finding the time bounds of an interval join among its conditions."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlglot import exp

from weir._sql.columns import Column, column_of
from weir._sql.errors import SqlError
from weir._sql.relation import Relation


@dataclass(frozen=True)
class Bounds:
    """The right time is from `lower_us` to `upper_us` after the left, both included."""

    left: Column
    right: Column
    lower_us: int
    upper_us: int
    conditions: Sequence[exp.Expr]  # Those that say so, and no more.


@dataclass(frozen=True)
class _Limit:
    left: Column
    right: Column
    us: int
    is_upper: bool


def _shifted(rows: Relation, tree: exp.Expr) -> tuple[Column, int] | None:
    """A time column, and the fixed time that the expression adds to it."""
    tree = tree.unnest()
    if (column := column_of(tree)) is not None:
        return (column, 0) if column in rows.times else None
    if not isinstance(tree, exp.Add | exp.Sub):
        return None
    time, shift = tree.left, tree.right
    if isinstance(tree, exp.Add) and not time.find(exp.Column):
        time, shift = shift, time
    inner = _shifted(rows, time)
    us = inner and rows.context.microseconds(shift)
    if inner is None or not isinstance(us, int):
        return None
    return inner[0], inner[1] + (us if isinstance(tree, exp.Add) else -us)


def _orderings(condition: exp.Expr) -> Iterator[tuple[exp.Expr, exp.Expr, bool]]:
    """What it says, as pairs of a lesser and a greater, and whether they must differ."""
    if isinstance(condition, exp.Between) and not condition.args.get("symmetric"):
        yield condition.args["low"], condition.this, False
        yield condition.this, condition.args["high"], False
    if isinstance(condition, exp.LT | exp.LTE | exp.EQ):
        yield condition.left, condition.right, isinstance(condition, exp.LT)
    if isinstance(condition, exp.GT | exp.GTE | exp.EQ):
        yield condition.right, condition.left, isinstance(condition, exp.GT)


def _limit(
    left: Relation, right: Relation, lesser: exp.Expr, greater: exp.Expr, strict: bool
) -> _Limit | None:
    if (a := _shifted(left, lesser)) and (b := _shifted(right, greater)):
        return _Limit(a[0], b[0], a[1] - b[1] + strict, is_upper=False)
    if (a := _shifted(left, greater)) and (b := _shifted(right, lesser)):
        return _Limit(a[0], b[0], a[1] - b[1] - strict, is_upper=True)
    return None


def find_bounds(left: Relation, right: Relation, conditions: Sequence[exp.Expr]) -> Bounds | None:
    limits = [
        [_limit(left, right, *it) for it in _orderings(condition)] for condition in conditions
    ]
    found = [limit for own in limits for limit in own if limit is not None]
    # Which columns the join goes by is stored, so it must not depend on the conditions' order.
    names = left.names() | right.names()
    for first in sorted(found, key=lambda it: (names[it.left], names[it.right])):
        a, b = left.times[first.left], right.times[first.right]
        # Other columns of those two families are a fixed time from them.
        spans = {
            it: it.us + 1000 * (a.delay_ms - c.delay_ms + d.delay_ms - b.delay_ms)
            for it in found
            if (c := left.times[it.left]).family is a.family
            and (d := right.times[it.right]).family is b.family
        }
        lowers = [us for it, us in spans.items() if not it.is_upper]
        uppers = [us for it, us in spans.items() if it.is_upper]
        if not lowers or not uppers or a.clock != b.clock:
            continue
        used = [
            it for it, own in zip(conditions, limits, strict=True) if own and set(own) <= set(spans)
        ]
        if max(lowers) > min(uppers):
            raise SqlError(
                conditions[0], "no two times can meet these bounds; put the lower one first"
            )
        return Bounds(first.left, first.right, max(lowers), min(uppers), used)
    return None
