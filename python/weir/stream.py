"""The operators of a job."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from weir import _native
from weir._arrow import index_of, names_in, plain_schema
from weir._calls import Outcome, call_on_batch, call_on_rows, call_to_filter
from weir._rows import Row, row_copier, rows_in
from weir._times import from_timedelta, to_datetime
from weir.sinks import Sink
from weir.state import OnRow, OnTimer, call_by_key

if TYPE_CHECKING:
    from weir.job import Job


@dataclass(frozen=True)
class Partition:
    """What one call of for_each_partition covers of a batch. It is the same in a replay."""

    batch_id: int
    batch_time: datetime
    # Kafka's partition. After process_by_key it is the lane, with no topic and no offsets.
    index: int
    topic: str
    offsets: range


class _Keyable:
    def __init__(
        self, job: Job, native: _native.Stream, schema: pa.Schema, time: int | None = None
    ) -> None:
        self._job = job
        self._time = time  # The column that has the event times.
        self._handle = native
        self._schema = schema

    @property
    def schema(self) -> pa.Schema:
        return self._schema

    @property
    def _native(self) -> _native.Stream:
        self._job._check_open()
        return self._handle

    def _result(self, schema: pa.Schema | None) -> pa.Schema:
        return self._schema if schema is None else plain_schema(schema)

    def process_by_key(
        self,
        name: str,
        key: str | Sequence[str],
        on_row: OnRow,
        on_timer: OnTimer | None = None,
        *,
        schema: pa.Schema | None = None,
        time_to_live: timedelta | None = None,
    ) -> Stream:
        """Calls `on_row(row, context)` for each row, with the state of the row's key.

        Then it calls `on_timer(timer, context)` for each timer that is due. Both yield or return
        any number of rows of `schema`. `key` names columns of text or integers. The checkpoint
        knows the state by `name`. A key's state is cleared once the key has had no row for
        `time_to_live`, by the batch clock.
        """
        schema = self._result(schema)
        call = partial(call_by_key, on_row, on_timer, schema)
        native = _native.process_by_key(
            self._native,
            name,
            [index_of(column, self._schema) for column in names_in(key)],
            self._time,
            self._job._for_tasks("process_by_key", call),
            schema,
            None if time_to_live is None else from_timedelta("time_to_live", time_to_live),
        )
        return Stream(self._job, native, schema)


class TimedStream(_Keyable):
    """The rows that are on time, with their event times. See Stream.with_event_time."""


class Stream(_Keyable):
    """A series of batches of rows with one schema. It can feed any number of operators.

    Executors call a job's functions on several threads, and again if a batch is replayed, so a
    function should give the same result for the same rows. A `schema` argument declares the
    result's columns, and defaults to this stream's.
    """

    def map_batches(
        self, function: Callable[[pa.RecordBatch], Any], *, schema: pa.Schema | None = None
    ) -> Stream:
        """Calls `function` with up to 16,384 rows of one partition at a time.

        It returns anything that exports Arrow: a RecordBatch, a Table, a DataFrame of Polars or
        pandas, a relation of DuckDB. If it raises, it is called on no rows and on parts of the
        rows, to find those at fault.
        """
        schema = self._result(schema)
        return self._call("map_batches", partial(call_on_batch, function, schema), schema)

    def map(self, function: Callable[[Row], Row], *, schema: pa.Schema | None = None) -> Stream:
        """Replaces each row, a dict, with the dict that `function` returns."""
        schema = self._result(schema)
        copy = row_copier(schema)
        call = partial(call_on_rows, lambda row: [copy(function(row))], schema)
        return self._call("map", call, schema)

    def flat_map(
        self, function: Callable[[Row], Iterable[Row]], *, schema: pa.Schema | None = None
    ) -> Stream:
        """Replaces each row with those that `function` yields or returns."""
        schema = self._result(schema)
        copy = row_copier(schema)
        call = partial(call_on_rows, lambda row: rows_in(function(row), copy), schema)
        return self._call("flat_map", call, schema)

    def filter(self, function: Callable[[Row], object]) -> Stream:
        """Keeps the rows for which `function` is true."""
        return self._call("filter", partial(call_to_filter, function), self._schema)

    def union(self, other: Stream) -> Stream:
        """The rows of both streams, which must have the same schema."""
        return Stream(self._job, self._native.union(other._native), self._schema)

    def with_event_time(
        self, column: str, *, max_delay: timedelta, idle_after: timedelta | None = None
    ) -> TimedStream:
        """Dates each row by a timestamp column, for SQL's windows and process_by_key's timers.

        A row may lag `max_delay` behind the latest of its partition. Later rows are left out,
        counted and warned about. A partition with no row for `idle_after`, by default 10 s, holds
        no timer back. Call it once for an input, before any process_by_key.
        """
        index = index_of(column, self._schema)
        if not pa.types.is_timestamp(kind := self._schema[index].type):
            raise ValueError(f"column '{column}' is {kind}; an event time must be a timestamp")
        native = _native.with_event_time(
            self._native,
            index,
            from_timedelta("max_delay", max_delay),
            None if idle_after is None else from_timedelta("idle_after", idle_after),
        )
        return TimedStream(self._job, native, self._schema, index)

    def for_each_partition(self, function: Callable[[pa.RecordBatch, Partition], object]) -> None:
        """Calls `function` with each partition's rows of each batch, at least once.

        An exception fails the task. Raise weir.OutageError for a server that is away.
        """

        def call(
            batches: list[pa.RecordBatch], batch: int, ms: int, topic: str, index: int, *span: int
        ) -> None:
            rows = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
            function(rows, Partition(batch, to_datetime(ms), index, topic, range(*span)))

        self._native.for_each_partition(self._job._for_tasks("for_each_partition", call))

    def write(self, name: str, sink: Sink) -> None:
        """Sends the rows to an output, which the checkpoint and the sink know by `name`."""
        if not isinstance(sink, Sink):
            raise TypeError(f"{sink!r} is no sink; give one such as weir.KafkaSink(...)")
        attach = sink._plan(self._schema)  # It is checked even where a test replaces it.
        (self._job._stand_in(name, self._schema) or attach)(self._native, name)

    def _call(self, verb: str, call: Callable[..., Outcome], schema: pa.Schema) -> Stream:
        native = self._native.call(verb, self._job._for_tasks(verb, call), schema)
        return Stream(self._job, native, schema)
