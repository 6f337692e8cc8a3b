"""The bounds of a file's columns, by which readers of Delta and Iceberg skip it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

_COLUMNS = 32
_CHARACTERS = 32
_LAST_CHARACTER = "\U0010ffff"


@dataclass
class Summary:
    """Dates and timestamps are counts of days and of microseconds. A bound may be unknown."""

    type: pa.DataType
    nulls: int = 0
    has_nan: bool = False
    least: Any = None
    most: Any = None

    def add(self, values: pa.ChunkedArray) -> None:
        self.nulls += values.null_count
        if pa.types.is_temporal(self.type):
            values = values.cast(pa.int32() if pa.types.is_date(self.type) else pa.int64())
        elif pa.types.is_floating(self.type) and pc.any(pc.is_nan(values)).as_py():
            self.has_nan = True
        ends = [self.least, self.most, *pc.min_max(values).as_py().values()]
        if known := [it for it in ends if it is not None]:
            self.least, self.most = min(known), max(known)

    def bounds(self) -> tuple[Any, Any] | None:
        """Readers differ on where NaN sorts, so a column that has one gets none."""
        least, most = self.least, self.most
        if least is None or self.has_nan:
            return None
        if isinstance(least, float):  # They also differ on whether the two zeros are equal.
            return least or -0.0, most or 0.0
        if not isinstance(least, str):
            return least, most
        if most[_CHARACTERS:].startswith(_LAST_CHARACTER):
            return None
        return least[:_CHARACTERS], most[:_CHARACTERS] + _LAST_CHARACTER * (len(most) > _CHARACTERS)


def summaries_for(schema: pa.Schema) -> dict[str, Summary]:
    return {
        it.name: Summary(it.type)
        for it in list(schema)[:_COLUMNS]
        if not pa.types.is_nested(it.type) and it.type != pa.binary()
    }
