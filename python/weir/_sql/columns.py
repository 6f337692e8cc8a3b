"""The planner's columns, and expressions over them."""

from __future__ import annotations

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field

from sqlglot import exp

from weir._sql import statement
from weir._sql.database import Database, blaming
from weir._sql.errors import SqlError
from weir._sql.script import quoted, sql_of
from weir._sql.types import TIMESTAMP_TZ, Type, typed

_numbers = itertools.count()


@dataclass(eq=False)
class Column:
    """One value of a row. It stays the same column under any name, until it is computed anew."""

    label: str  # For people.
    type: Type
    is_null: bool = False  # It is a plain NULL, which fits any type.
    at_most: int | None = None  # For a row_number().
    trend: int = 0  # For a total: 1 if it never falls, and -1 if it never rises.
    number: int = field(default_factory=lambda: next(_numbers))

    @property
    def id(self) -> str:
        """Its name in a statement."""
        return statement.NOW if self is NOW else f"{self.label[:60]}#{self.number}"

    def ref(self) -> exp.Expr:
        node = exp.Column(this=exp.Identifier(this=self.id, quoted=True))
        node.meta["column"] = self
        return node

    def __deepcopy__(self, memo: object) -> Column:
        return self  # sqlglot copies a node's meta with the node.


# The batch's time, which every statement has.
NOW = Column("now()", TIMESTAMP_TZ)


def column_of(tree: exp.Expr) -> Column | None:
    """The column, if that is all that the expression is."""
    column: Column | None = tree.unnest().meta.get("column")
    return column


def columns_in(*trees: exp.Expr) -> set[Column]:
    found = (node.meta.get("column") for tree in trees for node in tree.find_all(exp.Column))
    return {column for column in found if column is not None}


def in_order(columns: Iterable[Column]) -> list[Column]:
    """Every process must make the same graph, and a set's order differs between them."""
    return sorted(set(columns), key=lambda column: column.number)


def shown(tree: exp.Expr) -> str:
    """With names for ids."""

    def relabel(node: exp.Expr) -> exp.Expr:
        column = node.meta.get("column")
        return node if column is None else exp.Var(this=node.meta.get("known_as", column.label))

    return sql_of(tree.transform(relabel))


def nulls_of(columns: Iterable[Column]) -> str:
    """A table with those columns, for DuckDB to bind against."""
    items = [f"CAST(NULL AS {column.type}) AS {quoted(column.id)}" for column in columns]
    return f"(SELECT {', '.join(items) or 1})"


def type_of(database: Database, tree: exp.Expr) -> Type:
    if (column := column_of(tree)) is not None:
        return column.type
    with blaming(tree):
        types = database.query(f"SELECT {sql_of(tree)} FROM {nulls_of(columns_in(tree))}").types
    if len(types) != 1:
        raise SqlError(tree, "this makes several columns; name each, or write struct_column.*")
    return typed(types[0])
