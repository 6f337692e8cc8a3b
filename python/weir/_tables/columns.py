"""The types that a table stores a stream's columns as, and comparing those with a table's own."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple

import pyarrow as pa

from weir._tables.errors import Mismatch

# Gives the type under which a format stores one that has no parts.
Widen = Callable[[pa.DataType], pa.DataType]

_SIGNED = {
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}


class Column(NamedTuple):
    type: str
    nullable: bool


def signed_and_in_microseconds(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return _SIGNED.get(kind, kind)


def stored_schema(schema: pa.Schema, widen: Widen) -> pa.Schema:
    """What is nested may always be null there, since the engine does not promise otherwise."""

    def stored(kind: pa.DataType, column: str) -> pa.DataType:
        if pa.types.is_map(kind):
            return pa.map_(stored(kind.key_type, column), stored(kind.item_type, column))
        if pa.types.is_list(kind):
            return pa.list_(stored(kind.value_type, column))
        if pa.types.is_struct(kind) and kind.num_fields:
            return pa.struct((it.name, stored(it.type, column)) for it in kind)
        if pa.types.is_struct(kind) or (
            pa.types.is_decimal(kind) and not 0 <= kind.scale <= kind.precision
        ):
            raise ValueError(f"column '{column}' has {kind}, which Parquet cannot hold; convert it")
        return widen(kind)

    names = [name.lower() for name in schema.names]
    for name in schema.names:
        if names.count(name.lower()) > 1:
            raise ValueError(f"two columns are named '{name}', and tables ignore case; rename one")
    return pa.schema(it.with_type(stored(it.type, it.name)) for it in schema)


def type_name(kind: pa.DataType) -> str:
    """The same for all of Arrow's layouts of a type. It is stored, so it must not change."""

    def part(field: pa.Field) -> str:
        return type_name(field.type) + " not null" * (not field.nullable)

    if pa.types.is_map(kind):
        return f"map<{type_name(kind.key_type)}, {part(kind.item_field)}>"
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return f"list<{part(kind.value_field)}>"
    if pa.types.is_struct(kind):
        return f"struct<{', '.join(f'{it.name}: {part(it)}' for it in kind)}>"
    if pa.types.is_dictionary(kind):
        return type_name(kind.value_type)
    if pa.types.is_timestamp(kind):
        return f"timestamp[{kind.unit}{', UTC' if kind.tz else ''}]"
    return str(kind).removeprefix("large_").removesuffix("_view")


def columns_in(schema: pa.Schema) -> dict[str, Column]:
    return {it.name: Column(type_name(it.type), it.nullable) for it in schema}


def check_columns(ours: pa.Schema, theirs: Mapping[str, Column]) -> None:
    """That the table can take our rows. Another writer may have added nullable columns to it."""
    for name, column in columns_in(ours).items():
        if name not in theirs:
            raise Mismatch(f"column '{name}' is no longer in the table")
        if column.type != theirs[name].type:
            raise Mismatch(
                f"column '{name}' is {theirs[name].type} in the table, and the job would write"
                f" {column.type}; convert it, or write to another table"
            )
        if column.nullable and not theirs[name].nullable:
            raise Mismatch(
                f"column '{name}' is required in the table, and may be null in the job; declare it"
                " NOT NULL, or with nullable=False"
            )
    for name, column in theirs.items():
        if name not in ours.names and not column.nullable:
            raise Mismatch(f"column '{name}' is required in the table, and the job lacks it")


def new_columns(ours: pa.Schema, theirs: Mapping[str, Column], is_start: bool) -> list[pa.Field]:
    """Those to add to the table. At a job's start, any other difference is a Mismatch."""
    for name in theirs:
        if name not in ours.names and is_start:
            raise Mismatch(
                f"column '{name}' is in the table, and the job lacks it; write it, if only as null"
            )
    check_columns(pa.schema(it for it in ours if it.name in theirs), theirs)
    new = [it for it in ours if it.name not in theirs]
    for field in new:
        if not field.nullable:
            raise Mismatch(
                f"column '{field.name}' is new, so the table's rows have no value for it; make it"
                " nullable"
            )
    return new
