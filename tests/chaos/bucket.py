"""The chaos test of a job with its checkpoint and three tables in MinIO, which has faults too."""

import asyncio
import os
import random
from collections.abc import Callable
from functools import partial

from chaos import programs
from chaos.cluster import Cluster, within
from chaos.process_faults import one_at_a_time, signals
from chaos.readers import PARTITIONS, Feeder, Watcher, expected_counts, judge, running_counts
from chaos.storm import Kinds, Storm
from chaos.tables import leftovers, tally_tables
from harness import PYTHON_PACKAGE
from harness.kafka import Kafka
from harness.minio import Minio
from harness.outputs import tally, tally_counts
from harness.processes import Jobs
from harness.tables import Lake


def outages_of(minio: Minio) -> Kinds:
    async def outage(
        stop: Callable[[], None], resume: Callable[[], None], longest: float, rng: random.Random
    ) -> bool:
        await asyncio.to_thread(stop)
        await asyncio.sleep(rng.uniform(0.3, longest))
        await asyncio.to_thread(resume)
        return True

    # Weir sends a request again after 5 s, so a longer freeze makes writes arrive twice.
    kill, freeze = one_at_a_time(
        partial(outage, minio.kill, minio.start, 2), partial(outage, minio.freeze, minio.thaw, 7)
    )
    return {"MinIO is killed": (4, kill), "MinIO freezes": (4, freeze)}


def aim_at(minio: Minio) -> None:
    """For this process's readers, and for the processes that it starts."""
    for name, value in minio.environment.items():
        if value:
            os.environ[name] = value
        else:
            del os.environ[name]


def run(
    kafka: Kafka,
    minio: Minio,
    jobs: Jobs,
    seed: int,
    faults: int,
    rate: int,
    mode: str,
    spark: bool,
) -> None:
    aim_at(minio)
    bucket = minio.bucket()
    lake = Lake(f"s3://{bucket}/tables", jobs.folder)
    topic, output, running = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS), kafka.topic(2)
    jobs.environment |= {
        "PYTHONPATH": str(PYTHON_PACKAGE),
        "TOPIC": output,
        "RUNNING_TOPIC": running,
        "PARQUET": lake.path("parquet"),
        "DELTA": lake.path("delta"),
        "CATALOG": lake.catalog["uri"],
        "WAREHOUSE": lake.catalog["warehouse"],
    }
    flags = [f"--topics={topic}", f"--checkpoint=s3://{bucket}/checkpoint", f"--mode={mode}"]
    flags += ["--lanes=2", "--batch_interval=200ms", "--snapshot_interval=1s"]
    watcher = Watcher(kafka, output)
    watcher.start()
    feeder = Feeder(kafka, jobs, topic, rate)
    cluster = Cluster(jobs, programs.in_sql(jobs.folder, "bucket.sql"), flags, executors=2)
    catalog, rng = jobs.folder / "catalog.db", random.Random(seed)

    async def let_tables_commit() -> None:
        """Otherwise the faults could undo every snapshot, and leave the tables to the last driver.

        It goes by the catalog's time of change, since a frozen driver may hold its lock.
        """
        if rng.random() < 0.5:
            before = catalog.stat().st_mtime_ns
            committed = await within(180, lambda: catalog.stat().st_mtime_ns != before)
            assert committed, "nothing has been committed to Iceberg for three minutes"

    kinds = signals(cluster, kafka, blackouts=False) | outages_of(minio)
    Storm(cluster, kinds, seed).run(faults, feeder.stop, between=let_tables_commit)

    ends = kafka.offsets(topic)
    kafka.await_stable(output)
    in_kafka = tally(((it.partition(), int(it.value())) for it in kafka.read(output)), ends)
    results = {
        "kafka": in_kafka,
        "kafka, read live": tally(watcher.finish(in_kafka.records), ends),
        "running counts": tally_counts(running_counts(kafka, running), expected_counts(ends)),
    }
    results |= tally_tables(lake, minio, jobs, ends, spark)
    left = leftovers(lake)
    print(
        f"{lake.delta().version()} commits to Delta, {len(lake.iceberg().snapshots())} to Iceberg"
    )
    print(f"{len(left)} uncommitted files are left")
    judge(results, sum(ends.values()))
    assert not left, left
