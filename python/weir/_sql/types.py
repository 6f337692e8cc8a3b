"""DuckDB's types, and the Arrow types that carry them between DuckDB and Weir's operators."""

from __future__ import annotations

from typing import TypeAlias

import pyarrow as pa
from duckdb.sqltypes import BIGINT, BOOLEAN, TIMESTAMP, TIMESTAMP_TZ, VARCHAR, DuckDBPyType

__all__ = ["BIGINT", "BOOLEAN", "TIMESTAMP", "TIMESTAMP_TZ", "VARCHAR"]

Type: TypeAlias = DuckDBPyType

_INTEGERS = {
    "tinyint": pa.int8(),
    "smallint": pa.int16(),
    "integer": pa.int32(),
    "bigint": pa.int64(),
    "hugeint": pa.decimal128(38, 0),
    "utinyint": pa.uint8(),
    "usmallint": pa.uint16(),
    "uinteger": pa.uint32(),
    "ubigint": pa.uint64(),
    "uhugeint": pa.decimal128(38, 0),
}
_TIMESTAMPS = {
    "timestamp_s": pa.timestamp("s"),
    "timestamp_ms": pa.timestamp("ms"),
    "timestamp": pa.timestamp("us"),
    "timestamp with time zone": pa.timestamp("us", "UTC"),
}
_PLAIN = {
    **_INTEGERS,
    **_TIMESTAMPS,
    "timestamp_ns": pa.timestamp("ns"),
    "boolean": pa.bool_(),
    "float": pa.float32(),
    "double": pa.float64(),
    "date": pa.date32(),
    "varchar": pa.string(),
    "blob": pa.binary(),
}
_NESTED = ("list", "array", "map", "struct")


def _parts(kind: Type) -> list[tuple[str, Type]]:
    children = kind.children if kind.id in _NESTED else []
    return [(name, part) for name, part in children if isinstance(part, DuckDBPyType)]


def typed(kind: Type) -> Type:
    """A plain NULL, also in a list or a struct, needs a type to be stored under."""
    return DuckDBPyType(str(kind).replace('"NULL"', "INTEGER")) if '"NULL"' in str(kind) else kind


def arrow_of(kind: Type) -> pa.DataType:
    """A type that Weir has no column for, such as UUID or INTERVAL, travels as its text."""
    parts = [(name or f"v{i + 1}", arrow_of(part)) for i, (name, part) in enumerate(_parts(kind))]
    if kind.id == "decimal":
        return pa.decimal128(*(size for _, size in kind.children))
    if kind.id == "map":
        return pa.map_(parts[0][1], parts[1][1])
    if kind.id == "struct":
        return pa.struct(parts)
    return pa.list_(parts[0][1]) if parts else _PLAIN.get(kind.id, pa.string())


def carrier_of(kind: Type) -> str:
    """The type that DuckDB gives out as arrow_of(kind)."""
    parts = [(name or f"v{i + 1}", carrier_of(part)) for i, (name, part) in enumerate(_parts(kind))]
    if kind.id == "map":
        return f"MAP({parts[0][1]}, {parts[1][1]})"
    if kind.id == "struct":
        fields = ('"' + name.replace('"', '""') + '" ' + part for name, part in parts)
        return f"STRUCT({', '.join(fields)})"
    if parts:
        return parts[0][1] + "[]"
    if kind.id.endswith("hugeint"):
        return "DECIMAL(38,0)"
    return str(kind) if kind.id in {*_PLAIN, "decimal"} - {"varchar"} else "VARCHAR"


def is_number(kind: Type) -> bool:
    return kind.id in (*_INTEGERS, "decimal", "float", "double")


def is_timestamp(kind: Type) -> bool:
    """Of the kind that can be a time column."""
    return kind.id in _TIMESTAMPS


def can_be_sorted(kind: Type, *also: str) -> bool:
    """Whether what carries it sorts as it does itself."""
    if kind.id in _NESTED:
        return all(can_be_sorted(part, *also) for _, part in _parts(kind))
    return kind.id in (*_PLAIN, "decimal", "uuid", "time", *also)


def can_be_key(kind: Type) -> bool:
    """Whether two values are equal just when their carriers are."""
    return can_be_sorted(kind, "enum", "bit")


def stay_apart(kind: Type, to: Type) -> bool:
    """Whether two values that differ still do after a cast, unless it fails."""
    if kind == to or to.id == "varchar":
        return True
    if to.id in ("timestamp", "timestamp with time zone"):
        return kind.id in (*_TIMESTAMPS, "date")
    if kind.id in (*_INTEGERS, "boolean"):
        return to.id in (*_INTEGERS, "decimal")
    return kind.id == to.id == "decimal" and kind.children[1][1] <= to.children[1][1]  # type: ignore[operator]


def _family(kind: Type) -> str:
    if is_number(kind) or kind.id == "boolean":
        return "number"
    if kind.id == "date" or kind.id.startswith("timestamp"):
        return "time"
    return {"array": "list", "enum": "varchar"}.get(kind.id, kind.id)


def can_be_cast(kind: Type, to: Type) -> bool:
    """DuckDB binds any cast, and finds out that it has none only when a value comes."""
    families = {_family(kind), _family(to)}
    if families & {"varchar", "variant", "union"}:
        return True
    if families == {"list"}:
        return can_be_cast(_parts(kind)[0][1], _parts(to)[0][1])
    return len(families) == 1 or families in ({"struct", "map"}, {"blob", "uuid"})
