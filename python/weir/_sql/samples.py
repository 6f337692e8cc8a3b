"""The columns that a sample of JSON records suggests.

DuckDB's own guesses are for its reader. These are types that Weir's takes each of the values for.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from weir._sql.script import quoted

_MOST_FIELDS = 100  # An object with more is taken for a map.
_MOST_DEPTH = 16
_DAY = r"-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])"
_TIME = r"[T ]\d\d:\d\d:\d\d(\.\d{1,%d})?(Z|[+-]\d\d:?\d\d)?"
_TEXTS = {
    "DATE": re.compile(r"\d{4}" + _DAY),
    "TIMESTAMP": re.compile(r"\d{4}" + _DAY + _TIME % 6),
    "TIMESTAMP_NS": re.compile(r"(19|20|21)\d\d" + _DAY + _TIME % 9),
}


def object_in(value: bytes) -> dict[str, Any] | None:
    """Without what Confluent's serializer or Kafka Connect puts round it."""
    try:
        found = json.loads(value[5:] if value.startswith(b"\0") else value)
    except (ValueError, RecursionError):
        return None
    if isinstance(found, dict) and found.keys() == {"schema", "payload"}:
        found = found["payload"]
    return found if isinstance(found, dict) else None


def columns_of(objects: Iterable[dict[str, Any]], depth: int = 0) -> tuple[list[str], list[str]]:
    """Each as its name and its type, and then the fields that SQL can have no name for."""
    fields = defaultdict(list)
    for it in objects:
        for name, value in it.items():
            fields[name].append(value)
    columns: dict[str, str] = {}
    left_out = []
    for name, values in fields.items():
        if name and name.isprintable() and name.lower() not in columns:
            columns[name.lower()] = f"{quoted(name)} {_type_of(values, depth + 1)}"
        else:
            left_out.append(name)
    return list(columns.values()), left_out


def _type_of(values: Sequence[Any], depth: int) -> str:
    """TEXT takes any value, as its JSON."""
    values = [it for it in values if it is not None]
    kinds = set(map(type, values))
    if kinds == {bool}:
        return "BOOLEAN"
    if kinds == {int}:
        largest = max(map(abs, values))
        return "BIGINT" if largest < 2**63 else "HUGEINT" if largest < 10**38 else "TEXT"
    if kinds in ({float}, {int, float}):
        return "DOUBLE"
    if kinds == {str}:
        return next((it for it, form in _TEXTS.items() if all(map(form.fullmatch, values))), "TEXT")
    if kinds == {list} and depth < _MOST_DEPTH:
        return _type_of([item for it in values for item in it], depth + 1) + "[]"
    if kinds == {dict} and depth < _MOST_DEPTH:
        fields, left_out = columns_of(values, depth)
        if fields and not left_out and len(fields) <= _MOST_FIELDS:
            return f"STRUCT({', '.join(fields)})"
        return f"MAP(TEXT, {_type_of([v for it in values for v in it.values()], _MOST_DEPTH)})"
    return "TEXT"
