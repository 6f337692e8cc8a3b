"""The plan's nodes that keep state. python/native/sql/operators.h has their operators."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from sqlglot import exp

from weir import _native
from weir._native import Clock, JoinType
from weir._sql.columns import Column, columns_in, in_order
from weir._sql.errors import SqlError
from weir._sql.flow import Flow, GroupBy
from weir._sql.plan import Node, Want


@dataclass
class State:
    role: str
    where: exp.Expr
    sql: str
    keeps: str  # What, and for how long.
    # What an edit must not change, under the words that a refusal uses for each.
    parts: dict[str, str]
    clock: Clock = Clock.none
    lag_ms: int = 0
    time_to_live_ms: int | None = None
    is_unbounded: bool = False
    # These tell it from other states of its role, if there are any. The first that differs does.
    labels: Sequence[str] = ()
    name: str = ""

    @contextmanager
    def spec(self) -> Iterator[_native.StateSpec]:
        sql = f"{self.sql}\n-- State '{self.name}' keeps {self.keeps}."
        try:
            yield _native.StateSpec(
                self.name, sql, self.parts, self.clock, self.lag_ms, self.time_to_live_ms
            )
        except ValueError as error:
            raise SqlError(self.where, str(error)) from None


@dataclass
class Side:
    """One input of a state."""

    node: Node
    key: Sequence[Column]
    time: Column | None = None
    # The columns that go through the shuffle as a row, and their names in the checkpoint.
    held: Mapping[Column, str] = field(default_factory=dict)
    others: Sequence[Column] = ()  # Any more that the operator reads.

    @property
    def columns(self) -> list[Column]:
        return in_order([*self.key, *self.held, *self.others, *filter(None, [self.time])])

    def index(self, column: Column) -> int:
        return self.columns.index(column)

    def ask(self, on_time: bool) -> tuple[Node, Want]:
        return self.node, Want(frozenset(self.columns), on_time)

    def emitted(self, wanted: frozenset[Column]) -> list[Column]:
        return [column for column in self.held if column in wanted]

    def feed(self, flow: Flow, wanted: frozenset[Column]) -> _native.Feed:
        return _native.Feed(
            flow.rows(self.columns, gathers=True),
            [self.index(column) for column in self.key],
            None if self.time is None else self.index(self.time),
            [_native.Field(self.index(it), name, it in wanted) for it, name in self.held.items()],
        )

    def passing(self, wanted: frozenset[Column]) -> Side:
        """For an operator that stores none of these rows, and so needs only the wanted columns."""
        return replace(self, held={column: self.held[column] for column in self.emitted(wanted)})


@dataclass(frozen=True)
class Sort:
    column: Column
    descending: bool
    nulls_first: bool


@dataclass(frozen=True)
class Windows:
    length_ms: int
    slide_ms: int  # Zero for sessions, whose gap is the length.
    take_late_rows: bool
    start: Column
    end: Column

    def native(self) -> _native.Windows:
        return _native.Windows(self.length_ms, self.slide_ms, self.take_late_rows)


@dataclass(frozen=True)
class Total:
    name: str
    kind: _native.TotalKind
    value: Column | None
    order: Column | None
    result: Column


@dataclass(eq=False)
class Keeper(Node):
    state: State
    side: Side

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [self.side.ask(self.state.clock == Clock.event)]

    def _sort_keys(self, side: Side, order: Sequence[Sort]) -> list[_native.SortKey]:
        return [
            _native.SortKey(side.index(it.column), it.descending, it.nulls_first) for it in order
        ]


@dataclass(eq=False)
class Aggregate(Keeper):
    totals: Sequence[Total]
    windows: Windows | None

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        side, windows = self.side, self.windows
        specs = [
            _native.TotalSpec(
                total.name,
                total.kind,
                *(0 if it is None else side.index(it) for it in (total.value, total.order)),
            )
            for total in self.totals
        ]
        feed = side.feed(inputs[0], want.columns)
        with self.state.spec() as spec:
            stream = _native.aggregate(spec, feed, specs, windows.native() if windows else None)
        bounds = [windows.start, windows.end] if windows else []
        return inputs[0].over(stream, [*side.key, *(it.result for it in self.totals), *bounds])


@dataclass(eq=False)
class AggregateRows(Keeper):
    """Keeps each window's rows, and has DuckDB aggregate them when it closes."""

    values: Mapping[Column, exp.Expr]
    windows: Windows

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        values = {column: value for column, value in self.values.items() if column in want.columns}
        used = frozenset({*self.side.key, *columns_in(*values.values())})
        feed = self.side.feed(inputs[0], used)
        with self.state.spec() as spec:
            stream = _native.hold_windows(spec, feed, self.windows.native())
        bounds = [self.windows.start, self.windows.end]
        rows = inputs[0].over(stream, [*self.side.emitted(used), *bounds])
        # In a statement of its own, since the search for a bad row takes groups apart.
        groups = rows.then(GroupBy([*self.side.key, *bounds], values))
        columns = in_order(want.columns)
        return rows.over(groups.rows(columns, gathers=False), columns)


@dataclass(eq=False)
class Rank(Keeper):
    order: Sequence[Sort]
    n: int
    last_wins: bool
    number: Column

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        feed = self.side.feed(inputs[0], want.columns)
        order = self._sort_keys(self.side, self.order)
        with self.state.spec() as spec:
            stream = _native.rank(spec, feed, order, self.n, self.last_wins)
        return inputs[0].over(stream, [*self.side.emitted(want.columns), self.number])


@dataclass(eq=False)
class First(Keeper):
    """With no order, it passes each key's first row on at once."""

    order: Sequence[Sort]

    def _side(self, want: Want) -> Side:
        return self.side if self.order else self.side.passing(want.columns)

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [self._side(want).ask(want.on_time or self.state.clock == Clock.event)]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        side = self._side(want)
        feed = side.feed(inputs[0], want.columns)
        with self.state.spec() as spec:
            stream = _native.keep_first(spec, feed, self._sort_keys(side, self.order))
        return inputs[0].over(stream, side.emitted(want.columns))


@dataclass(eq=False)
class StreamJoin(Keeper):
    right: Side
    type: JoinType
    bounds_us: tuple[int, int] | None

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [side.ask(self.state.clock == Clock.event) for side in (self.side, self.right)]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        left = self.side.feed(inputs[0], want.columns)
        right = self.right.feed(inputs[1], want.columns)
        with self.state.spec() as spec:
            if self.bounds_us is None:
                stream = _native.join_running(spec, left, right)
            else:
                stream = _native.join_interval(spec, left, right, self.type, *self.bounds_us)
        emitted = [*self.side.emitted(want.columns), *self.right.emitted(want.columns)]
        return inputs[0].over(stream, emitted)


@dataclass(eq=False)
class TableJoin(Keeper):
    changes: Side
    type: JoinType
    deletes: Column

    def _side(self, want: Want) -> Side:
        return self.side if self.side.time else self.side.passing(want.columns)

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        on_time = want.on_time or self.state.clock == Clock.event
        return [self._side(want).ask(on_time), self.changes.ask(on_time=False)]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        side, changes = self._side(want), self.changes
        left, right = side.feed(inputs[0], want.columns), changes.feed(inputs[1], want.columns)
        with self.state.spec() as spec:
            stream = _native.join_table(spec, left, right, self.type, changes.index(self.deletes))
        return inputs[0].over(stream, [*side.emitted(want.columns), *changes.emitted(want.columns)])
