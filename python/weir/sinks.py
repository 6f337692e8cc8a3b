"""Where a stream's rows go. With --checkpoint, all but the console get each row exactly once."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal

import pyarrow as pa

from weir import _native
from weir._arrow import index_of, names_in
from weir._times import from_timedelta
from weir.formats import Bytes, Format, Json, Text

# Adds an output of that name to a stream.
Attach = Callable[[_native.Stream, str], None]


class Sink(ABC):
    """What Stream.write takes. For an output of your own, use Stream.for_each_partition."""

    @abstractmethod
    def _plan(self, schema: pa.Schema) -> Attach:
        """Checks its arguments against the stream's columns."""


def _selection(
    format: Format, schema: pa.Schema, but: Sequence[str] = ()
) -> tuple[_native.Format | None, list[int]]:
    """The format as the engine takes it, and the indexes of the columns that it writes."""
    if not isinstance(format, Format):
        raise TypeError(f"{format!r} is no format; give one such as weir.Json()")
    if format._schema is None:
        return format._native, [i for i, name in enumerate(schema.names) if name not in but]
    indexes = [index_of(name, schema) for name in format._schema.names]
    for index, wanted in zip(indexes, format._schema, strict=True):
        if schema[index].type != wanted.type:
            raise ValueError(
                f"column '{wanted.name}' is {schema[index].type}, and the output's format takes"
                f" {wanted.type}; cast it in map_batches first"
            )
    return None if isinstance(format, Text | Bytes) else format._native, indexes


def _special(column: str, schema: pa.Schema, expected: str) -> int | None:
    """The index of a column that is named, whose type's name must start with `expected`."""
    if not column:
        return None
    index = index_of(column, schema)
    if not str(schema[index].type).startswith(expected):
        raise ValueError(f"column '{column}' is {schema[index].type}; it must be {expected}")
    return index


@dataclass(frozen=True)
class KafkaSink(Sink):
    """Writes a record for each row.

    A key goes to the partition that the Java client would choose. Four arguments may each name a
    column, which is then left out of the value: a timestamp for the record's, headers as an input
    gives them, a bool that makes the value null, and a topic. That topic must be among
    `other_topics` or match `topic_pattern`, and a null stands for `topic`.
    """

    topic: str
    _: KW_ONLY
    format: Format
    key_format: Format | None = None
    brokers: str = ""
    timestamp_column: str = ""
    headers_column: str = ""
    tombstone_column: str = ""
    topic_column: str = ""
    other_topics: Sequence[str] = ()
    topic_pattern: str = ""

    def _plan(self, schema: pa.Schema) -> Attach:
        options = _native.KafkaSinkOptions()
        options.topic = self.topic
        options.brokers = self.brokers
        options.other_topics = names_in(self.other_topics)
        options.topic_pattern = self.topic_pattern
        if self.key_format is not None and self.key_format._schema is None:
            raise ValueError("key_format needs a schema, to say which columns make the key")
        special = [self.topic_column, self.timestamp_column, self.headers_column]
        value = _selection(self.format, schema, but=[*special, self.tombstone_column])
        key = None if self.key_format is None else _selection(self.key_format, schema)
        headers = "list<item: struct<name: string, value: binary>>"
        indexes = (
            _special(self.topic_column, schema, "string"),
            _special(self.timestamp_column, schema, "timestamp"),
            _special(self.headers_column, schema, headers),
            _special(self.tombstone_column, schema, "bool"),
        )
        return lambda stream, name: _native.write_to_kafka(
            stream, name, options, value, key, *indexes
        )


@dataclass(frozen=True)
class FileSink(Sink):
    """Writes a line for each row, to files that appear whole in a folder that all executors share.

    `partition_by` names columns whose values make folders, such as "date=2026-12-27". A file
    appears once it has `roll_bytes` or is `roll_age` old, and at a clean stop.
    """

    directory: str | os.PathLike[str]
    _: KW_ONLY
    format: Json | Text = field(default_factory=Json)
    partition_by: str | Sequence[str] = ()
    compression: Literal["none", "gzip", "zstd"] = "none"
    roll_bytes: int = 128 << 20
    roll_age: timedelta = timedelta(minutes=1)
    max_open_files: int = 100

    def _plan(self, schema: pa.Schema) -> Attach:
        if not isinstance(self.format, Json | Text):
            raise ValueError("a file holds lines, so its format is weir.Json or weir.Text")
        if self.compression not in _native.Compression.__members__:
            raise ValueError(f"compression is '{self.compression}'; say 'none', 'gzip' or 'zstd'")
        options = _native.FileSinkOptions(
            os.fspath(self.directory),
            self.roll_bytes,
            from_timedelta("roll_age", self.roll_age),
            _native.Compression[self.compression],
            self.max_open_files,
        )
        folders = [index_of(column, schema) for column in names_in(self.partition_by)]
        line = _selection(self.format, schema)
        is_json = isinstance(self.format, Json)
        return lambda stream, name: _native.write_to_files(
            stream, name, options, line, is_json, folders
        )


@dataclass(frozen=True)
class PostgresSink(Sink):
    """Writes to a table that has a column for each of the stream's.

    `connection` is a libpq string or URI, and what it leaves out comes from PGHOST and the like.
    `upsert_key` names the columns of a unique index, and a row then replaces the one with its key.
    A row in which the bool `delete_column` is true deletes that one instead. Lists, maps and
    structs are sent as JSON.
    """

    table: str
    _: KW_ONLY
    connection: str = field(default="", repr=False)
    upsert_key: str | Sequence[str] = ()
    delete_column: str = ""

    def _plan(self, schema: pa.Schema) -> Attach:
        deletes = _special(self.delete_column, schema, "bool")
        columns = [index for index in range(len(schema)) if index != deletes]
        key = [schema.names[index_of(column, schema)] for column in names_in(self.upsert_key)]
        return lambda stream, name: _native.write_to_postgres(
            stream, name, self.connection, self.table, columns, key, deletes
        )


@dataclass(frozen=True)
class ConsoleSink(Sink):
    """Prints each row as JSON on the driver's standard output, at least once."""

    def _plan(self, schema: pa.Schema) -> Attach:
        return lambda stream, name: _native.write_to_console(
            stream, name, _selection(Json(), schema)
        )
