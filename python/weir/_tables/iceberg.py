"""An Iceberg table. pyiceberg writes its metadata, and talks to its catalog."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, timedelta
from functools import cached_property, partial
from typing import Any

import pyarrow as pa
from pyiceberg import exceptions, transforms, types
from pyiceberg.catalog import Catalog, load_catalog
from pyiceberg.conversions import to_bytes
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.manifest import DataFile, DataFileContent, FileFormat
from pyiceberg.partitioning import PARTITION_FIELD_ID_START, PartitionField, PartitionSpec
from pyiceberg.schema import Schema
from pyiceberg.table import Table as IcebergTable
from pyiceberg.typedef import Record

from weir._tables.columns import check_columns, columns_in, new_columns, signed_and_in_microseconds
from weir._tables.errors import Mismatch
from weir._tables.partitions import Key, Part
from weir._tables.staging import StagedFile, Staging
from weir._tables.statistics import Summary
from weir._tables.store import CONNECT_SECONDS, REQUEST_SECONDS, Store, s3_endpoint, s3_region
from weir._tables.table import Layout, Table
from weir._tables.target import Target

_EPOCH = datetime(1970, 1, 1)
_PLAIN_TYPES = {
    pa.bool_(): types.BooleanType(),
    pa.int32(): types.IntegerType(),
    pa.int64(): types.LongType(),
    pa.float32(): types.FloatType(),
    pa.float64(): types.DoubleType(),
    pa.string(): types.StringType(),
    pa.binary(): types.BinaryType(),
    pa.date32(): types.DateType(),
    pa.timestamp("us"): types.TimestampType(),
    pa.timestamp("us", "UTC"): types.TimestamptzType(),
}
# Without these, each commit would leave one more manifest to read, and one more metadata file.
_PROPERTIES = {
    "commit.manifest-merge.enabled": "true",
    "write.metadata.delete-after-commit.enabled": "true",
}


def _widen(kind: pa.DataType) -> pa.DataType:
    kind = signed_and_in_microseconds(kind)
    return pa.int32() if kind in (pa.int8(), pa.int16()) else kind


def _iceberg_type(kind: pa.DataType, ids: Iterator[int]) -> types.IcebergType:
    if pa.types.is_struct(kind):
        return types.StructType(*_iceberg_fields(kind, ids))
    if pa.types.is_map(kind):
        key, value = (_iceberg_type(it, ids) for it in (kind.key_type, kind.item_type))
        return types.MapType(next(ids), key, next(ids), value, value_required=False)
    if pa.types.is_list(kind):
        return types.ListType(next(ids), _iceberg_type(kind.value_type, ids), False)
    if pa.types.is_decimal(kind):
        return types.DecimalType(kind.precision, kind.scale)
    return _PLAIN_TYPES[kind]


def _iceberg_fields(fields: Sequence[pa.Field], ids: Iterator[int]) -> list[types.NestedField]:
    return [
        types.NestedField(next(ids), it.name, _iceberg_type(it.type, ids), required=not it.nullable)
        for it in fields
    ]


def _partition_value(part: Part, value: Any) -> Any:
    """Iceberg counts its times from 1970."""
    if not isinstance(value, date):
        return value
    if not isinstance(value, datetime):
        return (value - _EPOCH.date()).days
    years = value.year - _EPOCH.year
    if part.transform in ("year", "month"):
        return years if part.transform == "year" else 12 * years + value.month - 1
    unit = {"day": "days", "hour": "hours", "identity": "microseconds"}[part.transform]
    return (value - _EPOCH) // timedelta(**{unit: 1})


def _partition_texts(table: IcebergTable, spec: PartitionSpec) -> list[str]:
    schema = table.schema()
    return [
        str(Part(schema.find_column_name(it.source_id) or it.name, str(it.transform)))
        for it in spec.fields
    ]


def _store_of(table: IcebergTable) -> Store:
    """With the settings and the credentials that the catalog gave for the table."""
    scheme, host, root = PyArrowFileIO.parse_location(table.location())
    if scheme not in ("file", "s3", "s3a"):
        raise Mismatch(f"it is stored in {scheme}://, and Weir writes only to folders and to S3")
    io = table.io if isinstance(table.io, PyArrowFileIO) else PyArrowFileIO(table.io.properties)
    return Store(io.fs_by_scheme(scheme, host), root.rstrip("/"))


def _sync(table: IcebergTable, store: Store, locations: Sequence[str]) -> None:
    store.sync(it.removeprefix(table.location().rstrip("/") + "/") for it in locations)


class IcebergTarget(Target):
    def __init__(
        self, name: str, catalog: Mapping[str, str], schema: pa.Schema, partition_by: Sequence[str]
    ) -> None:
        if "." not in name or "" in name.split("."):
            raise ValueError(f"an Iceberg table is named as in 'shop.sales', and not '{name}'")
        self._name = name
        title = f"Iceberg table {name}"
        super().__init__(
            title, schema, _widen, partition_by, has_transforms=True, settings=dict(catalog)
        )

    @cached_property
    def _catalog(self) -> Catalog:
        defaults = {
            "s3.endpoint": s3_endpoint(),
            "s3.region": s3_region() or ("s3.endpoint" in self._settings and "us-east-1"),
            "s3.connect-timeout": CONNECT_SECONDS,
            "s3.request-timeout": REQUEST_SECONDS,
        }
        settings = {name: str(it) for name, it in defaults.items() if it} | dict(self._settings)
        try:
            catalog = load_catalog(**settings)
        except (ValueError, exceptions.NotInstalledError) as error:
            raise Mismatch(f"its catalog's properties do not work: {error}") from None
        # pyiceberg would wait for ever for a REST catalog that does not answer.
        if session := getattr(catalog, "_session", None):
            session.request = partial(session.request, timeout=(CONNECT_SECONDS, REQUEST_SECONDS))
        return catalog

    def _open(self) -> IcebergTable:
        return self._catalog.load_table(self._name)

    def _load(self, owner: str) -> Table:
        return _Metadata(self._open, owner)

    def _prepare(self, is_start: bool) -> list[pa.Field] | None:
        try:
            table = self._open()
        except (exceptions.NoSuchTableError, exceptions.NoSuchNamespaceError):
            with suppress(exceptions.TableAlreadyExistsError):  # Another job came first.
                self._create()
                return None
            table = self._open()
        if table.format_version > 2:
            raise Mismatch(f"its format is version {table.format_version}, and Weir writes 1 and 2")
        if is_start:
            self._partitioning.require(_partition_texts(table, table.spec()))
        theirs = columns_in(schema_to_pyarrow(table.schema()))
        if added := new_columns(self._schema, theirs, is_start):
            try:
                with table.update_schema() as update:
                    for field in _iceberg_fields(added, itertools.count(1)):
                        update.add_column((field.name,), field.field_type)
            except exceptions.CommitFailedException:
                if self._open().metadata_location == table.metadata_location:
                    raise
                return self._prepare(is_start)
            _sync(table, _store_of(table), [table.metadata_location])
        return added

    def _create(self) -> None:
        schema = Schema(*_iceberg_fields(self._schema, itertools.count(1)))
        ids = {it.name: it.field_id for it in schema.fields}
        fields = [
            PartitionField(ids[it.column], id, transforms.parse_transform(it.transform), it.name)
            for id, it in enumerate(self._partitioning.parts, PARTITION_FIELD_ID_START)
        ]
        namespace = self._name.rpartition(".")[0]
        if not self._catalog.namespace_exists(namespace):
            self._catalog.create_namespace_if_not_exists(namespace)
        table = self._catalog.create_table(
            self._name, schema, partition_spec=PartitionSpec(*fields), properties=dict(_PROPERTIES)
        )
        _sync(table, _store_of(table), [table.metadata_location])

    def _layout(self) -> Layout:
        """Loads the table anew, since the credentials that came with it may have run out."""
        table = self._open()
        theirs = schema_to_pyarrow(table.schema())
        check_columns(self._schema, columns_in(theirs))
        # If the table has been given another partitioning since the start, ours is still valid.
        specs = [table.spec(), *table.specs().values()]
        ours = (it for it in specs if _partition_texts(table, it) == self._partitioning.texts)
        spec = next(ours, table.spec())
        self._partitioning.require(_partition_texts(table, spec))
        fields = {it.name: it for it in table.schema().fields}

        def details(key: Key, rows: int, summaries: Mapping[str, Summary]) -> dict[str, Any]:
            columns = {}
            for name, summary in summaries.items():
                field = fields[name]
                assert isinstance(field.field_type, types.PrimitiveType)
                bounds = [to_bytes(field.field_type, it).hex() for it in summary.bounds() or ()]
                columns[field.field_id] = [summary.nulls, *bounds]
            return {
                "table": str(table.metadata.table_uuid),
                "spec": spec.spec_id,
                "partition": list(map(_partition_value, self._partitioning.parts, key)),
                "columns": columns,
            }

        schema = pa.schema(it for it in theirs if it.name in self._schema.names)
        return Layout(_store_of(table), schema, "data/", details)


class _Metadata(Table):
    """The batch is a property of the table, since a snapshot may expire."""

    def __init__(self, load: Callable[[], IcebergTable], owner: str) -> None:
        self._load, self._table = load, load()
        self._property = f"weir.batch.{owner}"
        self.staging = Staging(_store_of(self._table), owner)

    def refresh(self) -> None:
        self._table = self._load()

    def batch(self) -> int:
        return int(self._table.properties.get(self._property, 0))

    def append(self, batch: int, files: Sequence[StagedFile]) -> bool:
        table = self._table
        if files:  # pyiceberg files all that it appends under the default partitioning.
            spec = {"default_spec_id": files[0].details["spec"]}
            table.metadata = table.metadata.model_copy(update=spec)
        marks = {self._property: str(batch)}
        transaction = table.transaction().set_properties(marks)
        # Even with no files there is a snapshot. Only that makes the catalog require that the
        # branch has not moved, and so that the property is as it was read.
        with transaction.update_snapshot(marks).merge_append() as append:
            for file in files:
                append.append_data_file(self._data_file(file))
        # Given these, pyiceberg would answer a conflict by appending to the newer version, with no
        # look at the property. In the end it would delete manifests that may have been committed.
        transaction._snapshot_producers.clear()
        written = [*append._written_manifests, *append._written_manifest_lists]
        _sync(table, self.staging.store, written)
        try:
            transaction.commit_transaction()
        except exceptions.CommitFailedException:
            self.refresh()
            if self.batch() < batch:  # Otherwise it may be ours, sent twice by a proxy.
                append._clean_all_uncommitted()
            return False
        _sync(table, self.staging.store, [table.metadata_location])
        return True

    def _data_file(self, file: StagedFile) -> DataFile:
        metadata, details = self._table.metadata, file.details
        if [details["table"], details["spec"]] != [
            str(metadata.table_uuid),
            metadata.default_spec_id,
        ]:
            raise Mismatch("it has been replaced since the files to commit were written")
        columns = {int(id): it for id, it in details["columns"].items()}
        data_file = DataFile.from_args(
            content=DataFileContent.DATA,
            file_path=f"{metadata.location.rstrip('/')}/{file.path}",
            file_format=FileFormat.PARQUET,
            partition=Record(*details["partition"]),
            record_count=file.rows,
            file_size_in_bytes=file.bytes,
            value_counts=dict.fromkeys(columns, file.rows),
            null_value_counts={id: it[0] for id, it in columns.items()},
            lower_bounds={id: bytes.fromhex(it[1]) for id, it in columns.items() if it[1:]},
            upper_bounds={id: bytes.fromhex(it[2]) for id, it in columns.items() if it[1:]},
        )
        data_file.spec_id = details["spec"]
        return data_file
