"""A stream of the graph, with the stateless steps that are yet to be applied to it.

Steps pile up until something needs the rows, and then become one DuckDB statement, or none.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count
from math import prod
from typing import TYPE_CHECKING

import pyarrow as pa
from sqlglot import exp

from weir import _native
from weir._sql.columns import NOW, Column, columns_in, nulls_of, shown
from weir._sql.database import Database, blaming
from weir._sql.script import expression, quoted, sql_of
from weir._sql.statement import INPUT, ROW, Query, Statement
from weir._sql.types import BIGINT, arrow_of, carrier_of

if TYPE_CHECKING:
    from weir.job import Job

_ROW = quoted(ROW)
_BAD = '"#bad"'


def _items(values: Mapping[Column, exp.Expr], wrap: str = "{}") -> str:
    return ", ".join(f"{wrap.format(sql_of(v))} AS {quoted(c.id)}" for c, v in values.items())


@dataclass(frozen=True)
class Select:
    """Adds columns. With `unnests`, each is a list, and there is a row for each of their items."""

    values: Mapping[Column, exp.Expr]
    unnests: bool = False
    growth: int = 1  # How many items each list is known to have.

    def sql(self, rows: str) -> str:
        return (
            f"SELECT *, {_items(self.values, 'unnest({})' if self.unnests else '{}')} FROM {rows}"
        )

    def show(self) -> str:
        wrap = "unnest({})" if self.unnests else "{}"
        items = [(wrap.format(shown(value)), column.label) for column, value in self.values.items()]
        return "SELECT " + ", ".join(it + f" AS {name}" * name.isidentifier() for it, name in items)


@dataclass(frozen=True)
class Where:
    condition: exp.Expr

    def sql(self, rows: str) -> str:
        return f"SELECT * FROM {rows} WHERE {sql_of(self.condition)}"

    def show(self) -> str:
        return f"WHERE {shown(self.condition)}"


@dataclass(frozen=True)
class JoinFile:
    title: str
    query: str  # Gives the file's columns under their ids.
    place: Column  # One of those, with each row's place in the file.
    condition: exp.Expr
    side: str

    def sql(self, rows: str) -> str:
        return f"SELECT * FROM {rows} {self.side} JOIN ({self.query}) ON {sql_of(self.condition)}"

    def show(self) -> str:
        return f"{self.side} JOIN {self.title} ON {shown(self.condition)}"


@dataclass(frozen=True)
class GroupBy:
    """For rows that come in whole groups."""

    keys: Sequence[Column]
    values: Mapping[Column, exp.Expr]

    def sql(self, rows: str) -> str:
        keys = ", ".join(quoted(key.id) for key in self.keys)
        items = ", ".join(filter(None, [keys, _items(self.values)]))
        return f"SELECT {items}, min({_ROW}) AS {_ROW} FROM {rows} GROUP BY {keys}"

    def show(self) -> str:
        return "SELECT " + ", ".join(map(shown, self.values.values()))


Step = Select | Where | JoinFile | GroupBy


def unique(names: Iterable[str]) -> list[str]:
    taken: dict[str, str] = {}
    for name in names:
        free = next(it for n in count(1) if (it := name + f"_{n}" * (n > 1)).lower() not in taken)
        taken[free.lower()] = free
    return list(taken.values())


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    names = unique(column.label for column in columns)
    return pa.schema(zip(names, (arrow_of(column.type) for column in columns), strict=True))


@dataclass(frozen=True)
class Flow:
    job: Job
    database: Database
    stream: _native.Stream
    columns: Sequence[Column]  # The stream's. Each is cast to its type as it enters a statement.
    steps: tuple[Step, ...] = ()

    def over(self, stream: _native.Stream, columns: Sequence[Column]) -> Flow:
        return Flow(self.job, self.database, stream, columns)

    def then(self, step: Step) -> Flow:
        last = self.steps[-1] if self.steps else None
        if (
            isinstance(step, Select)
            and isinstance(last, Select)
            and not (step.unnests or last.unnests)
            and columns_in(*step.values.values()).isdisjoint(last.values)
        ):
            return replace(self, steps=(*self.steps[:-1], Select({**last.values, **step.values})))
        return replace(self, steps=(*self.steps, step))

    def rows(
        self, columns: Sequence[Column], *, gathers: bool, schema: pa.Schema | None = None
    ) -> _native.Stream:
        """A new node with just those columns, in the types that carry them.

        With `gathers`, nothing after it in the stage may care where a partition ends.
        """
        schema = schema_of(columns) if schema is None else schema
        stream, have = self.stream, list(self.columns)
        types = stream.schema.types
        if self.steps or any(types[have.index(it)] != arrow_of(it.type) for it in columns):
            have = list(dict.fromkeys(columns))
            stream = self._evaluate(have, gathers)
        return _native.pick(stream, [have.index(column) for column in columns], schema)

    def _evaluate(self, columns: Sequence[Column], gathers: bool) -> _native.Stream:
        schema = schema_of(columns).append(pa.field(ROW, pa.int32()))
        rows = self._input()
        for step in self.steps:
            rows = f"({step.sql(rows)})"
        items = [
            f"CAST({quoted(column.id)} AS {carrier_of(column.type)}) AS {quoted(name)}"
            for column, name in zip(columns, schema.names, strict=False)
        ]
        sql = f"SELECT {', '.join([*items, _ROW])} FROM {rows}"
        # Only a join and a GROUP BY can lose the rows' order.
        places = [quoted(step.place.id) for step in self.steps if isinstance(step, JoinFile)]
        if places or any(isinstance(step, GroupBy) for step in self.steps):
            sql += f" ORDER BY {', '.join([_ROW, *places])}"
        with blaming(None):  # So that a fault shows at start.
            stand_ins = nulls_of([*self.columns, Column(ROW, BIGINT), NOW])
            self.database.query(sql.replace(INPUT, stand_ins))
        statement = Statement(Query(self.database, sql), schema, *self._probe())
        growth = prod(step.growth for step in self.steps if isinstance(step, Select))
        function = self.job._for_tasks("SQL", statement)
        stream = _native.evaluate(self.stream, function, schema, gathers, min(growth, 1 << 20))
        _native.show(stream, "\n".join(step.show() for step in self.steps))
        return stream

    def _input(self, extra: str = "") -> str:
        ids = [quoted(column.id) for column in self.columns]
        casts = [f"CAST({i} AS {c.type}) AS {i}" for i, c in zip(ids, self.columns, strict=True)]
        own = [_ROW, quoted(NOW.id)]
        return (
            f"(SELECT {', '.join([*casts, *own])}{extra} FROM {INPUT} AS t({', '.join(ids + own)}))"
        )

    def _probe(self) -> tuple[Query, list[str]]:
        """The same steps under TRY, for Statement. They note the first expression that fails."""
        expressions: list[str] = []

        def note(rows: str, value: exp.Expr, text: str) -> str:
            expressions.append(text)
            fails = (
                f"CASE WHEN TRY(({sql_of(value)}) IS NULL) IS NULL THEN {len(expressions) - 1} END"
            )
            return f"(SELECT * REPLACE (coalesce({_BAD}, {fails}) AS {_BAD}) FROM {rows})"

        rows = self._input(f", CAST(NULL AS INTEGER) AS {_BAD}")
        for step in self.steps:
            if isinstance(step, Where):
                test = expression("CASE WHEN $1 THEN true ELSE false END", step.condition)
                rows = note(rows, test, shown(step.condition))
                rows = f"(SELECT * FROM {rows} WHERE {_BAD} IS NOT NULL OR TRY({sql_of(test)}))"
            elif isinstance(step, Select):
                for value in step.values.values():
                    rows = note(rows, value, shown(value))
                wrap = "unnest(TRY({}))" if step.unnests else "TRY({})"
                rows = f"(SELECT *, {_items(step.values, wrap)} FROM {rows})"
            else:
                rows = f"({step.sql(rows)})"
        sql = f"SELECT {_ROW}, min({_BAD}) FROM {rows} WHERE {_BAD} IS NOT NULL GROUP BY {_ROW}"
        return Query(self.database, sql), expressions
