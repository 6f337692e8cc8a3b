"""Planning a query: its FROM, and then each clause in SQL's order."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import gcd

from sqlglot import exp

from weir._native import JoinType
from weir._sql.aggregates import Grouping, aggregates_in, look_up, refuse_totals
from weir._sql.columns import Column, column_of, type_of
from weir._sql.database import blaming
from weir._sql.errors import SqlError
from weir._sql.files import FixedFile
from weir._sql.joins import Join, type_of_join
from weir._sql.names import Scope, is_call, no_such, rewrite
from weir._sql.plan import Union, Unnest
from weir._sql.ranks import add_distinct, add_row_number, limit_in
from weir._sql.relation import Context, Field, Relation, Time
from weir._sql.script import conjuncts, expression, sql_of
from weir._sql.sources import Readable
from weir._sql.types import typed
from weir._sql.windows import PARAMETERS, add_windows

_TOP_N = (
    "a stream has no end to sort by or to stop at; for a top-N, use QUALIFY row_number() OVER"
    " (ORDER BY ...) <= N"
)
_WHY_NOT = {
    "order": f"ORDER BY is not supported: {_TOP_N}",
    "limit": f"LIMIT is not supported: {_TOP_N}",
    "on": "DISTINCT ON is not supported; use QUALIFY row_number() OVER (PARTITION BY ...) = 1",
    "windows": "a named WINDOW is not supported; write it out after OVER",
    "sample": "a sample would differ when a batch is replayed; use WHERE hash(id) % 100 = 0",
}
_CLAUSES = (
    "with_",
    "expressions",
    "from_",
    "joins",
    "where",
    "group",
    "having",
    "qualify",
    "distinct",
)
# So many uses of tables and views in one INSERT. Views that each use the last twice soon pass it.
_MAX_READS = 500


@dataclass(frozen=True)
class View:
    """A view or a CTE. It is planned anew for each use, so each INSERT has states of its own."""

    query: exp.Expr
    columns: Sequence[str]
    catalog: Mapping[str, View | Readable | FixedFile]


Catalog = Mapping[str, View | Readable | FixedFile]
# The most that a WHERE lets each of some columns be, by its table's name, if given, and its own.
Limits = Mapping[tuple[str, str], int]


def only(node: exp.Expr, *clauses: str) -> None:
    for clause, value in node.args.items():
        if value and clause not in clauses:
            where = value[0] if isinstance(value, list) else value
            what = clause.replace("_", " ").strip().upper()
            raise SqlError(
                where if isinstance(where, exp.Expr) else node,
                _WHY_NOT.get(clause, f"{what} is not supported here; docs/sql.md has what is"),
            )


def _rename(rows: Relation, table: str, columns: Sequence[str], where: exp.Expr) -> Relation:
    if len(columns) > len(rows.fields):
        raise SqlError(where, f"{table} names {len(columns)} columns, and has {len(rows.fields)}")
    names = [*columns, *(it.name for it in rows.fields[len(columns) :])]
    rows.fields = [
        Field(table, name, it.column) for name, it in zip(names, rows.fields, strict=True)
    ]
    return rows


@dataclass(frozen=True)
class Planner:
    context: Context
    catalog: Catalog
    reads: list[exp.Expr] = field(default_factory=list)

    def query(self, query: exp.Expr, limits: Mapping[str, int], is_last: bool = False) -> Relation:
        """With `is_last`, its rows go straight to an output."""
        planner = self
        if ctes := query.args.get("with_"):
            only(ctes, "expressions")
            for cte in ctes.expressions:
                view = View(cte.this, cte.alias_column_names, planner.catalog)
                planner = replace(planner, catalog={**planner.catalog, cte.alias.lower(): view})
        if isinstance(query, exp.Subquery):
            only(query, "this", "with_")
            return planner.query(query.this, limits, is_last)
        if isinstance(query, exp.Union):
            return planner._union(query, is_last)
        if not isinstance(query, exp.Select):
            raise SqlError(
                query,
                f"{query.key.upper()} is not supported; a query is a SELECT from a table, or a"
                " UNION of those. For rows with no match, use a LEFT JOIN with a time bound",
            )
        only(query, *_CLAUSES)
        where = conjuncts(query.args["where"].this if query.args.get("where") else None)
        rows = planner._from(query, where)
        _Select(rows, query, where, limits, is_last).plan()
        return rows

    def _union(self, query: exp.Union, is_last: bool) -> Relation:
        only(query, "with_", "this", "expression", "distinct")
        is_last &= not query.args["distinct"]
        rows = unite([self.query(it, {}, is_last) for it in (query.left, query.right)], query.right)
        if query.args["distinct"]:
            add_distinct(rows, query.right)
        return rows

    def _from(self, query: exp.Select, where: list[exp.Expr]) -> Relation:
        if not query.args.get("from_"):
            raise SqlError(
                query, "a SELECT needs FROM; for rows that never change, join with a fixed file"
            )
        limits = {
            (limit[0].table.lower(), limit[0].name.lower()): limit[1]
            for limit in map(limit_in, where)
            if limit and isinstance(limit[0], exp.Column)
        }
        rows = self._item(query.args["from_"].this, limits)
        joins = query.args.get("joins") or []
        for i, join in enumerate(joins):
            # WHERE comes after every join. It can come earlier unless a later one adds left rows.
            adds_rows = any(it.side in ("RIGHT", "FULL") for it in joins[i:])
            self._join(rows, join, [] if adds_rows else where, limits)
        return rows

    def _join(self, rows: Relation, join: exp.Join, where: list[exp.Expr], limits: Limits) -> None:
        item = join.this
        if isinstance(item, exp.Unnest) or isinstance(item.this, exp.Unnest):
            return _join_unnest(rows, join)
        named = self._find(item) if isinstance(item.this, exp.Identifier) else None
        alias, version = item.alias_or_name, item.args.get("version")
        if isinstance(named, FixedFile):
            only(item, "this", "alias", "version")  # It is the same at any time.
            file = named.rows(alias, item.alias_column_names)
            return Join(rows, file.fields, join, where).with_file(file)
        if version is None:
            right = self._item(item, limits)
            return Join(rows, right.fields, join, where).with_stream(right)
        only(item, "this", "alias", "version")
        table = named.versions(self.context) if isinstance(named, Readable) else None
        if table is None or version.args.get("kind") != "AS OF":
            raise SqlError(
                item, "FOR SYSTEM_TIME AS OF needs a Kafka table with a PRIMARY KEY; declare one"
            )
        changes = _rename(table[0], alias, item.alias_column_names, item)
        return Join(rows, changes.fields, join, where).with_table(
            changes, table[1], version.expression
        )

    def _find(self, table: exp.Expr) -> View | Readable | FixedFile:
        if (
            table.name.lower() not in self.catalog
            or table.args.get("db")
            or table.args.get("table")
        ):
            name = ".".join(
                part.name for part in table.find_all(exp.Identifier) if part.parent is table
            )
            raise SqlError(
                table, no_such("table", name, self.catalog) + ". CREATE TABLE declares one"
            )
        return self.catalog[table.name.lower()]

    def _item(self, item: exp.Expr, limits: Limits) -> Relation:
        """One item of FROM, or the first argument of a window."""
        self.reads.append(item)
        if len(self.reads) > _MAX_READS:
            raise SqlError(
                item, f"this INSERT uses tables and views over {_MAX_READS} times; split it"
            )
        if not isinstance(item, exp.Table | exp.Subquery | exp.Column):
            raise SqlError(
                item, "FROM takes a table, a view, a subquery, or TUMBLE, HOP or SESSION of one"
            )
        if item.args.get("version"):
            raise SqlError(item, "FOR SYSTEM_TIME AS OF belongs after JOIN, with the stream first")
        only(item, "this", "alias", "table", "db")
        name, columns = item.alias_or_name, item.alias_column_names
        own = {
            column: most for (table, column), most in limits.items() if table in ("", name.lower())
        }
        if isinstance(item, exp.Subquery):
            rows = self._inside(name, item.this, {} if columns else own)
        elif isinstance(item.this, exp.Identifier):
            rows = self._named(item, {} if columns else own)
        else:
            rows = self._windows(item.this)
            name = name or rows.fields[0].table
        return _rename(rows, name, columns, item)

    def _inside(self, name: str, query: exp.Expr, limits: Mapping[str, int]) -> Relation:
        self.context.names.append(name.lower())
        rows = self.query(query, limits)
        self.context.names.pop()
        return rows

    def _named(self, item: exp.Expr, limits: Mapping[str, int]) -> Relation:
        named = self._find(item)
        if isinstance(named, FixedFile):
            raise SqlError(item, f"{item.name} is a fixed file, and no stream; put it after JOIN")
        if isinstance(named, Readable):
            return named.read(self.context, item)
        planner = replace(self, catalog=named.catalog)
        rows = planner._inside(item.name, named.query, {} if named.columns else limits)
        return _rename(rows, item.name, named.columns, named.query)

    def _windows(self, call: exp.Expr) -> Relation:
        parameters = PARAMETERS.get(call.name.lower()) if isinstance(call, exp.Anonymous) else None
        if not isinstance(call, exp.Anonymous) or len(call.expressions) != 2 + len(
            parameters or [0] * 99
        ):
            raise SqlError(
                call,
                "the functions in FROM are TUMBLE(table, time, size), HOP(table, time, slide, size)"
                " and SESSION(table, time, gap); declare a file with CREATE TABLE",
            )
        rows = self._item(call.expressions[0], {})
        add_windows(rows, call)
        return rows


def unite(branches: Sequence[Relation], where: exp.Expr, what: str = "a union") -> Relation:
    first, context = branches[0], branches[0].context
    for rows in branches:
        rows.require_appends(where, what)
        rows.leave_window()
        if len(rows.fields) != len(first.fields):
            raise SqlError(
                where,
                f"this has {len(rows.fields)} columns, and the query before it {len(first.fields)}",
            )
    result = Relation(context, first.node, [], [name for rows in branches for name in rows.tables])
    mappings: list[dict[Column, Column]] = [{} for _ in branches]
    families: dict[tuple[object, ...], object] = {}
    for fields in zip(*(rows.fields for rows in branches), strict=True):
        selects = (
            "SELECT NULL" if it.column.is_null else f"SELECT CAST(NULL AS {it.column.type})"
            for it in fields
        )
        with blaming(where):
            kind = typed(context.database.query(" UNION ALL ".join(selects)).types[0])
        column = Column(fields[0].name, kind, is_null=all(it.column.is_null for it in fields))
        result.fields.append(Field("", column.label, column))
        for rows, it, own in zip(branches, fields, mappings, strict=True):
            own[column] = rows.cast(it.column, column.type)
        times = [
            time
            for rows, own in zip(branches, mappings, strict=True)
            if (time := rows.times.get(own[column]))
        ]
        if len(times) == len(branches) and len({time.clock for time in times}) == 1:
            # Two columns stay in one family if they are as far apart in every branch.
            kin = tuple((time.family, time.delay_ms - times[0].delay_ms) for time in times)
            result.times[column] = Time(
                times[0].clock,
                max(time.delay_ms for time in times),
                gcd(*(time.grain_ms for time in times)),
                max(time.windows for time in times),
                families.setdefault(kin, object()),
            )
    result.node = Union([(rows.node, own) for rows, own in zip(branches, mappings, strict=True)])
    return result


def _unnest(rows: Relation, lists: Sequence[exp.Expr], labels: Sequence[str]) -> list[Column]:
    rows.require_appends(lists[0], "UNNEST")
    columns = []
    for tree, label in zip(lists, labels, strict=True):
        kind = type_of(rows.context.database, tree)
        if kind.id not in ("list", "array"):
            raise SqlError(
                tree,
                f"UNNEST takes a list, and this is {kind}; for a map use map_entries(), and for a"
                " struct .*",
            )
        columns.append(Column(label, type_of(rows.context.database, expression("$1[1]", tree))))
    rows.node = Unnest(rows.node, dict(zip(columns, lists, strict=True)))
    return columns


def _join_unnest(rows: Relation, join: exp.Join) -> None:
    call = join.this if isinstance(join.this, exp.Unnest) else join.this.this
    condition, kind = join.args.get("on"), type_of_join(join)
    keeps_empty = kind == JoinType.LEFT and condition == exp.true()
    if (
        len(call.expressions) != 1
        or join.args.get("using")
        or not (keeps_empty or kind == JoinType.INNER)
    ):
        raise SqlError(join, "write CROSS JOIN UNNEST(list) AS t(item), or LEFT JOIN ... ON true")
    items = Scope.of(rows).bind(call.expressions[0])
    lists, names = [items], [*join.this.alias_column_names, "unnest"][:1]
    if keeps_empty:
        lists = [expression("CASE WHEN len($1) > 0 THEN $1 ELSE [NULL] END", items)]
    if offset := call.args.get("offset"):
        lists.append(expression("range(1, len($1) + 1)", items))
        given = join.this.alias_column_names[1:2]
        names += given or [offset.name if isinstance(offset, exp.Expr) else "ordinality"]
    columns = _unnest(rows, lists, names)
    rows.fields += [Field(join.this.alias, it.label, it) for it in columns]
    if condition and condition != exp.true():
        rows.filter(conjuncts(refuse_totals(rows.context, Scope.of(rows).bind(condition), "ON")))


class _Select:
    """The clauses after FROM."""

    def __init__(
        self,
        rows: Relation,
        query: exp.Select,
        where: Sequence[exp.Expr],
        limits: Mapping[str, int],
        is_last: bool,
    ) -> None:
        self._rows, self._query, self._limits = rows, query, limits
        scope = Scope.of(rows)
        items = [pair for item in query.expressions for pair in scope.expand(item)]
        self._names = [name for name, _ in items]
        self._scope = replace(scope, aliases={name.lower(): tree for name, tree in items})
        self._where = [refuse_totals(rows.context, self._scope.bind(it), "WHERE") for it in where]
        self._is_grouped = bool(query.args.get("group") or query.args.get("having")) or any(
            next(aggregates_in(rows.context, tree), None) for _, tree in items
        )
        keeps_state = self._is_grouped or query.args.get("distinct") or query.args.get("qualify")
        free = replace(
            self._scope, allows_volatile=is_last and not keeps_state and not rows.updates
        )
        self._items = [free.bind(tree) for _, tree in items]
        self._having, self._qualify = (self._conditions(clause) for clause in ("having", "qualify"))

    def _conditions(self, clause: str) -> list[exp.Expr]:
        node = self._query.args.get(clause)
        return conjuncts(self._scope.bind(node.this)) if node else []

    def plan(self) -> None:
        rows = self._rows
        self._filter(self._where)
        if self._is_grouped:
            self._group()
        self._number()
        self._filter(self._qualify)
        self._unnest()
        columns = [
            rows.compute(tree, name) for name, tree in zip(self._names, self._items, strict=True)
        ]
        rows.fields = [Field("", name, it) for name, it in zip(self._names, columns, strict=True)]
        rows.times = {column: time for column, time in rows.times.items() if column in columns}
        if distinct := self._query.args.get("distinct"):
            only(distinct)
            add_distinct(rows, self._query)

    def _filter(self, conditions: Sequence[exp.Expr]) -> None:
        """Leaves out a limit on a row number that its operator has met."""

        def is_met(condition: exp.Expr) -> bool:
            limit = limit_in(condition)
            column = column_of(limit[0]) if limit else None
            return bool(
                limit and column and column.at_most and limit[2] and column.at_most <= limit[1]
            )

        self._rows.filter(it for it in conditions if not is_met(it))

    def _restate(self, restate: Callable[[exp.Expr], exp.Expr]) -> None:
        for trees in (self._items, self._having, self._qualify):
            trees[:] = map(restate, trees)

    def _group(self) -> None:
        group, context = self._query.args.get("group") or exp.Group(), self._rows.context
        sets = (exp.Rollup, exp.Cube, exp.GroupingSets)
        if found := group.find(*sets):
            raise SqlError(
                found, "grouping sets are not supported; write a GROUP BY for each, with UNION ALL"
            )
        keys = []
        if group.args.get("all"):
            plain = (it for it in self._items if not next(aggregates_in(context, it), None))
            keys = [it for it in plain if it.find(exp.Column) and not it.find(exp.Window)]
        for key in (
            it
            for tree in group.expressions
            for it in (tree.expressions if isinstance(tree, exp.Tuple) else [tree])
        ):
            if key.is_int and not 1 <= int(key.name) <= len(self._items):
                raise SqlError(key, f"the SELECT has no column {key.name}; they count from 1")
            keys.append(self._items[int(key.name) - 1] if key.is_int else self._scope.bind(key))
        where = group if group.expressions else self._query
        self._restate(
            Grouping(self._rows, where, keys, [*self._items, *self._having, *self._qualify]).result
        )
        self._rows.filter(self._having)
        self._having.clear()

    def _number(self) -> None:
        overs = {
            sql_of(it): it
            for tree in (*self._items, *self._qualify)
            for it in tree.find_all(exp.Window)
        }
        if not overs:
            return
        (text, over), *others = overs.items()
        if others and all(is_call(it.this, "row_number") for it in overs.values()):
            raise SqlError(
                others[0][1], "a SELECT can have one row_number(); put the other in a subquery"
            )
        limits = [it[1] for it in map(limit_in, self._qualify) if it and sql_of(it[0]) == text]
        for name, tree in zip(self._names, self._items, strict=True):
            if sql_of(tree.unnest()) == text and name.lower() in self._limits:
                limits.append(self._limits[name.lower()])
        over = next((it for it in overs.values() if not is_call(it.this, "row_number")), over)
        self._restate(add_row_number(self._rows, over, min(limits, default=None)))

    def _unnest(self) -> None:
        calls = {
            sql_of(it): it for tree in self._items for it in tree.walk() if is_call(it, "unnest")
        }
        for call in calls.values():
            if len(call.expressions) != 1 or any(
                is_call(it, "unnest") for it in call.expressions[0].walk()
            ):
                raise SqlError(call, "UNNEST takes one list; for a list of lists, use flatten()")
        if calls:
            columns = _unnest(
                self._rows, [it.expressions[0] for it in calls.values()], ["unnest"] * len(calls)
            )
            refs = {text: it.ref() for text, it in zip(calls, columns, strict=True)}
            self._restate(lambda tree: rewrite(tree, lambda node: look_up(node, refs)))
