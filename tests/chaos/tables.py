"""Reads the tables of bucket.sql as other programs do."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench.peers import peers_python
from harness.minio import Minio
from harness.outputs import Tally, tally
from harness.processes import Jobs
from harness.tables import KINDS, Lake, duckdb_connection

LIBRARIES = {"parquet": "pyarrow", "delta": "deltalake", "iceberg": "pyiceberg"}


def _tally_rows(rows: pa.Table, ends: dict[int, int]) -> Tally:
    """A table's rows have no order."""
    return tally(sorted(zip(rows["part"].to_pylist(), rows["n"].to_pylist(), strict=True)), ends)


def _data_files(lake: Lake, kind: str) -> list[str]:
    """Whether or not the table's log names them."""
    return [it for it in lake.files(kind) if it.endswith(".parquet") and not it.startswith("_")]


def _download(lake: Lake, minio: Minio, kind: str, folder: Path) -> None:
    for name in lake.files(kind) if kind == "parquet" else _data_files(lake, kind):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        key = f"{lake.path(kind).removeprefix('s3:/')}/{name}"
        (folder / name).write_bytes(minio.call("GET", key))


def _read_with_spark(jobs: Jobs, folder: Path) -> pa.Table:
    python, found = str(peers_python()), jobs.folder / "read-by-spark"
    jobs.environment |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": python}
    reader = Path(__file__).with_name("spark_reader.py")
    jobs.spawn([python, str(reader), str(folder), str(found)]).wait(timeout=600)
    return pq.read_table(found)


def tally_tables(
    lake: Lake, minio: Minio, jobs: Jobs, ends: dict[int, int], spark: bool
) -> dict[str, Tally]:
    """DuckDB and Spark read copies in a folder, since neither has a client of S3 built in."""
    results, copies = {}, jobs.folder / "copies"
    for kind in KINDS:
        results[f"{kind}, by {LIBRARIES[kind]}"] = _tally_rows(lake.read(kind), ends)
        _download(lake, minio, kind, copies / kind)
        query = "SELECT part, n FROM read_parquet(?)"
        rows = duckdb_connection().sql(query, params=[f"{copies}/{kind}/**/*.parquet"])
        results[f"{kind}, by DuckDB"] = _tally_rows(rows.to_arrow_table(), ends)
    if spark:
        results["parquet, by Spark"] = _tally_rows(_read_with_spark(jobs, copies / "parquet"), ends)
    return results


def leftovers(lake: Lake) -> list[str]:
    """The files that are still staged, and the data files that no commit names."""
    left = [f"{lake.path(kind)}/{name}" for kind in KINDS for name in lake.staged(kind)]
    committed = set(lake.delta().file_uris())
    committed |= {task.file.file_path for task in lake.iceberg().scan().plan_files()}
    for kind in ("delta", "iceberg"):
        left += sorted(
            {f"{lake.path(kind)}/{name}" for name in _data_files(lake, kind)} - committed
        )
    return left
