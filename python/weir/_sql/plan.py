"""A query as a tree of nodes, and how the stateless ones join the graph.

Nodes are built in two walks. The first tells each input which of its columns are wanted, so that it
decodes no others. The second adds the graph's nodes.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce

from sqlglot import exp

from weir import _native
from weir._sql.columns import NOW, Column, columns_in, in_order
from weir._sql.flow import Flow, JoinFile, Select, Where, schema_of


@dataclass(frozen=True)
class Want:
    """What a node is asked for."""

    columns: frozenset[Column]
    on_time: bool = False  # An operator goes by the watermark, so late rows must be left out.
    gathers: bool = True  # As in Flow.rows().

    def with_(self, more: Iterable[Column], but: Iterable[Column] = ()) -> Want:
        return replace(self, columns=self.columns.difference(but).union(more) - {NOW})


class Node(ABC):
    @abstractmethod
    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        """Its inputs, and what it needs of each."""

    @abstractmethod
    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        """Takes a flow for each of those."""

    def survey(self, want: Want) -> None:
        for node, asked in self.asks(want):
            node.survey(asked)

    def build(self, want: Want) -> Flow:
        return self.add(want, [node.build(asked) for node, asked in self.asks(want)])


@dataclass(eq=False)
class RowByRow(Node):
    """A node that keeps nothing, and passes on its input's columns."""

    input: Node

    @abstractmethod
    def uses(self) -> set[Column]: ...


@dataclass(eq=False)
class Compute(RowByRow):
    """Adds columns, none of which depends on another. Those that nothing wants cost nothing."""

    values: dict[Column, exp.Expr]

    def uses(self) -> set[Column]:
        return columns_in(*self.values.values())

    def _wanted(self, want: Want) -> dict[Column, exp.Expr]:
        return {column: value for column, value in self.values.items() if column in want.columns}

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [(self.input, want.with_(columns_in(*self._wanted(want).values()), but=self.values))]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        return inputs[0].then(Select(wanted)) if (wanted := self._wanted(want)) else inputs[0]


@dataclass(eq=False)
class Filter(RowByRow):
    condition: exp.Expr

    def uses(self) -> set[Column]:
        return columns_in(self.condition)

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [(self.input, want.with_(self.uses()))]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        return inputs[0].then(Where(self.condition))


@dataclass(eq=False)
class Unnest(RowByRow):
    """Makes a row for each item of the longest of some lists."""

    lists: dict[Column, exp.Expr]
    growth: int = 1  # As in Select.
    is_skipped: bool = False  # For HOP, where an aggregate finds each row's windows by itself.

    def uses(self) -> set[Column]:
        return set() if self.is_skipped else columns_in(*self.lists.values())

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [(self.input, want.with_(self.uses(), but=self.lists))]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        step = Select(self.lists, unnests=True, growth=self.growth)
        return inputs[0] if self.is_skipped else inputs[0].then(step)


@dataclass(eq=False)
class Lookup(RowByRow):
    """A join with a fixed file, which has those columns."""

    step: JoinFile
    columns: Sequence[Column]

    def uses(self) -> set[Column]:
        return columns_in(self.step.condition).difference(self.columns)

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [(self.input, want.with_(self.uses(), but=self.columns))]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        return inputs[0].then(self.step)


@dataclass(eq=False)
class Union(Node):
    # Each input, with its own column for each of the result's.
    branches: Sequence[tuple[Node, Mapping[Column, Column]]]

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return [
            (node, replace(want, columns=frozenset(own[column] for column in want.columns)))
            for node, own in self.branches
        ]

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        columns = in_order(want.columns)
        streams = [
            flow.rows([own[it] for it in columns], gathers=want.gathers, schema=schema_of(columns))
            for flow, (_, own) in zip(inputs, self.branches, strict=True)
        ]
        return inputs[0].over(reduce(_native.Stream.union, streams), columns)
