"""A folder of Parquet files, partitioned as Hive does it. Marks in _weir stand in for a log."""

from __future__ import annotations

import json
import zlib
from collections.abc import Sequence
from functools import cached_property
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from weir._native import TaskError
from weir._tables.columns import Column, columns_in, new_columns
from weir._tables.staging import StagedFile, Staging, new_name
from weir._tables.store import Store, location_of, store_at
from weir._tables.table import Layout, Table
from weir._tables.target import Target

_VERSION = 1
_COMMITTED = "committed-"
_SCHEMA = "schema-"


def _widen(kind: pa.DataType) -> pa.DataType:
    if not pa.types.is_timestamp(kind):
        return kind
    return pa.timestamp("ms" if kind.unit == "s" else kind.unit, kind.tz and "UTC")


class ParquetTarget(Target):
    def __init__(self, path: str, schema: pa.Schema, partition_by: Sequence[str]) -> None:
        self._location = location_of(path)
        super().__init__(f"Parquet files in {self._location}", schema, _widen, partition_by)
        self._file_schema = self._without_partitions()
        for column in self._partitioning.columns:
            if column.startswith(("_", ".")):
                raise ValueError(f"readers would skip the folders of column '{column}'; rename it")

    @cached_property
    def _store(self) -> Store:
        return store_at(self._location)

    def _layout(self) -> Layout:
        return Layout(self._store, self._file_schema)

    def _load(self, owner: str) -> Table:
        return _Folder(Staging(self._store, owner))

    def _prepare(self, is_start: bool) -> list[pa.Field] | None:
        recorded = self._recorded_columns()
        theirs = recorded or self._columns_of_a_file()
        added = new_columns(self._schema, theirs, is_start) if theirs else None
        if added or not recorded:
            self._record_columns()
        return added

    def _recorded_columns(self) -> dict[str, Column]:
        """Each change is a file of its own, so that jobs which share the folder need no lock."""
        columns: dict[str, Column] = {}
        for name in self._store.names("_weir"):
            if not name.startswith(_SCHEMA):
                continue
            text = self._store.read(f"_weir/{name}")
            if name != f"{_SCHEMA}{zlib.crc32(text):08x}":
                raise TaskError(f"_weir/{name} is damaged; delete it, and it is written again")
            record = json.loads(text)
            if record["version"] != _VERSION:
                raise TaskError(f"_weir/{name} is from a newer Weir; use that")
            self._partitioning.require(record["partition_by"])
            columns |= {column: Column(kind, True) for column, kind in record["columns"].items()}
        return columns

    def _record_columns(self) -> None:
        columns = {name: it.type for name, it in columns_in(self._schema).items()}
        record = {"version": _VERSION, "partition_by": self._partitioning.texts, "columns": columns}
        text, draft = json.dumps(record).encode(), f"_weir/{new_name(0)}"
        self._store.write(draft, text)
        self._store.move([(draft, f"_weir/{_SCHEMA}{zlib.crc32(text):08x}")])

    def _columns_of_a_file(self, folders: Sequence[str] = ()) -> dict[str, Column]:
        """For a folder that only other programs have written to. Its last file stands for all."""
        for entry in reversed(self._store.entries("/".join(folders))):
            name = entry.base_name
            if name.startswith(("_", ".")):
                continue
            if entry.is_file and name.endswith(".parquet"):
                self._partitioning.require([unquote(it.partition("=")[0]) for it in folders])
                with self._store.open("/".join([*folders, name])) as file:
                    schema = pq.read_schema(file)
                partitions = map(self._schema.field, self._partitioning.columns)
                columns = columns_in(pa.schema([*partitions, *schema]))
                return {
                    name: Column(it.type.replace(" not null", ""), True)
                    for name, it in columns.items()
                }
            if not entry.is_file and (columns := self._columns_of_a_file([*folders, name])):
                return columns
        return {}


class _Folder(Table):
    """A file appears when it is moved, so `append` has only the batch to record.

    The batch is in the name of a mark, and the highest counts. So a late mark sets nothing back.
    """

    def __init__(self, staging: Staging) -> None:
        self.staging = staging
        self.refresh()

    def refresh(self) -> None:
        self._names = set(self.staging.store.names(self.staging.folder))

    def _marks(self) -> dict[str, int]:
        marks = (it for it in self._names if it.startswith(_COMMITTED))
        return {it: int(it.removeprefix(_COMMITTED)) for it in marks}

    def batch(self) -> int:
        return max(self._marks().values(), default=0)

    def place(self, batch: int, files: Sequence[StagedFile]) -> None:
        # A file that is in neither place was lost, or else it was moved and then compacted. This
        # mark tells those apart: it says that all were there when the moves began.
        store, mark = self.staging.store, self.staging.path(f"{batch:012}-moving")
        if not (missing := [it.name for it in files if it.name not in self._names]):
            store.write(mark, b"")
        elif not store.exists(mark):
            raise FileNotFoundError(self.staging.path(missing[0]))
        self.staging.move(files)

    def append(self, batch: int, files: Sequence[StagedFile]) -> bool:
        self.staging.store.write(self.staging.path(f"{_COMMITTED}{batch:012}"), b"")
        older = [self.staging.path(name) for name, it in self._marks().items() if it < batch]
        self.staging.store.delete(older)
        return True
