"""The three kinds of table, as a job's settings and as other programs read and change them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable
from pyarrow import fs
from pyiceberg.catalog import load_catalog
from pyiceberg.table import Table

KINDS = ("parquet", "delta", "iceberg")


def duckdb_connection() -> duckdb.DuckDBPyConnection:
    off: dict[str, Any] = {
        "autoinstall_known_extensions": False,
        "autoload_known_extensions": False,
    }
    return duckdb.connect(config=off | {"threads": 1})


@dataclass(frozen=True)
class Lake:
    """One table of each kind under `root`, which is a folder or s3://BUCKET/PREFIX.

    A bucket is reached through this process's AWS variables. Iceberg's catalog is in `folder`.
    """

    root: str
    folder: Path

    @property
    def _is_in_s3(self) -> bool:
        return self.root.startswith("s3://")

    @property
    def catalog(self) -> dict[str, str]:
        warehouse = self.root if self._is_in_s3 else f"file://{self.root}"
        return {"uri": f"sqlite:///{self.folder}/catalog.db", "warehouse": warehouse}

    def path(self, kind: str) -> str:
        return f"{self.root}/{'lake/rows' if kind == 'iceberg' else kind}"

    def sql(self, kind: str) -> str:
        """What follows WITH, without its parentheses."""
        if kind == "iceberg":
            catalog = ", ".join(f"catalog.{name} = '{it}'" for name, it in self.catalog.items())
            return f"connector = 'iceberg', table = 'lake.rows', {catalog}"
        connector = "'delta'" if kind == "delta" else "'files', format = 'parquet'"
        return f"connector = {connector}, path = '{self.path(kind)}'"

    def delta(self) -> DeltaTable:
        options = {"aws_allow_http": "true"} if self._is_in_s3 else None
        return DeltaTable(self.path("delta"), storage_options=options)

    def iceberg(self) -> Table:
        settings = self.catalog
        if self._is_in_s3:
            settings["s3.endpoint"] = os.environ["AWS_ENDPOINT_URL"]
            settings["s3.region"] = os.environ["AWS_REGION"]
        return load_catalog("default", **settings).load_table("lake.rows")

    def _filesystem(self) -> fs.FileSystem:
        if not self._is_in_s3:
            return fs.LocalFileSystem()
        endpoint, region = os.environ["AWS_ENDPOINT_URL"], os.environ["AWS_REGION"]
        return fs.S3FileSystem(endpoint_override=endpoint, region=region)

    def files(self, kind: str) -> list[str]:
        """All that are under the table's root, from there."""
        root = self.path(kind).removeprefix("s3://")
        found = self._filesystem().get_file_info(fs.FileSelector(root, True, recursive=True))
        return sorted(it.path.removeprefix(root + "/") for it in found if it.is_file)

    def staged(self, kind: str) -> list[str]:
        """The hidden files that should not outlast a commit."""
        hidden = [it for it in self.files(kind) if it.startswith("_weir/")]
        return [it for it in hidden if "/committed-" not in it and "/schema-" not in it]

    def read(self, kind: str, partitions: Sequence[pa.Field] = ()) -> pa.Table:
        """With the format's own library. Only a Parquet folder needs to be told its partitions."""
        if kind == "delta":
            return self.delta().to_pyarrow_dataset().to_table()
        if kind == "iceberg":
            return self.iceberg().scan().to_arrow()
        hive = ds.partitioning(pa.schema(partitions) if partitions else None, flavor="hive")
        root = self.path(kind).removeprefix("s3://")
        return ds.dataset(root, filesystem=self._filesystem(), partitioning=hive).to_table()

    def read_with_duckdb(self, kind: str) -> pa.Table:
        """From a folder. DuckDB's readers of Delta's and Iceberg's logs are not built in."""
        files = [f"{self.path(kind)}/**/*.parquet"]
        if kind == "delta":
            files = self.delta().file_uris()
        elif kind == "iceberg":
            files = [it.file.file_path for it in self.iceberg().scan().plan_files()]
        query = "FROM read_parquet(?, hive_partitioning = ?, union_by_name = true)"
        return duckdb_connection().sql(query, params=[files, kind != "iceberg"]).to_arrow_table()
