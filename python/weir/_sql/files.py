"""A fixed file, which each process loads into its DuckDB for joins."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from weir._sql.columns import Column
from weir._sql.database import Database, blaming
from weir._sql.definitions import Table
from weir._sql.errors import SqlError
from weir._sql.relation import Field
from weir._sql.script import literal, quoted
from weir._sql.types import BIGINT, Type, is_integer

# Each value is read as it stands, and cast to its declared type, so that 007 stays 007.
_READERS = {
    "csv": "read_csv({}, header = true, all_varchar = true)",
    "json": "read_json({}, columns = {columns})",
    "parquet": "read_parquet({})",
}


def _cell(name: str, kind: Type) -> str:
    """A CSV value without the spaces round it. DuckDB would round 3.400 to the integer 3."""
    text = f"trim({quoted(name)})"
    if not is_integer(kind):
        return text
    why = literal(f" is not a whole number, as {name} must be; remove any thousands separator")
    return f"if(regexp_matches({text}, '\\.(\\d\\d|[1-9])'), error({text} || {why}), {text})"


@dataclass(frozen=True)
class FileRows:
    """One use of a file."""

    title: str
    query: str
    place: Column
    fields: Sequence[Field]


class FixedFile:
    def __init__(self, database: Database, table: Table) -> None:
        self._database, self._table = database, table

    @cached_property
    def _loaded(self) -> tuple[str, list[tuple[str, Type]]]:
        """Its title and its columns."""
        table = self._table
        columns = [
            (it.name, it.type)
            for it in table.columns
            if it.type and not it.value and not it.metadata
        ]
        if table.watermark or len(columns) != len(table.columns) or not columns:
            raise SqlError(
                table.where, "a fixed file needs its columns, each as name TYPE, and no WATERMARK"
            )
        path = table.settings.get("path", None)
        suffix = path.lower().removesuffix(".gz").rpartition(".")[2]
        form = table.settings.choice("format", _READERS, suffix if suffix in _READERS else "json")
        types = ", ".join(f"{literal(name)}: {literal(str(kind))}" for name, kind in columns)
        rows = _READERS[form].format(literal(path), columns=f"{{{types}}}")
        casts = ", ".join(
            f"CAST({_cell(name, kind) if form == 'csv' else quoted(name)} AS {kind}) AS c{i}"
            for i, (name, kind) in enumerate(columns)
        )
        with blaming(table.settings.where("path"), f"cannot load {table.name}: "):
            self._database.query(f"CREATE TABLE {self._name} AS SELECT {casts} FROM {rows}")
            summary = (
                f"SELECT count(*), coalesce(bit_xor(hash(rowid, t)), 0) FROM {self._name} AS t"
            )
            count, checksum = self._database.query(summary).fetchall()[0]
        # The driver refuses an executor whose SQL differs, and so one with another file.
        return f"{table.name} /* {count:,} rows, checksum {checksum:016x} */", columns

    @property
    def _name(self) -> str:
        return quoted(f"file {self._table.name}")

    def rows(self, alias: str, names: Sequence[str]) -> FileRows:
        title, declared = self._loaded
        columns, place = [Column(*it) for it in declared], Column("place", BIGINT)
        items = [f"c{i} AS {quoted(column.id)}" for i, column in enumerate(columns)]
        query = f"SELECT {', '.join(items)}, rowid AS {quoted(place.id)} FROM {self._name}"
        names = [*names, *(column.label for column in columns[len(names) :])]
        return FileRows(
            title, query, place, [Field(alias, *it) for it in zip(names, columns, strict=False)]
        )
