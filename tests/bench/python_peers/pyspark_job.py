"""The jobs of actions.py and to_parquet.py on PySpark's Structured Streaming.

Its Kafka sink is at-least-once, and its file sink exactly-once. The jobs are all in the DataFrame
API, so no record leaves the JVM.
"""

import os
import tempfile
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession, functions  # type: ignore[import-not-found]
from pyspark.sql.streaming import DataStreamWriter  # type: ignore[import-not-found]

from bench.python_peers.rounds import SETTINGS, run_rounds

# These three follow Sparks.java and Peer.java.
SPARK = {
    "spark.master": "local[*]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": SETTINGS["heap"],
    "spark.driver.extraClassPath": SETTINGS["class_path"],
    "spark.driver.extraJavaOptions": SETTINGS["java_options"],
    "spark.ui.enabled": "false",
    "spark.log.level": "WARN",
    "spark.local.dir": SETTINGS["folder"],
    "spark.locality.wait": "0",
    "spark.hadoop.fs.file.impl": "Sparks$QuickFiles",
    "spark.sql.warehouse.dir": SETTINGS["folder"],
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.streaming.noDataMicroBatches.enabled": "false",
    "spark.sql.streaming.checkpointFileManagerClass": (
        "org.apache.spark.sql.execution.streaming.checkpointing."
        "FileSystemBasedCheckpointFileManager"
    ),
}
CONSUMER = {
    "kafka.isolation.level": "read_committed",
    "kafka.max.poll.records": 10_000,
    "kafka.max.partition.fetch.bytes": 2 << 20,
    "kafka.receive.buffer.bytes": -1,
    "kafka.fetch.max.wait.ms": 0,
}
PRODUCER = {
    "kafka.linger.ms": 20,
    "kafka.batch.size": 1 << 19,
    "kafka.send.buffer.bytes": -1,
    "kafka.retry.backoff.ms": 5,
}
CLIENT = {"kafka.bootstrap.servers": SETTINGS["brokers"], "kafka.enable.metrics.push": "false"}
EVENT = "user_id STRING, ad_id STRING, event_type STRING, event_time STRING"
WHOLE_EVENT = f"{EVENT}, page_id STRING, ad_type STRING, ip_address STRING"
# Weir's level. Spark's own is 3, which costs more.
ZSTD = {"compression": "zstd", "parquet.compression.codec.zstd.level": 1}


def cpu_seconds(jvm: Path) -> float:
    """Of this process, and of the JVM and its children, less that of the compilers' threads."""
    ticks = (jvm / "stat").read_text().rpartition(")")[2].split()[11:15]
    seconds = time.process_time() + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    for thread in (jvm / "task").iterdir():
        with suppress(OSError):  # The thread has ended, which a compiler's does not.
            if "CompilerThre" in (thread / "comm").read_text():
                seconds -= int((thread / "schedstat").read_text().split()[0]) / 1e9
    return seconds


def actions(records: DataFrame, topic: str) -> DataStreamWriter:
    event = functions.from_json(records.value.cast("string"), EVENT)
    # Without inline(), Spark copies from_json into the filter, and parses each record twice.
    events = records.select(functions.inline(functions.array(event)))
    minute = functions.expr("bigint(event_time) div 60000").alias("minute")
    action = functions.to_json(functions.struct("user_id", "ad_id", "event_type", minute))
    return (
        events.where(events.event_type != "view")
        .select(events.ad_id.alias("key"), action.alias("value"))
        .writeStream.format("kafka")
        .options(**CLIENT, **PRODUCER, topic=topic)
    )


def parquet(records: DataFrame, folder: str) -> DataStreamWriter:
    event = functions.from_json(records.value.cast("string"), WHOLE_EVENT)
    events = records.select(functions.inline(functions.array(event)))
    return (
        events.withColumn("event_time", events.event_time.cast("bigint"))
        .coalesce(len(os.sched_getaffinity(0)))
        .writeStream.format("parquet")
        .options(**ZSTD, path=folder)
    )


def drain(spark: SparkSession, output: str) -> tuple[float, float]:
    """Is timed from when the query has started."""
    source = spark.readStream.format("kafka").options(**CLIENT, **CONSUMER)
    records = source.load(
        subscribe=SETTINGS["topic"], startingOffsets="earliest", maxOffsetsPerTrigger=1_000_000
    )
    writer = {"actions": actions, "parquet": parquet}[SETTINGS["work"]](records, output)
    checkpoint = tempfile.mkdtemp(dir=SETTINGS["folder"])
    query = writer.trigger(availableNow=True).start(checkpointLocation=checkpoint)
    jvm = Path(f"/proc/{spark._jvm.ProcessHandle.current().pid()}")
    began, cpu_before = time.monotonic(), cpu_seconds(jvm)
    query.awaitTermination()
    return time.monotonic() - began, cpu_seconds(jvm) - cpu_before


if __name__ == "__main__":
    with SparkSession.builder.config(map=SPARK).getOrCreate() as session:
        run_rounds(partial(drain, session), warm_up_seconds=20)
