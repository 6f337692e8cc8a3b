"""Sinks that append Parquet files to a table, in a folder or at s3://BUCKET/PREFIX.

Each commits once for all lanes at every snapshot, which is every minute by default. A missing table
is created, and a new nullable column is added. Any other mismatch is refused at start.
"""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from importlib.util import find_spec
from typing import TYPE_CHECKING

import pyarrow as pa

from weir import _native
from weir._arrow import names_in
from weir.sinks import Attach, Sink

if TYPE_CHECKING:
    from weir._tables.target import Target


def _require(package: str, extra: str) -> None:
    if find_spec(package) is None:
        raise ValueError(f"this sink needs {package}; pip install 'weir-stream[{extra}]'")


class _TableSink(Sink):
    @abstractmethod
    def _target(self, schema: pa.Schema) -> Target:
        """Imports what its format needs, and reaches no server."""

    def _plan(self, schema: pa.Schema) -> Attach:
        target = self._target(schema)

        def attach(stream: _native.Stream, name: str) -> None:
            if target.may_refuse_rows:
                stream = stream.call("write", target.screen, schema)
            _native.write_in_two_phases(stream, name, target)

        return attach


@dataclass(frozen=True)
class ParquetSink(_TableSink):
    """Writes Parquet files to a folder or a bucket.

    `partition_by` names columns whose values make folders, such as "day=2026-12-27", and which are
    left out of the files.
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    partition_by: str | Sequence[str] = ()

    def _target(self, schema: pa.Schema) -> Target:
        from weir._tables.parquet import ParquetTarget

        return ParquetTarget(os.fspath(self.path), schema, names_in(self.partition_by))


@dataclass(frozen=True)
class DeltaSink(_TableSink):
    """Appends to a Delta table. `partition_by` names the table's partition columns."""

    path: str | os.PathLike[str]
    _: KW_ONLY
    partition_by: str | Sequence[str] = ()

    def _target(self, schema: pa.Schema) -> Target:
        _require("deltalake", "delta")
        from weir._tables.delta import DeltaTarget

        return DeltaTarget(os.fspath(self.path), schema, names_in(self.partition_by))


@dataclass(frozen=True)
class IcebergSink(_TableSink):
    """Appends to the Iceberg table "namespace.name".

    `catalog` has the arguments of pyiceberg's load_catalog, such as "uri" and "warehouse". Each of
    `partition_by` is a column, or one in year(), month(), day() or hour().
    """

    table: str
    _: KW_ONLY
    catalog: Mapping[str, str] = field(default_factory=dict, repr=False)
    partition_by: str | Sequence[str] = ()

    def _target(self, schema: pa.Schema) -> Target:
        _require("pyiceberg", "iceberg")
        from weir._tables.iceberg import IcebergTarget

        return IcebergTarget(self.table, self.catalog, schema, names_in(self.partition_by))
