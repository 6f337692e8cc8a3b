"""The outputs that are tables of Parquet files: a folder of them, Delta and Iceberg."""

from __future__ import annotations

import re

from weir._sql.definitions import Table
from weir._sql.errors import SqlError
from weir.sinks import Sink
from weir.tables import DeltaSink, IcebergSink, ParquetSink


def _partitions(table: Table) -> list[str]:
    """With each column as the table spells it."""
    where = table.settings.where("partition_by")
    parts = []
    # A comma in parentheses, as in bucket(8, id), ends no part.
    for text in re.findall(r"(?:[^,(]|\([^)]*\)?)+", table.settings.get("partition_by")):
        if call := re.fullmatch(r"\s*(\w+)\s*\(([^,]*)\)\s*", text):
            parts.append(f"{call[1].lower()}({table.column(call[2].strip(), where).name})")
        elif text := text.strip():
            parts.append(text if "," in text else table.column(text, where).name)
    return parts


def table_sink(table: Table) -> tuple[Sink, str] | None:
    """The sink and its title, or None for any other kind of output."""
    settings, connector = table.settings, table.settings.connector
    is_parquet = connector == "files" and settings.get("format").strip().lower() == "parquet"
    if not is_parquet and connector not in ("delta", "iceberg"):
        return None
    if table.key:
        raise SqlError(table.key[0], f"Weir only appends to {connector}, so drop the PRIMARY KEY")
    partitions = _partitions(table)
    if connector == "iceberg":
        name = settings.get("table", None)
        sink = IcebergSink(name, catalog=settings.group("catalog."), partition_by=partitions)
        return sink, f"Iceberg table {name}"
    path = settings.get("path", None)
    if is_parquet:
        return ParquetSink(path, partition_by=partitions), f"Parquet files in {path}"
    return DeltaSink(path, partition_by=partitions), f"Delta table {path}"
