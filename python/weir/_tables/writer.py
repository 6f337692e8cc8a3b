"""Turning one lane's rows into hidden Parquet files."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

import pyarrow as pa
import pyarrow.parquet as pq

from weir._native import TaskError
from weir._tables.buffer import Buffer
from weir._tables.partitions import Key, Partitioning
from weir._tables.staging import StagedFile, Staging, new_name
from weir._tables.statistics import summaries_for
from weir._tables.table import Layout

FLUSH_BYTES = 512 << 20
MAX_FILES = 100_000


class Writer:
    """Takes a lane's rows from one snapshot to the next. It is for one thread at a time."""

    def __init__(
        self,
        owner: str,
        first_batch: int,
        schema: pa.Schema,
        partitioning: Partitioning,
        layout: Callable[[], Layout],
        reporting: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._owner, self._first_batch = owner, first_batch
        self._schema, self._partitioning = schema, partitioning
        self._layout, self._reporting = layout, reporting
        self._buffer = Buffer(schema, partitioning)
        self._files: list[StagedFile] = []

    def write(self, chunks: Sequence[bytes]) -> None:
        """Takes all of the chunks or none, since all that can fail is done for earlier ones."""
        with self._reporting():
            if self._buffer.size >= FLUSH_BYTES:
                self._flush(self._layout())
            self._buffer.spill_if_full()
            self._check_count(self._buffer.partitions)
        self._buffer.add(chunks)

    def stage(self) -> bytes:
        """Makes all the rows durable, and returns what names them. It can be repeated."""
        with self._reporting():
            layout = self._layout()
            self._flush(layout)
            return Staging(layout.store, self._owner).write_manifest(self._first_batch, self._files)

    def _check_count(self, more: int) -> None:
        if len(self._files) + more > MAX_FILES:
            raise TaskError(
                f"a lane has rows for over {MAX_FILES:,} files in one commit; partition by columns"
                " with fewer values"
            )

    def _flush(self, layout: Layout) -> None:
        keys = self._buffer.keys()
        self._check_count(len(keys))
        for key in keys:
            self._files.append(self._write_file(layout, key))
            self._buffer.drop(key)

    def _write_file(self, layout: Layout, key: Key) -> StagedFile:
        name, count = new_name(self._first_batch), 0
        stored = pa.schema(self._schema.field(it) for it in layout.schema.names)
        summaries = summaries_for(stored) if layout.details else {}
        with layout.store.create(Staging(layout.store, self._owner).path(name)) as file:
            with pq.ParquetWriter(
                file,
                layout.schema,
                compression="zstd",
                store_schema=False,
                store_decimal_as_integer=True,
            ) as parquet:
                for rows in self._buffer.read(key):
                    count += len(rows)
                    for column, summary in summaries.items():
                        summary.add(rows[column])
                    parquet.write_table(rows.select(stored.names).cast(layout.schema))
            size = file.tell()
        path = f"{layout.prefix}{self._partitioning.folder(key)}{self._owner}-{name}.parquet"
        details = layout.details(key, count, summaries) if layout.details else {}
        return StagedFile(name, path, count, size, details)
