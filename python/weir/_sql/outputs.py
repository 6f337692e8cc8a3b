"""INSERT: fitting a query's rows to a table, and writing them to its sink."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa
from sqlglot import exp

from weir import _native
from weir._sql.columns import Column
from weir._sql.definitions import ColumnDefinition, Table
from weir._sql.errors import SqlError
from weir._sql.flow import unique
from weir._sql.names import no_such
from weir._sql.plan import Want
from weir._sql.relation import Context, Field, Relation
from weir._sql.script import expression
from weir._sql.sources import engine_name
from weir._sql.table_outputs import table_sink
from weir._sql.topics import duration, key_columns
from weir._sql.types import arrow_of, can_be_cast, stay_apart
from weir.formats import Json, Text
from weir.sinks import ConsoleSink, FileSink, KafkaSink, PostgresSink, Sink
from weir.stream import Stream

_WRITABLE = ("timestamp", "headers")
# Ends the own columns of a changing row for `weir sql -e`. It says whether the row is deleted, and
# the row's key follows.
CHANGE = "#change"


def _written(table: Table) -> list[ColumnDefinition]:
    return [it for it in table.columns if it.value is None and it.metadata in ("", *_WRITABLE)]


def take_columns(table: Table, rows: Relation) -> None:
    """For a table that declares none."""
    if not table.columns:
        names = unique(it.name for it in rows.fields)
        table.columns = [
            ColumnDefinition(name, table.where, it.column.type)
            for name, it in zip(names, rows.fields, strict=True)
        ]


def fit(rows: Relation, table: Table, listed: Sequence[str], where: exp.Expr) -> list[str]:
    """Gives the rows the table's columns, the listed ones in order. Returns any warnings."""
    columns = _written(table)
    known = {it.name.lower(): it for it in columns}
    for name in listed:
        if name.lower() not in known:
            raise SqlError(where, f"in {table.name}, " + no_such("column to write", name, known))
    names = [name.lower() for name in listed] or list(known)
    given = [it.name.lower() for it in rows.fields]
    if len(given) != len(names) or len(set(names)) != len(names):
        raise SqlError(
            where,
            f"the query gives {len(given)} columns ({', '.join(given)}) for {len(set(names))} of"
            f" {table.name} ({', '.join(names)}); make them agree, or list those to fill, as in"
            f" INSERT INTO {table.name} (a, b)",
        )
    values = dict(zip(names, rows.fields, strict=True))
    rows.fields = [
        Field("", it.name, _fitted(rows, values.get(it.name.lower()), it, where)) for it in columns
    ]
    _check_key(rows, table, {name: it.column for name, it in values.items()}, where)
    return [
        f"columns are inserted by position, so {own} goes into {table.name}.{name} and not into"
        f" {table.name}.{own}; reorder them, or write INSERT INTO {table.name} BY NAME"
        for own, name in zip(given, names, strict=True)
        if own != name and own in known and name in given and not listed
    ][:1]


def _fitted(
    rows: Relation, given: Field | None, column: ColumnDefinition, where: exp.Expr
) -> Column:
    assert column.type is not None
    if given is None and column.is_required:
        raise SqlError(where, f"{column.name} is NOT NULL, so give it a value")
    value = rows.compute(exp.null(), column.name) if given is None else given.column
    if not value.is_null and not can_be_cast(value.type, column.type):
        raise SqlError(
            where,
            f"{given and given.name} is {value.type}, and goes into {column.name}, which is"
            f" {column.type}; convert it, or check the columns' order",
        )
    value = rows.cast(value, column.type)
    if not column.is_required:
        return value
    refusal = exp.Literal.string(f"{column.name} is NULL, and is declared NOT NULL")
    return rows.compute(expression("coalesce($1, error($2))", value.ref(), refusal), column.name)


def _check_key(rows: Relation, table: Table, values: dict[str, Column], where: exp.Expr) -> None:
    key = [table.column(name.text, name).name.lower() for name in table.key]
    if (updates := rows.updates) is None:
        return
    own = [values.get(name) for name in key]
    if key and set(updates.key) <= set(own) <= updates.of_key:
        for name, column in zip(key, own, strict=True):
            to = table.column(name, table.where).type
            if column is None or column not in updates.key or to is None:
                continue
            if not stay_apart(column.type, to):
                raise SqlError(
                    where,
                    f"{name} is {to}, so keys that differ as {column.type} could replace each"
                    f" other; declare it as {column.type}, or cast it where the key is made",
                )
        return
    names = {column: name for name, column in values.items()}
    wanted = [names.get(column, column.label) for column in updates.key]
    if table.settings.connector in ("files", "delta", "iceberg"):
        remedy = "use a window, or write to Kafka or PostgreSQL with a PRIMARY KEY"
    elif not wanted:
        remedy = (
            f"add a constant column, such as 'all', and make it the PRIMARY KEY of {table.name}"
        )
    else:
        remedy = f"give {table.name} the PRIMARY KEY ({', '.join(wanted)})"
        remedy += ", with each selected as it is" * (not set(updates.key) <= set(names))
    problem = "has another key" if key else "can only append"
    raise SqlError(
        where,
        f"{updates.cause} gives rows that replace earlier ones, and {table.name} {problem};"
        f" {remedy}",
    )


class Output:
    """All that is inserted into one table."""

    def __init__(self, table: Table, rows: Relation) -> None:
        self._table, self._rows = table, rows
        self._columns = [it.column for it in rows.fields]
        deletes = rows.updates and rows.updates.deletes
        fields = [
            pa.field(it.name, arrow_of(column.type), not it.is_required or bool(deletes))
            for it, column in zip(_written(table), self._columns, strict=True)
        ]
        self._deletes = ""
        if rows.updates and not table.key:
            more = [deletes or rows.compute(exp.false(), CHANGE), *rows.updates.key]
            self._columns += more
            names = unique(CHANGE for _ in more)
            fields += map(pa.field, names, (arrow_of(it.type) for it in more))
        elif deletes:
            self._deletes = unique([*(field.name for field in fields), "deleted"])[-1]
            self._columns.append(deletes)
            fields.append(pa.field(self._deletes, pa.bool_()))
        self._schema = pa.schema(fields)
        self._want = Want(frozenset(self._columns))
        made: Any = table_sink(table) or getattr(self, f"_{table.settings.connector}")(rows.context)
        self._sink, self._title = made
        rows.node.survey(self._want)

    def add(self) -> None:
        flow = self._rows.node.build(self._want)
        stream = flow.rows(self._columns, gathers=True, schema=self._schema)
        key = ", ".join(self._key)
        how = f", as upserts by {key}" if key else ""
        _native.show(stream, f"INSERT INTO {self._table.name}\n-- {self._title}{how}.")
        Stream(flow.job, stream, self._schema).write(engine_name(self._table.name), self._sink)

    @property
    def _key(self) -> list[str]:
        return [self._table.column(name.text, name).name for name in self._table.key]

    def _schema_of(self, columns: Sequence[ColumnDefinition]) -> pa.Schema:
        return pa.schema(self._schema.field(it.name) for it in columns)

    def _kafka(self, context: Context) -> tuple[Sink, str]:
        table, settings = self._table, self._table.settings
        topic = settings.get("topic", None)
        if settings.value_format.startswith("debezium") or "," in topic:
            raise SqlError(
                table.where, "an output has one topic, and Debezium's format is only for inputs"
            )
        keys = key_columns(table)
        values = [it for it in _written(table) if not it.metadata and (table.key or it not in keys)]
        if settings.value_format in ("text", "bytes"):
            values = [it for it in values if it not in keys]
        metadata = {it.metadata: it.name for it in _written(table)}
        sink = KafkaSink(
            topic,
            format=settings.format(self._schema_of(values)),
            key_format=settings.format(self._schema_of(keys), of_key=True) if keys else None,
            brokers=settings.get("brokers"),
            timestamp_column=metadata.get("timestamp", ""),
            headers_column=metadata.get("headers", ""),
            tombstone_column=self._deletes,
        )
        return sink, f"Kafka topic {topic}, as {settings.value_format}"

    def _postgres(self, context: Context) -> tuple[Sink, str]:
        settings = self._table.settings
        name = settings.get("table", self._table.name)
        sink = PostgresSink(
            name,
            connection=settings.get("connection"),
            upsert_key=self._key,
            delete_column=self._deletes,
        )
        return sink, f"PostgreSQL table {name}"

    def _files(self, context: Context) -> tuple[Sink, str]:
        table, settings = self._table, self._table.settings
        if table.key:
            raise SqlError(table.key[0], "files can only be appended to, so drop the PRIMARY KEY")
        path = settings.get("path", None)
        folders = [
            table.column(name, settings.where("partition_by"))
            for name in settings.names("partition_by")
        ]
        is_text = settings.choice("format", ("json", "text", "parquet"), "json") == "text"
        line = settings.format(
            self._schema_of([it for it in _written(table) if not is_text or it not in folders])
        )
        assert isinstance(line, Json | Text)
        compression: Any = settings.choice("compression", ("none", "gzip", "zstd"), "none")
        sink = FileSink(
            path, format=line, partition_by=[it.name for it in folders], compression=compression
        )
        if (age := duration(context, table, "roll_age")) is not None:
            sink = replace(sink, roll_age=timedelta(milliseconds=age))
        if size := settings.get("roll_bytes"):
            if not size.isdecimal() or len(size) > 18:
                raise SqlError(
                    settings.where("roll_bytes"), "roll_bytes is a plain number, such as 1000000"
                )
            sink = replace(sink, roll_bytes=int(size))
        return sink, f"Files in {path}"

    def _console(self, context: Context) -> tuple[Sink, str]:
        return ConsoleSink(), "The console"


class Result:
    """The rows of a query, for a Python job to go on with."""

    def __init__(self, rows: Relation) -> None:
        self._rows = rows
        self._columns = [it.column for it in rows.fields]
        self._want = Want(frozenset(self._columns), gathers=False)
        if rows.updates is not None:
            raise SqlError(
                None,
                f"{rows.updates.cause} gives rows that replace earlier ones, and a stream can only"
                " append; use a window, or have the SQL insert them into a table with a"
                " PRIMARY KEY",
            )
        rows.node.survey(self._want)

    def add(self) -> Stream:
        names = unique(it.name for it in self._rows.fields)
        schema = pa.schema(zip(names, (arrow_of(it.type) for it in self._columns), strict=True))
        flow = self._rows.node.build(self._want)
        return Stream(flow.job, flow.rows(self._columns, gathers=False, schema=schema), schema)
