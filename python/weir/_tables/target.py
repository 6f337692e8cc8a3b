"""A table as the engine's two-phase sink, whatever its format.

Writers leave files in a hidden folder, and the checkpoint's log names them. A commit moves them to
their places, appends them with the batch's number, and clears the folder. Any driver may run those
steps at any time, also one that has been replaced: a file can be moved only once, an append fails
if the output has committed since its number was read, and only what is out of date is cleared.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa

from weir._calls import Outcome, failing_the_task, failure_of, rejections
from weir._native import OutageError, TaskError
from weir._tables.columns import Widen, stored_schema
from weir._tables.errors import reporting
from weir._tables.partitions import Partitioning
from weir._tables.staging import new_name, owner_of
from weir._tables.table import Layout, Table
from weir._tables.writer import Writer

_APPEND_ATTEMPTS = 10


def _changes_time_unit(given: pa.DataType, stored: pa.DataType) -> bool:
    if pa.types.is_timestamp(given):
        return bool(given.unit != stored.unit)
    parts = range(given.num_fields)
    return any(_changes_time_unit(given.field(i).type, stored.field(i).type) for i in parts)


class Target(ABC):
    """The engine calls the public methods, from any thread."""

    def __init__(
        self,
        title: str,
        schema: pa.Schema,
        widen: Widen,
        partition_by: Sequence[str],
        *,
        has_transforms: bool = False,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self._title, self._settings = title, settings or {}
        self._schema = stored_schema(schema, widen)
        self._partitioning = Partitioning(partition_by, self._schema, has_transforms)
        self._checked = [
            stored
            for given, stored in zip(schema, self._schema, strict=True)
            if not given.nullable or _changes_time_unit(given.type, stored.type)
        ]
        self._is_prepared = False
        self.may_refuse_rows = bool(self._checked) or self._partitioning.may_refuse_rows

    @abstractmethod
    def _prepare(self, is_start: bool) -> list[pa.Field] | None:
        """Fits the table to the job. Returns the columns that it added, or None for a new table."""

    @abstractmethod
    def _load(self, owner: str) -> Table: ...

    @abstractmethod
    def _layout(self) -> Layout: ...

    def screen(self, rows: pa.RecordBatch, skip: bool) -> Outcome:
        """Comes before `encode` if `may_refuse_rows`. Finds the rows that a table cannot hold."""

        def failure(start: int, end: int) -> BaseException | None:
            # A cast of a mere slice would also look at the items of lists that are outside it.
            return failure_of(lambda: self._check(pa.concat_batches([rows[start:end]])))

        with failing_the_task(self._title):
            if failure_of(lambda: self._check(rows)) is None:
                return Outcome([rows], list(range(len(rows))))
            rejected = rejections(failure, len(rows), skip)
            if rejected and (not skip or len(rejected) == len(rows)):
                return Outcome(rejected=rejected)
            rest = [index for index in range(len(rows)) if index not in rejected]
            return Outcome([rows.take(rest)], rest, rejected)

    def encode(self, rows: pa.RecordBatch) -> pa.Buffer:
        with self._reporting():
            columns = [
                values if values.type == field.type else values.cast(field.type, safe=False)
                for values, field in zip(rows.columns, self._schema, strict=True)
            ]
            return pa.record_batch(columns, schema=self._schema).serialize()

    def describe(self, job_id: str, name: str) -> str:
        with reporting(self._title, self._settings, mismatch=ValueError):
            added = self._prepare(is_start=True)
            self._is_prepared = True
            # A job that may not write hears so now, and not at its first commit.
            staging = self._load(owner_of(job_id, name)).staging
            probe = staging.path(new_name(0))
            staging.store.write(probe, b"")
            staging.store.delete([probe])
        if added is None:
            return f"{self._title}, which is new"
        news = ", ".join(it.name for it in added)
        return self._title + (f", with the new column{'s' * (len(added) > 1)} {news}" * bool(added))

    def committed_batch(self, job_id: str, name: str) -> int:
        with self._reporting():
            self._prepare_once()
            return self._load(owner_of(job_id, name)).batch()

    def open(self, job_id: str, name: str, first_batch: int) -> Writer:
        def layout() -> Layout:
            self._prepare_once()
            return self._layout()

        owner = owner_of(job_id, name)
        return Writer(owner, first_batch, self._schema, self._partitioning, layout, self._reporting)

    def commit(self, job_id: str, name: str, batch: int, staged: Sequence[bytes]) -> None:
        with self._reporting():
            self._prepare_once()
            table = self._load(owner_of(job_id, name))
            if table.batch() < batch:
                self._append(table, batch, staged)
            table.staging.clear(batch)

    def _prepare_once(self) -> None:
        """A job starts without `describe` if the table is away. It must stage no misfit even so."""
        if not self._is_prepared:
            self._prepare(is_start=False)
            self._is_prepared = True

    def _append(self, table: Table, batch: int, staged: Sequence[bytes]) -> None:
        try:
            files = [file for it in staged for file in table.staging.read_manifest(it)]
            table.place(batch, files)
        except OSError as error:
            table.refresh()
            if table.batch() >= batch:  # Another driver has committed them, and cleared up.
                return
            if not isinstance(error, FileNotFoundError):
                raise
            raise TaskError(
                f"a file of batch {batch} was deleted before its commit ({error}); restore it, or"
                " start again from a savepoint"
            ) from None
        for _ in range(_APPEND_ATTEMPTS):
            table.refresh()
            if table.batch() >= batch or table.append(batch, files):
                return
        raise OutageError(f"other writers came first in {_APPEND_ATTEMPTS} attempts to commit")

    def _check(self, rows: pa.RecordBatch) -> None:
        for field in self._checked:
            if rows[field.name].null_count and not field.nullable:
                raise ValueError(f"column '{field.name}' is not nullable, and has a null")
            try:
                rows[field.name].cast(field.type)
            except pa.ArrowInvalid as error:
                raise ValueError(f"column '{field.name}' does not fit the table: {error}") from None
        if self._partitioning.may_refuse_rows:
            self._partitioning.check(rows)

    def _reporting(self) -> AbstractContextManager[None]:
        return reporting(self._title, self._settings)

    def _without_partitions(self) -> pa.Schema:
        """The files' columns, for a format that keeps a partition's values elsewhere."""
        columns = [it for it in self._schema if it.name not in self._partitioning.columns]
        if not columns:
            raise ValueError("partition_by has all the columns, and a file needs at least one")
        return pa.schema(columns)
