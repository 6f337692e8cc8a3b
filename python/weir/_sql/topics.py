"""Reading a Kafka table."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from sqlglot import Token, exp

from weir import _native
from weir._sql.columns import NOW, Column, column_of, columns_in, in_order, type_of
from weir._sql.definitions import ColumnDefinition, Table
from weir._sql.errors import SqlError
from weir._sql.flow import Flow, Select, unique
from weir._sql.names import Scope, no_such
from weir._sql.relation import Context, Field, Relation, Updates
from weir._sql.script import expression
from weir._sql.sources import Readable, Shared, engine_name, scan
from weir._sql.types import BOOLEAN, TIMESTAMP_TZ, arrow_of, can_be_cast, is_timestamp
from weir.job import METADATA

if TYPE_CHECKING:
    from weir.job import Job

_REMEDY = (
    "join with it FOR SYSTEM_TIME AS OF, or declare it with no PRIMARY KEY to read each record"
)


def key_columns(table: Table) -> list[ColumnDefinition]:
    """Those that a record's key has."""
    settings = table.settings
    listed = [
        table.column(name, settings.where("key_columns")) for name in settings.names("key_columns")
    ]
    if listed and table.key:
        raise SqlError(
            settings.where("key_columns"), "the PRIMARY KEY is the record's key; drop key_columns"
        )
    columns = listed or [table.column(name.text, name) for name in table.key]
    for column in columns:
        if column.value is not None or column.metadata:
            raise SqlError(
                column.where, f"{column.name} is in the key, so it must be a plain column"
            )
    if settings.get("key_format") and not columns:
        raise SqlError(
            settings.where("key_format"), "say which columns the key has, with key_columns = 'a,b'"
        )
    return columns


@dataclass(frozen=True)
class _Part:
    """Where in a record a column is."""

    place: str  # "value", "key", or a kind of metadata.
    field: pa.Field


class _Input(Shared):
    """One input of the graph. It decodes only the columns that some query wants."""

    def __init__(
        self,
        job: Job,
        context: Context,
        table: Table,
        parts: dict[Column, _Part],
        options: dict[str, Any],
    ) -> None:
        super().__init__()
        self._job, self._database, self._table = job, context.database, table
        self._parts, self._options = parts, options
        self.time: Column | None = None
        self.time_value: exp.Expr | None = None  # If it is computed.
        self.max_delay_ms = 0
        self.idle_after_ms: int | None = None

    def note(self, columns: set[Column], on_time: bool) -> None:
        super().note(columns | {self.time} if on_time and self.time else columns, on_time)

    def flow(self, on_time: bool) -> Flow:
        return self._on_time if on_time else self._all

    def _placed(self, place: str, wanted: set[Column]) -> list[Column]:
        there = [column for column, part in self._parts.items() if part.place == place]
        is_envelope = place == "value" and self._table.settings.value_format.startswith("debezium")
        # NOT NULL is there to catch the wrong records, whatever a query uses.
        read = [
            it for it in there if is_envelope or it in wanted or not self._parts[it].field.nullable
        ]
        return read or there[: place == "value"]

    @cached_property
    def _all(self) -> Flow:
        settings = self._table.settings
        computes = self.time_value is not None and self.time in self.wanted
        wanted = self.wanted | (
            columns_in(self.time_value) if self.time_value and computes else set()
        )
        values, keys = self._placed("value", wanted), self._placed("key", wanted)
        extras = [
            it for it in in_order(wanted) if it in self._parts and self._parts[it].place in METADATA
        ]
        value_schema, key_schema = (
            pa.schema(self._parts[it].field for it in part) for part in (values, keys)
        )
        if settings.value_format.startswith("debezium"):
            value_schema = pa.schema(value_schema.field("after").type)
        columns = [*values, *keys, *extras]
        stream = self._job._read(
            settings.format(value_schema),
            settings.format(key_schema, of_key=True) if keys else None,
            {self._parts[it].field.name: self._parts[it].place for it in extras},
            self._options,
            unique(column.label for column in columns),
        )._native
        topic = ", ".join(self._options["topics"]) or self._options["topic_pattern"] or "--topics"
        listed = ", ".join(stream.schema.names)
        title = f"Kafka topic {topic}, as {settings.value_format}"
        _native.show(stream, f"SELECT {listed} FROM {self._table.name}\n-- {title}.")
        flow = Flow(self._job, self._database, stream, columns)
        if self.time is None or self.time_value is None or not computes:
            return flow
        columns = in_order(self.wanted)
        return flow.over(
            flow.then(Select({self.time: self.time_value})).rows(columns, gathers=False), columns
        )

    @cached_property
    def _on_time(self) -> Flow:
        flow = self._all
        assert self._table.watermark is not None
        index = flow.columns.index(self.time)
        stream = _native.with_event_time(flow.stream, index, self.max_delay_ms, self.idle_after_ms)
        _native.show(stream, self._table.watermark.text)
        return flow.over(stream, flow.columns)


class Topic(Readable):
    def __init__(self, job: Job, table: Table) -> None:
        self._job, self._table = job, table
        self._inputs: dict[bool, tuple[_Input, list[Column]]] = {}

    def read(self, context: Context, where: exp.Expr) -> Relation:
        return self._rows(context, is_table=False)[0]

    def versions(self, context: Context) -> tuple[Relation, Column] | None:
        if not self._table.key:
            return None
        rows, sent = self._rows(context, is_table=True)
        if self._table.watermark is None:
            return rows, sent
        own = Scope.of(rows).bind(exp.column(self._table.watermark.column.text))
        version = Column("version", TIMESTAMP_TZ)  # A tombstone has only its record's time.
        rows.add(version, expression("coalesce(CAST($1 AS TIMESTAMPTZ), $2)", own, sent.ref()))
        return rows, version

    @cached_property
    def _is_debezium(self) -> bool:
        return self._table.settings.value_format.startswith("debezium")

    def _options(self, is_table: bool) -> dict[str, Any]:
        table, settings = self._table, self._table.settings
        options = {
            "name": engine_name(table.name + "-changes" * (bool(table.key) and not is_table)),
            "topics": settings.names("topic"),
            "topic_pattern": settings.get("topic_pattern"),
            "brokers": settings.get("brokers"),
            "group": "" if is_table else settings.get("group"),
            "mode": "direct" if is_table else "",
            "is_table": is_table,
            "keys_of_tombstones_only": bool(table.key) and not settings.get("key_format"),
        }
        if is_table and not options["topics"] and not options["topic_pattern"]:
            settings.get("topic", None)
        return options

    def _take_columns_from_registry(self, context: Context) -> None:
        table, settings = self._table, self._table.settings
        if any(it.value is None and not it.metadata for it in table.columns):
            return
        if not settings.value_format.endswith(("avro", "protobuf")):
            raise SqlError(
                table.where,
                f"{table.name} needs its columns, which only Avro and Protobuf can leave to a"
                " registry",
            )
        topics = settings.names("topic")
        schema = settings.format(None)._columns(topics[0] if len(topics) == 1 else "")
        schema = pa.schema(schema.field("after").type) if self._is_debezium else schema
        typed = zip(schema.names, context.database.types_of(schema), strict=True)
        table.columns[:0] = [ColumnDefinition(name, table.where, kind) for name, kind in typed]

    def _parts(self, context: Context) -> dict[Column, _Part]:
        """A changing table's end with whether a record is a tombstone, and its timestamp."""
        table = self._table
        in_key = key_columns(table)
        only_in_key = in_key if not table.key or table.settings.get("key_format") else []
        parts: dict[Column, _Part] = {}
        for it in table.columns:
            if it.type is None or it.value is not None:
                continue
            field = pa.field(it.name, arrow_of(it.type), bool(table.key) or not it.is_required)
            place = it.metadata or ("key" if it in only_in_key else "value")
            if it.metadata:
                _check_metadata(context, it)
            parts[Column(it.name, it.type)] = _Part(place, field)
        if self._is_debezium:
            if not table.key or only_in_key:
                raise SqlError(
                    table.where,
                    "a table in Debezium's format needs its PRIMARY KEY, and no key_format",
                )
            envelope = _native.envelope(
                pa.schema(it.field for it in parts.values() if it.place == "value")
            )
            typed = zip(envelope, context.database.types_of(envelope), strict=True)
            parts = {it: part for it, part in parts.items() if part.place != "value"}
            parts |= {
                Column(f"#{field.name}", kind): _Part("value", field) for field, kind in typed
            }
        elif not only_in_key:
            for it in in_key:
                assert it.type is not None
                parts[Column(f"#key {it.name}", it.type)] = _Part(
                    "key", pa.field(it.name, arrow_of(it.type))
                )
        if table.key:
            for name, kind in (("tombstone", BOOLEAN), ("timestamp", TIMESTAMP_TZ)):
                parts[Column(f"#{name}", kind)] = _Part(name, pa.field(f"#{name}", METADATA[name]))
        return parts

    def _input(self, context: Context, is_table: bool) -> tuple[_Input, list[Column]]:
        if is_table not in self._inputs:
            self._take_columns_from_registry(context)
            parts = self._parts(context)
            shared = _Input(self._job, context, self._table, parts, self._options(is_table))
            columns = list(parts)
            if self._table.watermark is not None and not self._table.key:
                self._set_time(context, shared, columns)
            elif self._table.watermark is not None and _delay_ms(context, self._table):
                self._job._native.warn(
                    f"{context.script.place(self._table.watermark.column.start)}: the delay of"
                    f" {self._table.name}'s WATERMARK is not used, since a join waits for all the"
                    " changes that are in the topic; to wait longer, raise the stream's delay"
                )
            self._inputs[is_table] = shared, columns
        return self._inputs[is_table]

    def _set_time(self, context: Context, shared: _Input, columns: list[Column]) -> None:
        table, watermark = self._table, self._table.watermark
        assert watermark is not None
        fields = [Field("", column.label, column) for column in columns]
        computed = {it.name.lower(): _typed(it) for it in table.columns if it.value is not None}
        scope = Scope(context, fields, {it.column: it.name for it in fields}, computed)
        name = table.column(watermark.column.text, watermark.column).name
        value = scope.bind(exp.column(name))
        shared.time = column_of(value)
        if NOW in columns_in(value):
            raise SqlError(
                watermark.column, f"{name} is the batch's time, which needs no WATERMARK; drop that"
            )
        if shared.time is None:
            shared.time, shared.time_value = Column(name, type_of(context.database, value)), value
            columns.append(shared.time)
        _check_time(watermark.column, shared.time)
        shared.max_delay_ms = _delay_ms(context, table)
        shared.idle_after_ms = duration(context, table, "idle_after")

    def _rows(self, context: Context, is_table: bool) -> tuple[Relation, Column]:
        """Also gives the input's last column."""
        table = self._table
        shared, columns = self._input(context, is_table)
        rows = scan(context, shared, table.name, columns, shared.time)
        last = rows.fields[-1].column
        if table.key:
            self._as_changes(rows)
        for it in table.columns:
            if it.value is not None and not any(it.name == field.name for field in rows.fields):
                computed = {
                    it.name.lower(): _typed(it) for it in table.columns if it.value is not None
                }
                value = replace(Scope.of(rows), aliases=computed).bind(exp.column(it.name))
                rows.fields.append(Field(table.name, it.name, rows.compute(value, it.name)))
        named = {field.name: field for field in rows.fields}
        rows.fields = [named[it.name] for it in table.columns]
        if table.key and table.watermark:
            name = table.column(table.watermark.column.text, table.watermark.column).name
            _check_time(table.watermark.column, named[name].column)
        return rows, last

    def _as_changes(self, rows: Relation) -> None:
        table = self._table
        named = {field.name: field.column for field in rows.fields}
        keys = [it.name for it in key_columns(table)]
        deletes = named["#tombstone"]
        if self._is_debezium:
            fails = "error('a truncate has no key, so it cannot be applied')"
            value = expression(
                f"CASE WHEN $1 = 't' THEN {fails} ELSE $1 = 'd' END", named["#op"].ref()
            )
            deletes = rows.compute(value, "deletes")
        for it in table.columns:
            if it.type is None or it.value is not None or it.metadata:
                continue
            if self._is_debezium:
                row = "coalesce($1, $2)" if it.name in keys else "$1"
                parts = (named["#after"].ref(), named["#before"].ref(), exp.Literal.string(it.name))
                value = expression(f"struct_extract({row}, $3)", *parts)
                named[it.name] = rows.cast(rows.compute(value, it.name), it.type)
            elif (of_tombstone := named.get(f"#key {it.name}")) is not None:
                value = expression("coalesce($1, $2)", named[it.name].ref(), of_tombstone.ref())
                named[it.name] = rows.compute(value, it.name)
            if it.is_required:  # The format cannot check it, since a deletion has no values.
                refusal = exp.Literal.string(f"{it.name} is NULL, and is declared NOT NULL")
                check = "CASE WHEN $1 OR $2 IS NOT NULL THEN true ELSE error($3) END"
                rows.filter([expression(check, deletes.ref(), named[it.name].ref(), refusal)])
        rows.fields = [
            Field(table.name, name, it)
            for name, it in named.items()
            if name in {it.name for it in table.columns}
        ]
        key = [named[name] for name in keys]
        rows.updates = Updates(f"the changing table {table.name}", _REMEDY, key, set(key), deletes)


def duration(context: Context, table: Table, setting: str) -> int | None:
    """Of a setting such as '90s' or '2 minutes', in milliseconds."""
    if not (text := table.settings.get(setting)):
        return None
    literal = exp.Literal.string(text)
    literal.meta["start"] = table.settings.where(setting).start
    return context.milliseconds(literal, setting)


def _delay_ms(context: Context, table: Table) -> int:
    assert table.watermark is not None
    name, whole = table.watermark.column, table.watermark.value.unnest()
    time, delay = (whole.left, whole.right) if isinstance(whole, exp.Sub) else (whole, None)
    if not isinstance(time, exp.Column) or time.name.lower() != name.text.lower():
        raise SqlError(
            name, f"write WATERMARK FOR {name.text} AS {name.text} - INTERVAL '30' SECOND"
        )
    return 0 if delay is None else context.milliseconds(delay, "a watermark's delay")


def _typed(column: ColumnDefinition) -> exp.Expr:
    assert column.value is not None
    if column.type is None:
        return column.value
    return exp.Cast(this=column.value.copy(), to=exp.Var(this=str(column.type)))


def _check_time(where: Token, column: Column) -> None:
    if not is_timestamp(column.type):
        raise SqlError(
            where,
            f"a watermark needs a TIMESTAMP, and {where.text} is {column.type}; add a computed"
            f" column, such as event_time AS epoch_ms({where.text}) or"
            f" CAST({where.text} AS TIMESTAMP)",
        )


def _check_metadata(context: Context, column: ColumnDefinition) -> None:
    if column.metadata not in METADATA:
        raise SqlError(
            column.where,
            no_such("metadata", column.metadata, METADATA)
            + ". For a record's key, set key_columns and key_format",
        )
    own = context.database.types_of(pa.schema([("it", METADATA[column.metadata])]))[0]
    if column.type is None or not can_be_cast(own, column.type):
        raise SqlError(
            column.where,
            f"a record's {column.metadata} cannot be {column.type}; declare it as {own}",
        )
