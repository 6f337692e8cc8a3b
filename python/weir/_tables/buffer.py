"""Holding a lane's rows by partition, in bounded memory, until they are written as files."""

from __future__ import annotations

import os
import tempfile
from array import array
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from io import FileIO
from itertools import accumulate

import pyarrow as pa

from weir._tables.partitions import Key, Partitioning

MEMORY_BYTES = 32 << 20


class Buffer:
    """Rows come in as chunks of Arrow IPC. A method that fails loses none, and can be repeated.

    What does not fit in memory goes to one local file. That has no name, so it is gone when the
    buffer or the process is.
    """

    def __init__(self, schema: pa.Schema, partitioning: Partitioning) -> None:
        self._file: FileIO | None = None
        self._schema, self._partitioning = schema, partitioning
        self._chunks: list[bytes] = []
        self._in_memory = self._on_disk = 0
        # For each partition, the start and the size of each of its pieces in the file.
        self._pieces: dict[Key, array[int]] = {}
        # The last rows of each partition, which need not go through the file.
        self._tails: dict[Key, pa.RecordBatch] = {}

    def __del__(self) -> None:
        self._close()

    @property
    def size(self) -> int:
        return self._in_memory + self._on_disk

    @property
    def partitions(self) -> int:
        """Not counting the rows that are in memory."""
        return len(self._pieces)

    def add(self, chunks: Sequence[bytes]) -> None:
        self._chunks += chunks
        self._in_memory += sum(map(len, chunks))

    def spill_if_full(self) -> None:
        while self._in_memory >= MEMORY_BYTES:
            self._group()
            if self._file is None:
                self._file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
            for key in list(self._tails):
                piece = memoryview(self._tails[key].serialize())
                done = 0
                while done < len(piece):
                    done += os.pwrite(self._file.fileno(), piece[done:], self._on_disk + done)
                self._pieces.setdefault(key, array("q")).extend((self._on_disk, done))
                self._on_disk += done
                del self._tails[key]
            self._in_memory = sum(map(len, self._chunks))

    def keys(self) -> list[Key]:
        """Comes before `read`."""
        self.spill_if_full()
        self._group()
        return list(self._pieces | self._tails)

    def read(self, key: Key) -> Iterator[pa.Table]:
        """A partition's rows in order, in parts that are each large enough for a row group."""
        held: list[pa.RecordBatch] = []
        size = 0
        pieces = self._pieces.get(key, array("q"))
        for start, length in zip(pieces[::2], pieces[1::2], strict=True):
            assert self._file is not None
            held.append(self._decode(os.pread(self._file.fileno(), length, start)))
            if (size := size + length) >= MEMORY_BYTES:
                yield pa.Table.from_batches(held)
                held, size = [], 0
        if key in self._tails:
            held.append(self._tails[key])
        if held:
            yield pa.Table.from_batches(held)

    def drop(self, key: Key) -> None:
        self._pieces.pop(key, None)
        self._tails.pop(key, None)
        if not self._pieces and not self._tails and not self._chunks:
            self._close()
            self._in_memory = self._on_disk = 0

    def _decode(self, chunk: object) -> pa.RecordBatch:
        return pa.ipc.read_record_batch(pa.py_buffer(chunk), self._schema)

    def _group(self) -> None:
        """Moves chunks to the tails: all, or as many as fill the memory, since it copies them."""
        count = bisect_left(list(accumulate(map(len, self._chunks))), MEMORY_BYTES) + 1
        if chunks := self._chunks[:count]:
            rows = pa.concat_batches([*self._tails.values(), *map(self._decode, chunks)])
            self._tails = dict(self._partitioning.split(rows)) if len(rows) else {}
            del self._chunks[:count]

    def _close(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None
