"""Joins of a stream with another, with a changing table, and with a fixed file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING

from sqlglot import exp

from weir._native import Clock, JoinType
from weir._sql.aggregates import refuse_totals
from weir._sql.bounds import Bounds, find_bounds
from weir._sql.columns import Column, column_of, columns_in, shown, type_of
from weir._sql.errors import SqlError
from weir._sql.flow import JoinFile
from weir._sql.names import Scope, no_such
from weir._sql.plan import Lookup
from weir._sql.relation import Field, Relation, in_words, until_passed
from weir._sql.script import conjuncts, expression
from weir._sql.states import Side, State, StreamJoin, TableJoin
from weir._sql.windows import time_of

if TYPE_CHECKING:
    from weir._sql.files import FileRows

_BOUND = "b.ts BETWEEN a.ts AND a.ts + INTERVAL '15' MINUTE"
# A condition that equates the two sides, with its left and its right expression.
_Equality = tuple[exp.Expr, exp.Expr, exp.Expr]


def type_of_join(join: exp.Join) -> JoinType:
    if join.kind not in ("", "INNER", "OUTER", "CROSS") or join.method not in ("", "NATURAL"):
        raise SqlError(
            join,
            f"a {join.method or join.kind} JOIN is not supported; for a row's version at a time,"
            " use FOR SYSTEM_TIME AS OF, and for rows with no match, use a LEFT JOIN with a time"
            " bound and WHERE b.id IS NULL",
        )
    return JoinType[join.side or "INNER"]


class Join:
    """Makes `left` the join of itself with rows that have those fields.

    An inner join also goes by the conditions of `where` that it can. Those that it meets in full
    are taken out of that list.
    """

    def __init__(
        self, left: Relation, fields: Sequence[Field], join: exp.Join, where: list[exp.Expr]
    ) -> None:
        left.require_appends(join, "a join")
        self._left, self._join, self._type = left, join, type_of_join(join)
        self._context = left.context
        self._right_fields = list(fields)
        self._names = left.names() | replace(left, fields=self._right_fields).names()
        self._lefts = {it.column for it in left.fields}
        self._rights = {it.column for it in fields}
        if taken := {it.table.lower() for it in fields} & {
            it.table.lower() for it in left.fields
        } - {""}:
            raise SqlError(
                join, f"two tables are called {taken.pop()}; give one another name with AS"
            )
        scope = Scope.of(replace(left, fields=[*left.fields, *fields]))
        self._using = self._pairs_of_using()
        self._on = conjuncts(scope.bind(join.args["on"]) if join.args.get("on") else None)
        self._on += [exp.EQ(this=scope.ref(a), expression=scope.ref(b)) for a, b in self._using]
        self._where = where
        self._borrowed: dict[int, exp.Expr] = {}  # By the id of its bound form.
        for condition in where if self._type == JoinType.INNER else []:
            try:
                self._on.append(scope.bind(condition))
            except SqlError:
                continue  # It names a later table. If not, WHERE itself will say what is wrong.
            self._borrowed[id(self._on[-1])] = condition
        for condition in self._on:
            clause = "WHERE" if id(condition) in self._borrowed else "ON"
            type_of(self._context.database, refuse_totals(self._context, condition, clause))
        self._sql = f"{self._type.name} JOIN ON " + (" AND ".join(map(shown, self._on)) or "true")

    def _pairs_of_using(self) -> list[tuple[Field, Field]]:
        sides = [Scope(self._context, it, {}) for it in (self._left.fields, self._right_fields)]
        names = [it.name for it in self._join.args.get("using") or []]
        if self._join.method == "NATURAL":
            names = [it.name for it in self._right_fields if sides[0].find("", it.name, self._join)]
        pairs = []
        for name in names:
            a, b = (side.find("", name, self._join) for side in sides)
            if a is None or b is None:
                known = (it.name for it in sides[a is not None].fields)
                raise SqlError(self._join, "on one side, " + no_such("column", name, known))
            pairs.append((a, b))
        return pairs

    def _meet(self, conditions: Sequence[exp.Expr]) -> None:
        """Notes that the join's operator meets these."""
        met = {id(it) for it in conditions}
        self._on = [it for it in self._on if id(it) not in met]
        gone = {id(self._borrowed[it]) for it in met & self._borrowed.keys()}
        self._where[:] = [it for it in self._where if id(it) not in gone]

    def _fingerprint(self, tree: exp.Expr) -> str:
        """With each column under its name on its own side, which the other side cannot change."""
        tree = tree.copy()
        for node in tree.find_all(exp.Column):
            if (column := column_of(node)) in self._names:
                node.meta["known_as"] = self._names[column]
        return self._context.script.fingerprint(tree)

    def _equalities(self) -> list[_Equality]:
        found = []
        for condition in self._on:
            if isinstance(condition, exp.EQ):
                for a, b in permutations((condition.left, condition.right)):
                    if (
                        set() < columns_in(a) <= self._lefts
                        and set() < columns_in(b) <= self._rights
                    ):
                        found.append((condition, a, b))
        return sorted(found, key=lambda it: (self._fingerprint(it[2]), self._fingerprint(it[1])))

    def _keys(
        self, right: Relation, equalities: Sequence[_Equality]
    ) -> tuple[list[Column], list[Column]]:
        keys: tuple[list[Column], list[Column]] = ([], [])
        for condition, a, b in equalities:
            kinds = [type_of(self._context.database, it) for it in (a, b)]
            try:
                kind = type_of(self._context.database, expression("coalesce($1, $2)", a, b))
            except SqlError:
                raise SqlError(
                    condition, f"this joins {kinds[0]} with {kinds[1]}; cast one side"
                ) from None
            for rows, tree, own in zip((self._left, right), (a, b), keys, strict=True):
                own.append(rows.cast(rows.key(tree), kind))
        self._meet([condition for condition, _, _ in equalities])
        return keys

    def _state(self, right: Relation, equalities: Sequence[_Equality]) -> State:
        key = (f"{self._fingerprint(a)} = {self._fingerprint(b)}" for _, a, b in equalities)
        parts = {
            "join key": ", ".join(key) or "nothing",
            "pair of tables": f"{self._left.tables[0]} and {right.tables[0]}",
        }
        sql = self._sql.replace("JOIN", f"JOIN {right.tables[0]}", 1)
        return State(f"join-{right.tables[0]}", self._join, sql, "", parts)

    def _finish(self, tables: Sequence[str]) -> None:
        """Applies the conditions that are left, and gives the result its fields."""
        rows = self._left
        rows.tables += tables
        if self._type != JoinType.INNER:
            for column in self._lefts | self._rights:
                column.at_most = None  # It may now be NULL, which meets no limit.
        rows.filter(it for it in self._on if id(it) not in self._borrowed)
        hidden = {(b.table, b.name) for _, b in self._using}
        for a, b in self._using:
            if self._type in (JoinType.RIGHT, JoinType.FULL):
                value = "$2" if self._type == JoinType.RIGHT else "coalesce($1, $2)"
                either = rows.compute(expression(value, a.column.ref(), b.column.ref()), a.name)
                at = rows.fields.index(a)
                rows.fields[at : at + 1] = [Field("", a.name, either), replace(a, needs_table=True)]
        for it in self._right_fields:
            rows.fields.append(
                replace(it, needs_table=True) if (it.table, it.name) in hidden else it
            )

    def _require_left(self, what: str) -> None:
        if self._type not in (JoinType.INNER, JoinType.LEFT):
            raise SqlError(
                self._join,
                f"{what} has no rows of its own to emit; use JOIN or LEFT JOIN, with the stream"
                " first",
            )

    def with_file(self, file: FileRows) -> None:
        self._require_left("a fixed file")
        condition = exp.and_(*self._on) if self._on else exp.true()
        step = JoinFile(file.title, file.query, file.place, condition, self._type.name)
        self._left.node = Lookup(self._left.node, step, [it.column for it in file.fields])
        self._meet(self._on)
        self._finish([])

    def with_table(self, changes: Relation, version: Column, as_of: exp.Expr) -> None:
        self._require_left("a changing table")
        left, updates = self._left, changes.updates
        assert updates is not None and updates.deletes is not None
        left.leave_window()
        time = time_of(left, as_of, "FOR SYSTEM_TIME AS OF")
        of_time = left.times[time]
        by_key = {column_of(it[2]): it for it in self._equalities()}
        if missing := [column.label for column in updates.key if column not in by_key]:
            raise SqlError(
                self._join,
                f"a changing table is joined by its whole primary key; add AND ... ="
                f" {missing[0]} to ON",
            )
        equalities = [by_key[column] for column in updates.key]
        state = self._state(changes, equalities)
        keys = self._keys(changes, equalities)
        sides = [Side(left.node, keys[0], None, left.names())]
        sides.append(Side(changes.node, keys[1], None, changes.names(), [updates.deletes]))
        state.keeps = "the table's latest rows"
        if of_time.clock == Clock.event:
            sides[0].time, sides[1].time = time, version
            state.clock, state.lag_ms = Clock.event, max(of_time.delay_ms, 0)
            state.keeps += f", and rows and older versions {until_passed(Clock.event, 'them')}"
            left.times = left.keep_family(time, state.lag_ms)
        elif of_time.windows or of_time.delay_ms:
            raise SqlError(as_of, "a table keeps no versions by batch time; write AS OF now()")
        self._context.add_state(state, left.tables)
        left.node = TableJoin(state, sides[0], sides[1], self._type, updates.deletes)
        if self._type == JoinType.LEFT and self._on:  # A row has one match at most.
            holds = exp.and_(*self._on)
            self._right_fields = [
                replace(
                    it,
                    column=left.compute(
                        expression("CASE WHEN $1 THEN $2 END", holds, it.column.ref()), it.name
                    ),
                )
                for it in self._right_fields
            ]
            self._on = []
        self._finish(changes.tables)

    def with_stream(self, right: Relation) -> None:
        left = self._left
        right.require_appends(self._join, "a join")
        for rows in (left, right):
            rows.leave_window()
        bounds = find_bounds(left, right, self._on)
        self._meet(bounds.conditions if bounds else [])
        if bounds is None and self._type != JoinType.INNER:
            raise SqlError(
                self._join,
                "an outer join needs a time bound, to know when a row has no match; add one on two"
                f" columns with watermarks, such as {_BOUND}",
            )
        equalities = self._equalities()
        if bounds is None and not equalities:
            raise SqlError(
                self._join,
                f"this would match every row with every other; add a.id = b.id, or {_BOUND}",
            )
        state = self._state(right, equalities)
        held = [rows.names() for rows in (left, right)]
        gates = [self._filter_early(left, JoinType.LEFT), self._filter_early(right, JoinType.RIGHT)]
        keys = self._keys(right, equalities)
        if self._type != JoinType.INNER and self._on:
            raise SqlError(
                self._on[0],
                "an outer join can compare its two sides only with = and its time bound; move this"
                " to WHERE if rows that fail it may be left out, or use an inner join",
            )
        if any(gates) and not equalities:
            keys = ([left.compute(exp.true())], [right.compute(exp.true())])
        for rows, gate, own in zip((left, right), gates, keys, strict=True):
            if gate:  # A null key matches nothing.
                own[0] = rows.compute(
                    expression("CASE WHEN $1 THEN $2 END", exp.and_(*gate), own[0].ref())
                )
        sides = [
            Side(it.node, key, None, names)
            for it, key, names in zip((left, right), keys, held, strict=True)
        ]
        if bounds is None:
            state.keeps, state.is_unbounded, left.times = "all rows of both sides", True, {}
        else:
            sides[0].time, sides[1].time = bounds.left, bounds.right
            state.parts["pair of time columns"] = (
                f"{held[0][bounds.left]} and {held[1][bounds.right]}"
            )
            self._go_by(right, bounds, state)
        span = (bounds.lower_us, bounds.upper_us) if bounds else None
        left.node = StreamJoin(
            self._context.add_state(state, left.tables), sides[0], sides[1], self._type, span
        )
        self._finish(right.tables)

    def _filter_early(self, rows: Relation, side: JoinType) -> list[exp.Expr]:
        """Applies the conditions on one side alone. Returns them if the side keeps all its rows.

        An inner join applies them again afterwards, for rows that it holds from before an edit.
        """
        columns = self._lefts if side == JoinType.LEFT else self._rights
        own = [it for it in self._on if columns_in(it) <= columns]
        if self._type != JoinType.INNER:
            self._meet(own)
        if self._type in (side, JoinType.FULL):
            return own
        rows.filter(own)
        return []

    def _go_by(self, right: Relation, bounds: Bounds, state: State) -> None:
        left = self._left
        times = left.times[bounds.left], right.times[bounds.right]
        state.clock, state.lag_ms = times[0].clock, max(time.delay_ms for time in times)
        state.parts["clock"] = state.clock.name
        # How long after a row of each side its last match may be dated.
        after = -(-bounds.upper_us // 1000), -(bounds.lower_us // 1000)
        waits = " and ".join(dict.fromkeys(in_words(max(it + state.lag_ms, 0)) for it in after))
        state.keeps = f"each side's rows {until_passed(state.clock, 'them')} by {waits}"
        kept = left.keep_family(bounds.left, state.lag_ms + max(after[0], 0))
        left.times = kept if self._type in (JoinType.INNER, JoinType.LEFT) else {}
        if self._type in (JoinType.INNER, JoinType.RIGHT):
            left.times |= right.keep_family(bounds.right, state.lag_ms + max(after[1], 0))
