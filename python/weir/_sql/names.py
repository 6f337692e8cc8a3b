"""Binding an expression: its names become columns, and what a stream cannot do is refused."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from sqlglot import exp

from weir._sql.columns import NOW, Column, type_of
from weir._sql.errors import SqlError
from weir._sql.relation import Context, Field, Relation
from weir._sql.script import expression, sql_of

_NOW_FUNCTIONS = {
    "now": "$1",
    "proctime": "$1",
    "get_current_timestamp": "$1",
    "transaction_timestamp": "$1",
    "current_date": "CAST($1 AS DATE)",
    "today": "CAST($1 AS DATE)",
    "current_localtimestamp": "CAST($1 AS TIMESTAMP)",
    "current_localtime": "CAST(CAST($1 AS TIMESTAMP) AS TIME)",
    "get_current_time": "CAST($1 AS TIMETZ)",
    "ago": "$1 - CAST($2 AS INTERVAL)",
    "age": "age(CAST(CAST($1 AS DATE) AS TIMESTAMP), $2)",
}
_NOW_KEYWORDS: dict[type[exp.Expr], str] = {
    exp.CurrentTimestamp: "now",
    exp.CurrentDate: "today",
    exp.CurrentTime: "get_current_time",
    exp.Localtimestamp: "current_localtimestamp",
    exp.Localtime: "current_localtime",
}
_REFUSED: dict[type[exp.Expr], str] = {
    exp.Query: "a subquery can stand only in FROM; move it there, and join with it",
    exp.Collate: "COLLATE would not hold in keys and state; compare lower() of both sides instead",
    exp.Columns: "COLUMNS() is not supported; list the columns, or use * EXCLUDE (...)",
    exp.Placeholder: "a query has no parameters; ${NAME} works inside the settings after WITH",
}


def no_such(what: str, name: str, known: Iterable[str]) -> str:
    known = list(dict.fromkeys(known))
    if near := get_close_matches(name.lower(), [it.lower() for it in known], 1):
        return f"there is no {what} '{name}'; did you mean '{near[0]}'?"
    listed = ", ".join(known[:30]) + (", ..." if len(known) > 30 else "")
    return f"there is no {what} '{name}'" + (f"; there are {listed}" if known else "")


def rewrite(tree: exp.Expr, change: Callable[[exp.Expr], exp.Expr | None]) -> exp.Expr:
    """A copy, in which the outermost nodes that `change` gives a tree for are replaced."""
    return tree.transform(lambda node: node if (new := change(node)) is None else new)


def is_call(node: exp.Expr, *names: str) -> bool:
    return isinstance(node, exp.Anonymous) and node.name.lower() in names


def _standing_for(tree: exp.Expr, parts: Sequence[exp.Expr], known_as: str) -> exp.Expr:
    """Notes what Script.fingerprint() needs."""
    tree.meta["known_as"] = known_as
    if "start" in parts[0].meta:
        tree.meta.update(start=parts[0].meta["start"], end=parts[-1].meta["end"])
    return tree


def _local_names(node: exp.Expr) -> Iterator[str]:
    """Those of the lambdas and list comprehensions round it."""
    while (parent := node.parent) is not None:
        if isinstance(parent, exp.Lambda):
            yield from (it.name.lower() for it in parent.expressions)
        elif isinstance(parent, exp.Comprehension) and node.arg_key != "iterator":
            names = filter(None, (parent.expression, parent.args.get("position")))
            yield from (it.name.lower() for it in names)
        node = parent


@dataclass(frozen=True)
class Scope:
    context: Context
    fields: Sequence[Field]
    names: Mapping[Column, str]
    # The SELECT's own results, by their names. A column of the same name comes first.
    aliases: Mapping[str, exp.Expr] = field(default_factory=dict)
    allows_volatile: bool = False

    @staticmethod
    def of(rows: Relation) -> Scope:
        return Scope(rows.context, list(rows.fields), rows.names())

    def bind(self, tree: exp.Expr) -> exp.Expr:
        return rewrite(tree, self._bind)

    def _bind(self, node: exp.Expr) -> exp.Expr | None:
        for kind, why in _REFUSED.items():
            if isinstance(node, kind):
                raise SqlError(node, why)
        if "known_as" in node.meta:
            return node.copy()
        if isinstance(node, exp.Column):
            return (
                None if node.parts[0].name.lower() in _local_names(node) else self._name(node.parts)
            )
        if isinstance(node, exp.Dot) and isinstance(node.expression, exp.Anonymous):
            return self._chained_call(node)
        name = (
            node.name.lower() if isinstance(node, exp.Anonymous) else _NOW_KEYWORDS.get(type(node))
        )
        template = _NOW_FUNCTIONS.get(name or "", "")
        if template and len(node.expressions) == template.count("$2"):
            now = expression(template, NOW.ref(), *map(self.bind, node.expressions))
            return _standing_for(now, [node], f"{name}()") if "$2" not in template else now
        if name and not self.allows_volatile and self.context.database.is_volatile(name):
            raise SqlError(
                node,
                f"{name}() would give other values when a batch is replayed, so it can stand only"
                " in the results of an INSERT that has no DISTINCT, GROUP BY or row_number() of"
                " its own; elsewhere, use hash() of the row's columns",
            )
        return None

    def _chained_call(self, node: exp.Dot) -> exp.Expr | None:
        """In a.b.upper(), sqlglot does not take a.b for a column."""
        parts = list(node.this.flatten()) if isinstance(node.this, exp.Dot) else [node.this]
        if not all(isinstance(part, exp.Identifier) for part in parts):
            return None
        if parts[0].name.lower() in _local_names(node):
            return None
        return exp.Dot(
            this=exp.Paren(this=self._name(parts)), expression=self.bind(node.expression)
        )

    def find(self, table: str, name: str, where: exp.Expr) -> Field | None:
        found = [
            it
            for it in self.fields
            if it.name.lower() == name.lower()
            and (it.table.lower() == table.lower() if table else not it.needs_table)
        ]
        if len({it.column for it in found}) > 1:
            choices = " or ".join(dict.fromkeys(f"{it.table}.{it.name}" for it in found))
            raise SqlError(
                where, f"there are several columns '{name}'; write {choices}, or rename one"
            )
        return found[0] if found else None

    def ref(self, it: Field) -> exp.Expr:
        tree = it.column.ref()
        tree.meta["known_as"] = self.names[it.column]
        return tree

    def _name(self, parts: Sequence[exp.Expr]) -> exp.Expr:
        """The parts after a column's name are fields of a struct."""
        first = parts[0].name
        found = self.find(first, parts[1].name, parts[0]) if len(parts) > 1 else None
        used = 2 if found else 1
        if found := found or self.find("", first, parts[0]):
            tree = _standing_for(found.column.ref(), parts[:used], self.names[found.column])
        elif first.lower() in self.aliases:
            others = {name: it for name, it in self.aliases.items() if name != first.lower()}
            value = replace(self, aliases=others).bind(self.aliases[first.lower()])
            known_as = self.context.script.fingerprint(value)
            tree = _standing_for(exp.Paren(this=value), parts[:1], known_as)
        else:
            raise SqlError(parts[0], self._why_unknown([part.name for part in parts]))
        for part in parts[used:]:
            tree = exp.Dot(this=exp.Paren(this=tree), expression=part.copy())
        return tree

    def _why_unknown(self, parts: Sequence[str]) -> str:
        own = [it.name for it in self.fields if it.table.lower() == parts[0].lower()]
        if len(parts) == 1:
            return no_such("column", parts[0], (it.name for it in self.fields))
        if own:
            return f"in {parts[0]}, " + no_such("column", parts[1], own)
        return no_such("table", parts[0], filter(None, (it.table for it in self.fields)))

    def expand(self, item: exp.Expr) -> list[tuple[str, exp.Expr]]:
        """The names and the expressions of one item of a SELECT, which may be a star."""
        if not isinstance(item, exp.Star) and not isinstance(item.this, exp.Star):
            named = isinstance(item, exp.Alias | exp.Column) or (
                isinstance(item, exp.Dot) and item.name
            )
            return [(item.alias_or_name if named else sql_of(item), item.unalias())]
        star = item if isinstance(item, exp.Star) else item.this
        items = self._starred(item)
        if any(
            value for key, value in star.args.items() if key not in ("except_", "replace", "rename")
        ):
            raise SqlError(star, "a star can take only EXCLUDE, REPLACE and RENAME")

        def places(name: exp.Expr) -> list[int]:
            wanted = (name.text("table").lower(), name.name.lower())
            found = [
                i
                for i, (t, n, _) in enumerate(items)
                if wanted in ((t.lower(), n.lower()), ("", n.lower()))
            ]
            if not found:
                raise SqlError(name, no_such("column", name.name, (n for _, n, _ in items)))
            return found

        for change in star.args.get("replace") or []:
            for i in places(change.args["alias"]):
                items[i] = (*items[i][:2], change.this)
        gone = {i for name in star.args.get("except_") or [] for i in places(name)}
        renamed = {i: it.alias for it in star.args.get("rename") or [] for i in places(it.this)}
        return [(renamed.get(i, n), tree) for i, (_, n, tree) in enumerate(items) if i not in gone]

    def _starred(self, item: exp.Expr) -> list[tuple[str, str, exp.Expr]]:
        table = item.text("table").lower()
        own = [
            it for it in self.fields if (it.table.lower() == table if table else not it.needs_table)
        ]
        if own and not item.args.get("db"):
            return [(it.table, it.name, self.ref(it)) for it in own]
        assert isinstance(item, exp.Column)
        kind = type_of(self.context.database, self._name(item.parts[:-1]))
        if kind.id != "struct":
            raise SqlError(item, f"{item.table} is {kind}; only a table or a struct has a .*")
        return [
            (
                "",
                name,
                exp.Dot(
                    this=exp.Paren(this=self._name(item.parts[:-1])),
                    expression=exp.to_identifier(name, True),
                ),
            )
            for name, _ in kind.children
        ]
