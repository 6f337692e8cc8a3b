"""A Delta table. deltalake writes its log."""

from __future__ import annotations

import json
import math
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

import pyarrow as pa
from deltalake import DeltaTable, Schema
from deltalake.exceptions import CommitFailedError, DeltaError, TableNotFoundError
from deltalake.transaction import AddAction, CommitProperties, Transaction

from weir._tables.columns import (
    Column,
    check_columns,
    columns_in,
    new_columns,
    signed_and_in_microseconds,
)
from weir._tables.errors import Mismatch
from weir._tables.partitions import Key, Partitioning, text_of
from weir._tables.staging import StagedFile, Staging
from weir._tables.statistics import Summary
from weir._tables.store import Store, location_of, s3_endpoint, s3_region, store_at
from weir._tables.table import Layout, Table
from weir._tables.target import Target

_EPOCH = datetime(1970, 1, 1)
# These ask nothing of a plain append, or else only where the table uses them, which is checked.
_FEATURES = {
    *("appendOnly", "changeDataFeed", "deletionVectors", "timestampNtz", "v2Checkpoint"),
    *("domainMetadata", "vacuumProtocolCheck", "variantType", "variantType-preview"),
    *("checkConstraints", "columnMapping", "generatedColumns", "identityColumns", "invariants"),
}
_RULES = {
    "delta.generationExpression": "is generated",
    "delta.identity.start": "is an identity column",
    "delta.invariants": "has an invariant",
}


def _check_features(table: DeltaTable) -> None:
    """Weir writes the files itself, so it would bypass whatever the table asks of its rows."""
    settings = table.metadata().configuration
    found = [
        f"column '{field.name}' {what}"
        for field in table.schema().fields
        for key, what in _RULES.items()
        if f'"{key}"' in field.to_json()
    ]
    found += [f"it has {key}" for key in settings if key.startswith("delta.constraints.")]
    if settings.get("delta.columnMapping.mode", "none") != "none":
        found.append("it has column mapping")
    features = table.protocol().writer_features or []
    found += [f"it has the feature {it}" for it in features if it not in _FEATURES]
    if found:
        raise Mismatch(f"{found[0]}, which Weir cannot honour; write to a table without that")


def _columns_of(table: DeltaTable) -> dict[str, Column]:
    return columns_in(pa.schema(table.schema().to_arrow()))


def _bound(value: Any, kind: pa.DataType) -> Any:
    """As JSON, or None for one that readers might take for another value."""
    if pa.types.is_temporal(kind):
        with suppress(OverflowError):
            if pa.types.is_date(kind):
                return (_EPOCH + timedelta(days=value)).date().isoformat()
            moment = (_EPOCH + timedelta(microseconds=value)).isoformat(timespec="microseconds")
            return moment + "Z" * bool(kind.tz)
    elif pa.types.is_floating(kind):
        return value if math.isfinite(value) else None
    elif pa.types.is_integer(kind) or kind == pa.string():
        return value
    return None


class DeltaTarget(Target):
    def __init__(self, path: str, schema: pa.Schema, partition_by: Sequence[str]) -> None:
        self._location = location_of(path)
        title = f"Delta table {self._location}"
        super().__init__(title, schema, signed_and_in_microseconds, partition_by)
        self._file_schema = self._without_partitions()

    @cached_property
    def _store(self) -> Store:
        return store_at(self._location)

    @property
    def _options(self) -> dict[str, str]:
        if not self._location.startswith("s3://"):
            return {}
        # The engine waits an outage out, and says so in the log.
        options = {"max_retries": "2", "conditional_put": "etag"}
        if region := s3_region():
            options["aws_region"] = region
        if endpoint := s3_endpoint():
            options["aws_endpoint_url"] = endpoint
            options["aws_allow_http"] = text_of(endpoint.startswith("http://"))
        return options

    def _check(self, rows: pa.RecordBatch) -> None:
        super()._check(rows)
        for field in map(self._schema.field, self._partitioning.columns):
            is_required_text = field.type == pa.string() and not field.nullable
            if is_required_text and rows[field.name].index("").as_py() >= 0:
                raise ValueError(
                    f"column '{field.name}' is not nullable, and Delta takes an empty partition"
                    " value for null"
                )

    def _layout(self) -> Layout:
        return Layout(self._store, self._file_schema, details=self._details)

    def _details(self, key: Key, rows: int, summaries: Mapping[str, Summary]) -> dict[str, Any]:
        least, most = {}, {}
        for name, summary in summaries.items():
            bounds = [_bound(it, summary.type) for it in summary.bounds() or ()]
            if bounds and None not in bounds:
                least[name], most[name] = bounds
        nulls = {name: it.nulls for name, it in summaries.items()}
        stats = {"numRecords": rows, "minValues": least, "maxValues": most, "nullCount": nulls}
        values = {}
        for name, value in zip(self._partitioning.columns, key, strict=True):
            values[name] = text_of(value) or None
            # Without its zone, Spark would take it for a time in the reader's own.
            if isinstance(value, datetime) and self._schema.field(name).type.tz:
                values[name] = value.isoformat(timespec="microseconds") + "Z"
        return {"partition": values, "stats": json.dumps(stats, separators=(",", ":"))}

    def _open(self) -> DeltaTable:
        return DeltaTable(self._location, storage_options=self._options)

    def _load(self, owner: str) -> Table:
        return _Log(self._open(), Staging(self._store, owner), self._schema, self._partitioning)

    def _prepare(self, is_start: bool) -> list[pa.Field] | None:
        try:
            table = self._open()
        except TableNotFoundError:
            try:
                DeltaTable.create(
                    self._location,
                    self._schema,
                    partition_by=self._partitioning.columns,
                    storage_options=self._options,
                )
            except (DeltaError, FileExistsError):  # Another job may have come first.
                if not DeltaTable.is_deltatable(self._location, self._options):
                    raise
                return self._prepare(is_start)
            _sync(self._store, 0)
            return None
        _check_features(table)
        self._partitioning.require(table.metadata().partition_columns)
        if added := new_columns(self._schema, _columns_of(table), is_start):
            try:
                table.alter.add_columns(Schema.from_arrow(pa.schema(added)).fields)
            except DeltaError:
                if self._open().version() == table.version():
                    raise
                return self._prepare(is_start)
            _sync(self._store, table.version())
        return added


def _sync(store: Store, version: int) -> None:
    log = f"_delta_log/{version:020}"
    store.sync([f"{log}.json", f"{log}.checkpoint.parquet", "_delta_log/_last_checkpoint"])


class _Log(Table):
    def __init__(
        self, table: DeltaTable, staging: Staging, schema: pa.Schema, partitioning: Partitioning
    ) -> None:
        self.staging = staging
        self._table, self._schema, self._partitioning = table, schema, partitioning
        self._application = f"weir-{staging.owner}"

    def refresh(self) -> None:
        self._table.update_incremental()

    def batch(self) -> int:
        return self._table.transaction_version(self._application) or 0

    def append(self, batch: int, files: Sequence[StagedFile]) -> bool:
        table, version, now = self._table, self._table.version(), int(time.time() * 1000)
        _check_features(table)
        self._partitioning.require(table.metadata().partition_columns)
        check_columns(self._schema, _columns_of(table))
        # With no retries, the commit is the very next version or none. With no time of its own,
        # the application's transaction never expires.
        properties = CommitProperties(
            max_commit_retries=0, app_transactions=[Transaction(self._application, batch)]
        )
        try:
            table.create_write_transaction(
                [
                    AddAction(
                        it.path, it.bytes, it.details["partition"], now, True, it.details["stats"]
                    )
                    for it in files
                ],
                "append",
                table.schema(),
                self._partitioning.columns,
                commit_properties=properties,
            )
        except CommitFailedError:
            self.refresh()
            if table.version() == version:
                raise
            return False
        _sync(self.staging.store, version + 1)
        return True
