"""Has Spark read the folder of Parquet files in the first argument, and save it in the second."""

import sys

from pyspark.sql import SparkSession  # type: ignore[import-not-found]

SPARK = {
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.log.level": "WARN",
}

if __name__ == "__main__":
    with SparkSession.builder.config(map=SPARK).getOrCreate() as session:
        rows = session.read.parquet(sys.argv[1])
        assert rows.where("parity IS DISTINCT FROM n % 2").isEmpty(), "a row is in another's folder"
        rows.coalesce(1).write.parquet(sys.argv[2])
