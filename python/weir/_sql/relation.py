"""What the planner knows of a query's rows so far, and the steps that keep nothing."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from weir._native import Clock
from weir._sql.columns import NOW, Column, column_of, columns_in, shown, type_of
from weir._sql.database import Database, blaming
from weir._sql.errors import SqlError
from weir._sql.flow import unique
from weir._sql.plan import Compute, Filter, Node
from weir._sql.script import Script, expression, sql_of
from weir._sql.states import State, Windows
from weir._sql.types import BOOLEAN, Type, can_be_cast, can_be_key


@dataclass(frozen=True)
class Field:
    """A column under a name."""

    table: str
    name: str
    column: Column
    needs_table: bool = False  # USING has another field stand for the bare name.


@dataclass(frozen=True)
class Time:
    """What makes a column a time column: no row to come is before the watermark less `delay_ms`."""

    clock: Clock
    delay_ms: int = 0
    grain_ms: int = 1  # Its values are multiples of this.
    windows: str = ""  # Those that it is a bound of, in the checkpoint's words.
    # The columns of one family are a fixed time apart, which is the difference of their delays.
    family: object = field(default_factory=object)


@dataclass
class Updates:
    """Each row replaces the last one with its key."""

    cause: str
    remedy: str
    key: Sequence[Column]
    of_key: set[Column]  # The columns that depend on the key alone.
    deletes: Column | None = None  # If true, the row takes its key away.


@dataclass(frozen=True)
class WindowCall:
    """A TUMBLE, HOP or SESSION, whose bounds `node` adds to the rows."""

    where: exp.Expr
    time: Column
    of_time: Time
    windows: Windows
    node: Node


@dataclass
class Context:
    """What all the parts of one INSERT share."""

    script: Script
    database: Database
    time_to_live_ms: int | None
    states: list[State] = field(default_factory=list)
    names: list[str] = field(default_factory=list)  # Of the subqueries that are being planned.

    def constant(self, tree: exp.Expr) -> object:
        """Its value, or None if it depends on a row."""
        if tree.find(exp.Column):
            return None
        with blaming(tree):
            return self.database.query(f"SELECT {sql_of(tree)}").fetchall()[0][0]

    def microseconds(self, tree: exp.Expr) -> int | None:
        """Of a constant interval. A month has no fixed length."""
        if tree.find(exp.Column) or type_of(self.database, tree).id != "interval":
            return None
        length = self.constant(
            expression("if(year($1) = 0 AND month($1) = 0, epoch_us($1), NULL)", tree)
        )
        return length if isinstance(length, int) else None

    def milliseconds(self, tree: exp.Expr, what: str) -> int:
        length = self.microseconds(
            expression("CAST($1 AS INTERVAL)", tree) if tree.is_string else tree
        )
        if length is None or length < 0 or length % 1000:
            raise SqlError(
                tree,
                f"{what} must be a fixed time in whole milliseconds, such as INTERVAL '10' SECOND"
                " or INTERVAL '30' DAY",
            )
        return length // 1000

    def add_state(self, state: State, tables: Sequence[str]) -> State:
        state.labels = ["-".join(self.names[-1:]), "-".join(dict.fromkeys(tables))]
        if state.is_unbounded and self.time_to_live_ms is not None:
            state.is_unbounded, state.time_to_live_ms = False, self.time_to_live_ms
            state.keeps += f", with a time to live of {in_words(self.time_to_live_ms)}"
        elif state.is_unbounded:
            state.keeps += ", for ever"
        self.states.append(state)
        return state


def in_words(ms: int) -> str:
    units = {"d": 86_400_000, "h": 3_600_000, "min": 60_000, "s": 1000, "ms": 1}
    return (
        next(f"{ms // size} {unit}" for unit, size in units.items() if ms % size == 0)
        if ms
        else "0 s"
    )


def until_passed(clock: Clock, what: str) -> str:
    return f"until the {'watermark' if clock == Clock.event else 'batch time'} has passed {what}"


@dataclass
class Relation:
    """Each is used once, so its steps change it in place."""

    context: Context
    node: Node
    fields: list[Field]
    tables: list[str]  # Those that its rows come from.
    times: dict[Column, Time] = field(default_factory=dict)
    updates: Updates | None = None
    window: WindowCall | None = None  # One whose rows have not been aggregated or kept yet.

    def names(self) -> dict[Column, str]:
        """What a checkpoint calls its columns."""
        uses = Counter(name for name, _ in {(it.name.lower(), it.column) for it in self.fields})
        names: dict[Column, str] = {}
        for it in self.fields:
            is_shared = uses[it.name.lower()] > 1 and it.table
            names.setdefault(it.column, (f"{it.table}.{it.name}" if is_shared else it.name).lower())
        return dict(zip(names, unique(names.values()), strict=True))

    def compute(self, tree: exp.Expr, label: str = "") -> Column:
        column = column_of(tree)
        if column is not None and column is not NOW:
            return column
        result = Column(label or shown(tree), type_of(self.context.database, tree))
        result.is_null = isinstance(tree.unnest(), exp.Null)
        inner = column_of(tree.this) if type(tree) is exp.Cast else None
        if inner is not None and inner is not NOW and inner.type == result.type:
            return inner
        if column is NOW:
            self.times[result] = Time(Clock.batch)
        if (updates := self.updates) and columns_in(tree) <= updates.of_key:
            updates.of_key.add(result)
        elif updates and updates.deletes:  # A row that is deleted must not fail a cast.
            tree = expression("CASE WHEN NOT $1 THEN $2 END", updates.deletes.ref(), tree)
        self.add(result, tree)
        return result

    def add(self, column: Column, tree: exp.Expr) -> None:
        node = self.node
        if isinstance(node, Compute) and columns_in(tree).isdisjoint(node.values):
            node.values[column] = tree
        else:
            self.node = Compute(node, {column: tree})

    def cast(self, column: Column, to: Type) -> Column:
        if column.type == to:
            return column
        cast = exp.Cast(this=column.ref(), to=exp.Var(this=str(to)))
        return self.compute(cast, column.label)

    def key(self, tree: exp.Expr) -> Column:
        column = self.compute(tree)
        if not can_be_key(column.type):
            raise SqlError(
                tree, f"{shown(tree)} is {column.type}, which cannot be in a key; cast it first"
            )
        return column

    def filter(self, conditions: Iterable[exp.Expr]) -> None:
        """Takes what AND joins."""
        plain: list[exp.Expr] = []
        deleting: list[exp.Expr] = []
        for condition in conditions:
            kind = type_of(self.context.database, condition)
            if not can_be_cast(kind, BOOLEAN):
                raise SqlError(condition, f"a condition must be true or false, and this is {kind}")
            (plain if self._stays_true(condition) else deleting).append(condition)
        if plain:
            self.node = Filter(self.node, exp.and_(*plain))
        if deleting and self.updates:
            fails = expression("CASE WHEN $1 THEN false ELSE true END", exp.and_(*deleting))
            if self.updates.deletes:
                fails = expression(
                    "CASE WHEN $1 THEN true ELSE $2 END", self.updates.deletes.ref(), fails
                )
            self.updates.deletes = Column("deletes", BOOLEAN)
            self.add(self.updates.deletes, fails)

    def _stays_true(self, condition: exp.Expr) -> bool:
        """Whether a key that has passed it once always will."""
        if self.updates is None or columns_in(condition) <= self.updates.of_key:
            return True
        trend = isinstance(condition, exp.GT | exp.GTE) - isinstance(condition, exp.LT | exp.LTE)
        total = column_of(condition.this) if trend else None
        return bool(
            total
            and total.trend == trend
            and columns_in(condition.expression) <= self.updates.of_key
        )

    def require_appends(self, where: exp.Expr, what: str) -> None:
        if self.updates is not None:
            raise SqlError(
                where,
                f"{what} cannot follow {self.updates.cause}, whose rows replace earlier ones;"
                f" {self.updates.remedy}",
            )

    def leave_window(self) -> None:
        """Comes before the rows go anywhere but to an aggregate of their windows."""
        if self.window is not None and self.window.windows.slide_ms == 0:
            raise SqlError(
                self.window.where,
                "SESSION finds the sessions of each group, so it must be followed by"
                " GROUP BY window_start and the columns that make a group",
            )
        self.window = None

    def time_among(self, columns: Iterable[Column]) -> Column | None:
        return next((column for column in columns if column in self.times), None)

    def keep_family(self, column: Column, delay_ms: int) -> dict[Column, Time]:
        """The times that hold after an operator that emits `column` with that delay."""
        own = self.times[column]
        return {
            other: replace(time, delay_ms=time.delay_ms - own.delay_ms + delay_ms)
            for other, time in self.times.items()
            if time.family is own.family
        }
