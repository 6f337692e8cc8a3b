"""DuckDB's answer to a query over the whole input, and the check of an engine's against it."""

import re
from collections.abc import Sequence
from pathlib import Path

import duckdb
import pyarrow as pa

from bench.nexmark.events import COLUMNS, Events
from bench.nexmark.queries import Query

_INTERVAL = r"INTERVAL '(\d+)' SECOND"
_REWRITES = {
    r"now\(\)": "TIMESTAMP '2026-01-01'",  # Any time will do, since only totals are compared.
    rf"TUMBLE\((\w+), ([^,]+), {_INTERVAL}\)": (
        r"HOP(\1, \2, INTERVAL '\3' SECOND, INTERVAL '\3' SECOND)"
    ),
    rf"HOP\((\w+), ([^,]+), {_INTERVAL}, {_INTERVAL}\)": r"""(
        SELECT \1.*, time_bucket(to_seconds(\3), \2) - to_seconds(back) AS window_start,
            window_start + to_seconds(\4) AS window_end
        FROM \1, range(0, \4, \3) AS slides(back))""",
    r"count_char\((\w+), ('.')\)": r"(length(\1) - length(replace(\1, \2, '')))",
}


def rewrite(sql: str, rewrites: dict[str, str]) -> str:
    for pattern, replacement in rewrites.items():
        sql = re.sub(pattern, replacement, sql)
    return sql


def _batch_sql(query: Query) -> str:
    return query.batch or rewrite(query.sql, _REWRITES)


def columns_of(query: Query) -> dict[str, str]:
    """The names and types of its result."""
    with duckdb.connect() as db:
        for table, columns in (COLUMNS | {"side": "key BIGINT, value TEXT"}).items():
            db.execute(f"CREATE TABLE {table} ({columns})")
        result = db.sql(_batch_sql(query))
        types = [str(each).replace("HUGEINT", "BIGINT") for each in result.types]
        return dict(zip(result.columns, types, strict=True))


class Answer:
    """The right answer to one query. It replaces any earlier one for the same events."""

    def __init__(self, query: Query, events: Events) -> None:
        self._query = query
        self._db = events.db
        self._columns = columns_of(query)
        for table in query.tables:
            events.make(table)
        self._db.execute(f"CREATE OR REPLACE TABLE answer AS {_batch_sql(query)}")

    def check_rows(self, rows: pa.Table, engine: str) -> None:
        """Takes an output's rows in the order in which they were written."""
        assert rows.column_names == list(self._columns)
        self._db.register("written", rows.append_column("place", [range(len(rows))]))
        last = f"QUALIFY place = max(place) OVER (PARTITION BY {self._query.key})"
        self._check(f"(FROM written {last if self._query.key else ''})", engine)

    def check_files(self, files: Sequence[Path], engine: str) -> None:
        """Takes lines of JSON, in which no row is replaced by a later one."""
        assert files, f"{engine} wrote no files"
        folders = self._query.folders.split(",")
        fields = {name: kind for name, kind in self._columns.items() if name not in folders}
        self._check(
            f"read_json({[str(file) for file in files]}, format = 'newline_delimited',"
            f" columns = {fields}, hive_partitioning = {bool(self._query.folders)},"
            " hive_types_autocast = false)",
            engine,
        )

    def _check(self, source: str, engine: str) -> None:
        """Where the answer has several rows for a key, the output must have one of them."""
        casts = ", ".join(f"{name}::{kind} AS {name}" for name, kind in self._columns.items())
        given = self._query.compared.format(f"(SELECT {casts} FROM {source})")
        right = self._query.compared.format("answer")
        self._db.execute(f"CREATE OR REPLACE TABLE given AS {given}")
        wrong = self._db.sql(f"FROM given EXCEPT ALL ({right}) LIMIT 3").fetchall()
        assert not wrong, f"{engine} wrote rows that the batch answer lacks, such as {wrong}"
        key = self._query.key
        wanted = self._count(f"(SELECT DISTINCT {key} FROM answer)" if key else f"({right})")
        assert wanted, "there are too few events for the query to have any result"
        counts = {self._count("given")}
        if key:
            counts.add(self._count(f"(SELECT DISTINCT {key} FROM given)"))
        assert counts == {wanted}, (
            f"{engine} wrote {counts} rows, and the batch answer has {wanted}"
        )

    def _count(self, source: str) -> int:
        return int(self._db.sql(f"SELECT count(*) FROM {source}").fetchall()[0][0])
