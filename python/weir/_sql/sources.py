"""What FROM reads: a Kafka table, or a stream of a Python job."""

from __future__ import annotations

import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from sqlglot import exp

from weir._native import Clock
from weir._sql.columns import Column
from weir._sql.database import Database
from weir._sql.flow import Flow
from weir._sql.plan import Node, Want
from weir._sql.relation import Context, Field, Relation, Time
from weir._sql.types import is_timestamp

if TYPE_CHECKING:
    from weir.job import Job
    from weir.stream import Stream, TimedStream


def engine_name(name: str) -> str:
    """A name that an input, an output or a state can have."""
    plain = re.sub(r"[^a-z0-9_-]", "_", name.lower())
    if plain == name.lower() and len(plain) <= 64:
        return plain
    return f"{plain[:55]}-{zlib.crc32(name.lower().encode()):08x}"


class Shared(ABC):
    """Rows that any number of queries read, and that the graph has once."""

    def __init__(self) -> None:
        self.wanted: set[Column] = set()

    def note(self, columns: set[Column], on_time: bool) -> None:
        """Comes for each query before any calls flow()."""
        self.wanted |= columns

    @abstractmethod
    def flow(self, on_time: bool) -> Flow:
        """With no steps pending."""


@dataclass(eq=False)
class Scan(Node):
    """One use of shared rows. Its columns are its own, so that a table can join itself."""

    shared: Shared
    own: Mapping[Column, Column]  # For each of the shared columns.

    def asks(self, want: Want) -> list[tuple[Node, Want]]:
        return []

    def survey(self, want: Want) -> None:
        self.shared.note({it for it, own in self.own.items() if own in want.columns}, want.on_time)

    def add(self, want: Want, inputs: list[Flow]) -> Flow:
        flow = self.shared.flow(want.on_time)
        return flow.over(flow.stream, [self.own[column] for column in flow.columns])


def scan(
    context: Context, shared: Shared, table: str, columns: Sequence[Column], time: Column | None
) -> Relation:
    own = {column: Column(column.label, column.type) for column in columns}
    fields = [Field(table, column.label, column) for column in own.values()]
    times = {} if time is None else {own[time]: Time(Clock.event)}
    return Relation(context, Scan(shared, own), fields, [table.lower()], times)


class Readable(ABC):
    @abstractmethod
    def read(self, context: Context, where: exp.Expr) -> Relation: ...

    def versions(self, context: Context) -> tuple[Relation, Column] | None:
        """If it is a changing table: its changes, and the column that has the time of each."""
        return None


class PythonStream(Readable, Shared):
    def __init__(
        self, job: Job, database: Database, name: str, stream: Stream | TimedStream
    ) -> None:
        super().__init__()
        types = database.types_of(stream.schema)
        columns = [Column(*it) for it in zip(stream.schema.names, types, strict=True)]
        self._name = name
        self._flow = Flow(job, database, stream._native, columns)
        self._time = None if stream._time is None else columns[stream._time]
        if self._time and not is_timestamp(self._time.type):
            raise ValueError(
                f"SQL needs the event times of {name} in microseconds, or a coarser unit"
            )

    def read(self, context: Context, where: exp.Expr) -> Relation:
        return scan(context, self, self._name, self._flow.columns, self._time)

    def flow(self, on_time: bool) -> Flow:
        return self._flow
