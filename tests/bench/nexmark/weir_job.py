"""A query as a whole job for Weir."""

from pathlib import Path

from bench.nexmark.answers import columns_of
from bench.nexmark.events import COLUMNS
from bench.nexmark.queries import Query

WATERMARK = "WATERMARK FOR date_time AS date_time - INTERVAL '4' SECOND"


def sink_columns(query: Query) -> str:
    return ", ".join(f"{name} {kind}" for name, kind in columns_of(query).items())


def script(query: Query, topics: dict[str, str], output: str, side: Path, functions: str) -> str:
    """`output` is a topic or a folder, and `functions` the name by which to import functions.py."""
    statements = [
        f"CREATE TABLE {table} ({COLUMNS[table]}, {WATERMARK})\n"
        f"WITH (connector = 'kafka', topic = '{topic}', format = 'json')"
        for table, topic in topics.items()
    ]
    if "JOIN side" in query.sql:
        statements.append(
            "CREATE TABLE side (key BIGINT, value TEXT)\n"
            f"WITH (connector = 'files', path = '{side}', format = 'csv')"
        )
    if "count_char" in query.sql:
        statements.append(
            f"CREATE FUNCTION count_char(TEXT, TEXT) RETURNS BIGINT AS '{functions}.count_char'"
        )
    key = f", PRIMARY KEY ({query.key})" if query.key else ""
    sink = f"connector = 'kafka', topic = '{output}'"
    if query.folders:
        sink = f"connector = 'files', path = '{output}', partition_by = '{query.folders}'"
    statements += [
        f"CREATE TABLE results ({sink_columns(query)}{key})\nWITH ({sink}, format = 'json')",
        f"INSERT INTO results {query.sql}",
    ]
    return "".join(f"{statement};\n\n" for statement in statements)
