"""Grouping rows by partition, and naming a partition's folder."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from weir._arrow import index_of
from weir._tables.errors import Mismatch

# A value for each part. A time has no zone, and is the start of its year, month, day or hour.
Key = tuple[Any, ...]

_NULL = "__HIVE_DEFAULT_PARTITION__"
_SPECIAL = re.compile(r"""[\x00-\x1f"#%'*/:=?\[\\\]^{\x7f]""")
_LONGEST_NAME = 255
# It leaves room for the table's prefix and the file's name in the 1,024 bytes of an S3 key.
_LONGEST_PATH = 640
# The part of a time in ISO 8601 that names its folder.
_LENGTHS = {"year": 4, "month": 7, "day": 10, "hour": 13}


@dataclass(frozen=True)
class Part:
    column: str
    transform: str = "identity"

    def __str__(self) -> str:
        return self.column if self.transform == "identity" else f"{self.transform}({self.column})"

    @property
    def name(self) -> str:
        return self.column if self.transform == "identity" else f"{self.column}_{self.transform}"


def text_of(value: object) -> str:
    """As Hive and Delta write a partition's value."""
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value)


def _escaped(text: str) -> str:
    if text == _NULL:
        return "%5F" + text[1:]
    return _SPECIAL.sub(lambda it: f"%{ord(it[0]):02X}", text) or _NULL


def _is_time(kind: pa.DataType) -> bool:
    return bool(pa.types.is_timestamp(kind) or pa.types.is_date(kind))


def _read_part(text: str, schema: pa.Schema, has_transforms: bool) -> Part:
    call = None if text in schema.names else re.fullmatch(r"(\w+)\s*\(\s*(.*?)\s*\)", text)
    part = Part(call[2], call[1].lower()) if call else Part(text)
    if call and not has_transforms:
        raise ValueError(f"only Iceberg can partition by {text}; compute a column, and name that")
    if call and part.transform not in _LENGTHS:
        raise ValueError(
            f"cannot partition by {text}; give a column, or one in year(), month(), day() or hour()"
        )
    kind = schema[index_of(part.column, schema)].type
    if call and not (pa.types.is_timestamp if part.transform == "hour" else _is_time)(kind):
        raise ValueError(f"cannot partition by {text}, since column '{part.column}' is {kind}")
    if not (_is_time(kind) or pa.types.is_integer(kind) or kind in (pa.string(), pa.bool_())):
        raise ValueError(
            f"cannot partition by column '{part.column}', which is stored as {kind}; it must be"
            " text, a signed integer, a bool, a date or a timestamp"
        )
    return part


class Partitioning:
    def __init__(self, texts: Sequence[str], schema: pa.Schema, has_transforms: bool) -> None:
        self.parts = [_read_part(text, schema, has_transforms) for text in texts]
        self.columns = [part.column for part in self.parts]
        for part in self.parts:
            if self.columns.count(part.column) > 1:
                raise ValueError(f"partition_by has column '{part.column}' twice; keep one")
        kinds = [schema.field(name).type for name in self.columns]
        # Text may be too long for a folder, and a time may be outside the years 1 to 9999.
        self.may_refuse_rows = any(kind == pa.string() or _is_time(kind) for kind in kinds)

    @property
    def texts(self) -> list[str]:
        return [str(part) for part in self.parts]

    def require(self, theirs: Sequence[str]) -> None:
        """That a table is partitioned in the same way."""
        if list(theirs) != self.texts:
            raise Mismatch(
                f"the table is partitioned by {', '.join(theirs) or 'nothing'}, and the job by"
                f" {', '.join(self.texts) or 'nothing'}; make partition_by agree with the table"
            )

    def folder(self, key: Key) -> str:
        """With a slash at its end, unless it is the root."""
        path = ""
        for part, value in zip(self.parts, key, strict=True):
            text = text_of(value)
            if part.transform != "identity":
                text = text[: _LENGTHS[part.transform]].replace(" ", "-")
            name = f"{_escaped(part.name)}={_escaped(text)}"
            path += name + "/"
            if len(name.encode()) > _LONGEST_NAME or len(path.encode()) > _LONGEST_PATH:
                raise ValueError(
                    f"column '{part.column}' is too long for a folder: a name may have"
                    f" {_LONGEST_NAME} bytes, and a row's folders {_LONGEST_PATH} together"
                )
        return path

    def check(self, rows: pa.RecordBatch) -> None:
        """Raises ValueError if one of the rows can have no folder."""
        most = 0
        for part in self.parts:
            values, longest = rows[part.column], len(_NULL)
            if values.type == pa.string():
                longest = max(longest, pc.max(pc.binary_length(values)).as_py() or 0)
            elif _is_time(values.type):
                try:
                    _naive(pa.array(pc.min_max(values).values(), values.type)).to_pylist()
                except (OverflowError, ValueError):
                    raise ValueError(
                        f"column '{part.column}' makes a partition, so it must be in the years 1"
                        " to 9999, and in whole microseconds"
                    ) from None
            most += 3 * (len(part.name.encode()) + longest) + 2
        if most > _LONGEST_NAME and len(rows):
            for key, _ in self.split(rows.select(self.columns)):
                self.folder(key)

    def split(self, rows: pa.RecordBatch) -> Iterator[tuple[Key, pa.RecordBatch]]:
        """Rows of one partition keep their order."""
        if not self.parts:
            yield (), rows
            return
        values = [_values(part, rows[part.column]) for part in self.parts]
        groups = _numbered(values[0])
        for more in values[1:]:
            groups = _numbered(pc.add(pc.multiply(groups, len(rows)), _numbered(more)))
        # Groups are numbered, and counted, in the order of their first rows.
        counts = pc.value_counts(groups).field("counts")
        order = pc.sort_indices(groups)
        starts = pc.subtract(pc.cumulative_sum(counts), counts)
        firsts = order.take(starts)
        keys = zip(*(it.take(firsts).to_pylist() for it in values), strict=True)
        if len(counts) > 1:
            rows = rows.take(order)
        for key, start, count in zip(keys, starts.to_pylist(), counts.to_pylist(), strict=True):
            yield key, rows.slice(start, count)


def _naive(times: pa.Array) -> pa.Array:
    return times.cast(pa.timestamp("us")) if pa.types.is_timestamp(times.type) else times


def _values(part: Part, column: pa.Array) -> pa.Array:
    if part.transform == "identity":
        return _naive(column)
    return pc.floor_temporal(column.cast(pa.timestamp("us")), unit=part.transform)


def _numbered(values: pa.Array) -> pa.Array:
    return pc.dictionary_encode(values, null_encoding="encode").indices.cast(pa.int64())
