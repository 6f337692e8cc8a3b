"""Where a job's graph starts."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

import pyarrow as pa

from weir import _native
from weir._arrow import names_in
from weir._calls import describe, failing_the_task
from weir._sql import require_packages
from weir._sql.errors import SqlError
from weir.formats import Format
from weir.sinks import Attach
from weir.stream import Stream, TimedStream

_T = TypeVar("_T")
Metadata = Literal["topic", "partition", "offset", "timestamp", "headers", "tombstone"]
# What a test puts in the place of the output with that name and schema.
StandIn = Callable[[str, pa.Schema], Attach | None]
METADATA = {
    "topic": pa.string(),
    "partition": pa.int32(),
    "offset": pa.int64(),
    "timestamp": pa.timestamp("ms", "UTC"),
    "headers": pa.list_(pa.struct([("name", pa.string()), ("value", pa.binary())])),
    "tombstone": pa.bool_(),
}


class Counter:
    """A number on the page and among the metrics. A task that runs twice counts once."""

    def __init__(self, native: _native.Counter) -> None:
        self._native = native

    def add(self, amount: int = 1) -> None:
        """Call it from a function of the job, on the thread that called that function."""
        self._native.add(amount)


class Resource(Generic[_T]):
    """What a function given to Job.set_up returned."""

    def __init__(self) -> None:
        self._made: list[_T] = []

    @property
    def value(self) -> _T:
        if not self._made:
            raise _native.TaskError(
                "set_up runs on executors, so use its value inside a function of the job"
            )
        return self._made[0]


class _NoRows(Stream):
    """What Job.sql gives for statements that end in no query."""

    def __init__(self, job: Job) -> None:
        self._job, self._schema = job, pa.schema([])

    @property
    def _native(self) -> _native.Stream:
        raise ValueError("that SQL gives no rows; end it with a SELECT")


class Job:
    """What `build` is given. It and its streams can be used only until `build` returns."""

    def __init__(self, native: _native.Job, stand_in: StandIn) -> None:
        self._native = native
        self._stand_in = stand_in
        self._is_built = False
        self._hooks: list[tuple[Callable[[], Any], Resource[Any]]] = []  # Those still to run.
        self._hooks_lock = threading.Lock()

    def kafka(
        self,
        *,
        format: Format,
        key_format: Format | None = None,
        metadata: Sequence[Metadata] | Mapping[str, Metadata] = (),
        name: str = "kafka",
        topics: str | Sequence[str] = (),
        topic_pattern: str = "",
        brokers: str = "",
        group: str = "",
        mode: Literal["direct", "receiver"] | None = None,
    ) -> Stream:
        """Adds an input, with a row for each record.

        The columns are those of `format`, then those of `key_format`, and then `metadata`, whose
        mapping form gives its columns other names: {"sent_at": "timestamp"}. The checkpoint knows
        the input by `name`. The arguments after that default to the flags of the same names.
        """
        self._check_open()
        if mode not in (None, "direct", "receiver"):
            raise ValueError(f"mode is '{mode}'; say 'direct' or 'receiver'")
        for given in (format, key_format or format):
            if not isinstance(given, Format):
                raise TypeError(f"{given!r} is no format; give one such as weir.Json(schema)")
        if not isinstance(metadata, Mapping):
            metadata = {what: what for what in metadata}
        for what in metadata.values():
            if what not in METADATA:
                raise ValueError(f"there is no metadata '{what}'; choose from {list(METADATA)}")
        options = {
            "name": name,
            "topics": names_in(topics),
            "topic_pattern": topic_pattern,
            "brokers": brokers,
            "group": group,
            "mode": mode or "",
            "is_table": False,
            "keys_of_tombstones_only": False,
        }
        return self._read(format, key_format, metadata, options)

    def _read(
        self,
        format: Format,
        key_format: Format | None,
        metadata: Mapping[str, str],
        options: Mapping[str, Any],
        names: Sequence[str] = (),
    ) -> Stream:
        """Any `names` are for the columns, in place of their own."""
        known = options["topics"] or (
            [] if options["topic_pattern"] else self._native.default_topics()
        )
        topic = known[0] if len(set(known)) == 1 else ""
        value = format._columns(topic)
        key = pa.schema([]) if key_format is None else key_format._columns(topic, key=True)
        extra = pa.schema([(column, METADATA[what]) for column, what in metadata.items()])
        row = pa.schema([*value, *key, *extra])
        if names:
            row = pa.schema(field.with_name(name) for field, name in zip(row, names, strict=True))
        native = self._native.kafka(
            options,
            format._native,
            value,
            None if key_format is None else key_format._native,
            key,
            [_native.Metadata[what] for what in metadata.values()],
            extra,
            row,
        )
        return Stream(self, native, row)

    def sql(self, query: str, /, **tables: Stream | TimedStream | Callable[..., Any]) -> Stream:
        """The rows of a query over streams, which it knows by their arguments' names.

        Any other statements of docs/sql.md may come first. An argument may also be the function
        for a CREATE FUNCTION. The query's states are named after its first table, or after the
        view if it is written as CREATE VIEW name AS SELECT. It needs the extra `sql`.
        """
        self._check_open()
        for name, given in tables.items():
            if not isinstance(given, Stream | TimedStream) and not callable(given):
                raise TypeError(f"{name} is {given!r:.100}; give a stream, or a function")
        require_packages()
        from weir._sql.program import Program

        stream = Program(self, query, "the query", tables).finish()
        return _NoRows(self) if stream is None else stream

    def counter(self, name: str) -> Counter:
        self._check_open()
        return Counter(self._native.counter(name))

    def set_up(self, function: Callable[[], _T]) -> Resource[_T]:
        """Has each executor call `function` once, before any other function of the job.

        It is for what is costly to make, such as a model or a connection. An executor's threads
        share the result. If it raises, the task fails, and the next task calls it again.
        """
        self._check_open()
        resource: Resource[_T] = Resource()
        self._hooks.append((function, resource))
        return resource

    def _check_open(self) -> None:
        if self._is_built:
            raise RuntimeError("a job and its streams can be used only until build returns")

    def _for_tasks(self, verb: str, function: Callable[..., _T]) -> Callable[..., _T]:
        """The function as the engine calls it."""

        def call(*arguments: Any) -> _T:
            if self._hooks:
                self._run_hooks()
            with failing_the_task(verb):
                return function(*arguments)

        return call

    def _run_hooks(self) -> None:
        with self._hooks_lock, failing_the_task("set_up"):
            while self._hooks:
                function, resource = self._hooks[0]
                resource._made.append(function())
                del self._hooks[0]


def builder(
    build: Callable[[Job], object], stand_in: StandIn = lambda name, schema: None
) -> Callable[[_native.Job], None]:
    """`build` as the engine calls it. A ValueError there ends the program as bad usage."""

    def call(native: _native.Job) -> None:
        job = Job(native, stand_in)
        try:
            build(job)
        except _native.TaskError:
            raise
        except SqlError as error:
            raise ValueError(str(error)) from None
        except Exception as error:
            raise ValueError(describe(error)) from None
        finally:
            job._is_built = True

    return call
