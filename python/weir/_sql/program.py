"""A whole script: its statements in order, and then the graph of all that they write."""

from __future__ import annotations

import importlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any

from sqlglot import exp
from sqlglot.tokens import Token

from weir._calls import describe
from weir._sql import outputs
from weir._sql.database import Database, blaming
from weir._sql.definitions import Table, Tokens, read_function, read_table
from weir._sql.errors import SqlError, offset_of
from weir._sql.files import FixedFile
from weir._sql.flow import unique
from weir._sql.names import no_such
from weir._sql.queries import Planner, View, only, unite
from weir._sql.relation import Context, Relation
from weir._sql.script import Script
from weir._sql.settings import Settings
from weir._sql.sources import PythonStream, Readable, engine_name
from weir._sql.states import State
from weir._sql.topics import Topic
from weir.stream import Stream, TimedStream

if TYPE_CHECKING:
    from weir.job import Job

Given = Stream | TimedStream | Callable[..., Any]
_STATEMENTS = "CREATE TABLE, CREATE VIEW, CREATE FUNCTION, INSERT INTO or SET time_to_live"
_NOWHERE = "these rows go nowhere; put INSERT INTO a table before the query"
_SET = "SET time_to_live = INTERVAL '7' DAY; or RESET time_to_live;"


class _OutputOnly(Readable):
    def __init__(self, table: Table) -> None:
        self._table = table

    def read(self, context: Context, where: exp.Expr) -> Relation:
        raise SqlError(
            where,
            f"{self._table.settings.connector} can only be written to; to read a database's table,"
            " send its changes to Kafka, and declare that topic with a PRIMARY KEY",
        )


def _name_states(prefix: str, states: Sequence[State]) -> None:
    """After their roles. Two of one role also get their subqueries' or their tables' names."""
    names = [f"{prefix}-{state.role}" for state in states]
    for label in range(2):
        uses = Counter(names)
        for i, state in enumerate(states):
            others = {
                it.labels[label] for it, name in zip(states, names, strict=True) if name == names[i]
            }
            state.name = (
                f"{names[i]}-{state.labels[label]}".rstrip("-")
                if uses[names[i]] > 1 and len(others) > 1
                else names[i]
            )
        names = [state.name for state in states]
    # The rest are numbered, so an edit of their order must be harmless or be noticed.
    for a, b in combinations(states, 2):
        if a.name == b.name and a.parts == b.parts and offset_of(a.where) != offset_of(b.where):
            raise SqlError(
                b.where,
                f"two states would be named '{a.name}', and a later edit could mix them up; give"
                " each query a name of its own, as a view, in WITH, or as in FROM (SELECT ...) tea",
            )
    for state, name in zip(states, unique(names), strict=True):
        state.name = engine_name(name)


class Program:
    """Reads a script. `finish` then adds it to the job."""

    def __init__(self, job: Job, text: str, title: str, given: Mapping[str, Given]) -> None:
        self._job = job
        script = self._script = Script(text, title)
        self._database = Database()
        self._functions = {name.lower(): it for name, it in given.items() if callable(it)}
        self._catalog: dict[str, View | Readable | FixedFile] = {
            name.lower(): PythonStream(job, self._database, name, it)
            for name, it in given.items()
            if not callable(it)
        }
        self._tables: dict[str, Table] = {}
        self._inserts: dict[str, list[tuple[Relation, exp.Expr]]] = {}
        self._time_to_live_ms: int | None = None
        # The last statement, if it is a query or a view, and a name for its states.
        self._last_query: tuple[exp.Expr, str] | None = None
        statements = script.statements()
        for tokens in statements:
            with script.locating(tokens[0].start):
                self._run(tokens, is_last=tokens is statements[-1])

    def require_inserts(self) -> None:
        """For a file, which has no caller to give rows to."""
        with self._script.locating(0):
            if self._last_query and not self._last_query[1]:
                raise SqlError(self._last_query[0], _NOWHERE + ", or see them with weir sql -e")
            if not self._inserts:
                raise SqlError(None, "this job writes nothing; add INSERT INTO a table SELECT ...")
        self._last_query = None

    def _context(self) -> Context:
        return Context(self._script, self._database, self._time_to_live_ms)

    def _warn(self, where: exp.Expr | Token, text: str) -> None:
        self._job._native.warn(f"{self._script.place(offset_of(where) or 0)}: {text}")

    def _run(self, statement: list[Token], is_last: bool) -> None:
        self._last_query = None
        tokens = Tokens(self._script, statement, _STATEMENTS, statement[0])
        if tokens.skip("CREATE"):
            tokens.skip("OR", "REPLACE")
            tokens.skip("TEMPORARY") or tokens.skip("TEMP")
            if tokens.is_at("TABLE"):
                return self._create_table(read_table(self._script, self._database, tokens.until()))
            if tokens.is_at("FUNCTION"):
                return self._create_function(tokens.until())
            tokens.expect("VIEW")
            return self._create_view(self._script.parse(statement))
        if tokens.is_at("SET") or tokens.is_at("RESET"):
            return self._set(statement)
        if not any(map(tokens.is_at, ("INSERT", "SELECT", "WITH", "FROM", "("))):
            raise tokens.error()
        tree = self._script.parse(statement)
        if isinstance(tree, exp.Insert):
            return self._insert(tree)
        if not is_last:
            raise SqlError(tree, _NOWHERE)
        self._last_query = tree, ""
        return None

    def _declare(
        self, name: str, where: exp.Expr | Token, what: View | Readable | FixedFile
    ) -> None:
        if name.lower() in self._catalog:
            raise SqlError(
                where, f"there is already a table or a view '{name}'; choose another name"
            )
        self._catalog[name.lower()] = what

    def _create_table(self, table: Table) -> None:
        if table.settings.connector == "kafka":
            self._declare(table.name, table.where, Topic(self._job, table))
        elif any(column.metadata for column in table.columns):
            raise SqlError(table.where, "only a Kafka table has METADATA")
        elif table.settings.connector == "files":
            self._declare(table.name, table.where, FixedFile(self._database, table))
        else:
            self._declare(table.name, table.where, _OutputOnly(table))
        self._tables[table.name.lower()] = table

    def _create_view(self, create: exp.Expr) -> None:
        if not isinstance(create, exp.Create) or create.expression is None:
            raise SqlError(None, "write CREATE VIEW name AS SELECT ...;")
        table = create.this.this if isinstance(create.this, exp.Schema) else create.this
        view = View(
            create.expression, [it.name for it in create.this.expressions], dict(self._catalog)
        )
        self._declare(table.name, table, view)
        self._last_query = exp.select("*").from_(table.copy()), table.name

    def _create_function(self, statement: Sequence[Token]) -> None:
        definition = read_function(self._script, self._database, statement)
        name = definition.name.text
        module, _, attribute = definition.source.rpartition(".")
        function = self._functions.pop(name.lower(), None)
        if function is None and not module:
            raise SqlError(definition.name, f"say where {name} is, with AS 'module.function'")
        try:
            function = function or getattr(importlib.import_module(module), attribute)
        except Exception as error:
            raise SqlError(
                definition.name, f"cannot import {definition.source}: {describe(error)}"
            ) from None
        with blaming(definition.name):
            self._database.add_function(name, function, definition.parameters, definition.result)

    def _set(self, statement: Sequence[Token]) -> None:
        # The tokenizer takes all after RESET for one token.
        if self._script.text_of(statement).upper().split() == ["RESET", "TIME_TO_LIVE"]:
            self._time_to_live_ms = None
            return
        tokens = Tokens(self._script, statement, _SET, statement[0])
        for word in ("SET", "TIME_TO_LIVE", "="):
            tokens.expect(word)
        self._time_to_live_ms = self._context().milliseconds(tokens.expression(), "time_to_live")

    def _insert(self, insert: exp.Insert) -> None:
        only(insert, "this", "expression", "by_name", "with_")
        target = insert.this.this if isinstance(insert.this, exp.Schema) else insert.this
        if (table := self._tables.get(target.name.lower())) is None or target.args.get("db"):
            raise SqlError(
                target,
                no_such("table to write", target.name, self._tables)
                + ". CREATE TABLE declares one",
            )
        if insert.expression is None:
            raise SqlError(
                target, f"say what to insert, as in INSERT INTO {target.name} SELECT ..."
            )
        query = exp.Subquery(this=insert.expression, with_=insert.args.get("with_"))
        rows = self._plan(query, is_last=True)
        listed = rows.fields if insert.args.get("by_name") else insert.this.expressions
        outputs.take_columns(table, rows)
        for warning in outputs.fit(rows, table, [it.name for it in listed], target):
            self._warn(target, warning)
        self._inserts.setdefault(table.name.lower(), []).append((rows, target))

    def _plan(self, query: exp.Expr, is_last: bool) -> Relation:
        rows = Planner(self._context(), self._catalog).query(query, {}, is_last)
        rows.leave_window()
        return rows

    def print_last_query(self) -> None:
        """For `weir sql -e`. The console shows an updating result's changes."""
        if self._last_query is None:
            return
        with self._script.locating(0):
            rows = self._plan(self._last_query[0], is_last=True)
            where = self._script.tokens[0]
            table = self._tables["#result"] = Table("result", where, Settings(where))
            table.settings.add(Token(where.token_type, "connector"), "console")
            outputs.take_columns(table, rows)
            self._inserts["#result"] = [(rows, self._last_query[0])]
        self._last_query = None

    def finish(self) -> Stream | None:
        """Adds the INSERTs, and gives the rows of a query or a view that ends the script."""
        if self._functions:
            name = next(iter(self._functions))
            raise ValueError(f"{name} needs its types: CREATE FUNCTION {name}(TEXT) RETURNS TEXT;")
        ready = []
        for name, inserts in self._inserts.items():
            table, branches, where = self._tables[name], [it for it, _ in inserts], inserts[-1][1]
            with self._script.locating(table.where.start):
                self._name(table.name, [state for it in branches for state in it.context.states])
                rows = unite(branches, where, "a second INSERT") if branches[1:] else branches[0]
                ready.append((where, outputs.Output(table, rows)))
        with self._script.locating(0):
            stream = self._result(*self._last_query).add() if self._last_query else None
        for where, output in ready:
            with self._script.locating(offset_of(where) or 0):
                output.add()
        for table in self._tables.values():
            for setting in table.settings.unused():
                self._warn(setting, f"{table.name} has no use for {setting.text} here")
        return stream

    def _result(self, query: exp.Expr, name: str) -> outputs.Result:
        rows = self._plan(query, is_last=False)
        self._name(name or rows.tables[0], rows.context.states)
        return outputs.Result(rows)

    def _name(self, prefix: str, states: Sequence[State]) -> None:
        _name_states(prefix, states)
        for state in states:
            if state.is_unbounded:
                self._warn(
                    state.where,
                    f"state '{state.name}' keeps {state.keeps}, so it can grow until --state_mb"
                    " stops the job; bound it by a window or a time, or put SET time_to_live ="
                    " INTERVAL '7' DAY; before the query",
                )
