"""The chaos test of a job with its checkpoint and three tables in MinIO, which has faults too."""

import os
import random
import signal
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from chaos.cluster import KILL, STOP, TIMEOUTS, Cluster
from chaos.readers import PARTITIONS, Watcher, expected_counts, judge, running_counts
from chaos.tables import leftovers, tally_tables
from harness.kafka import Kafka
from harness.minio import Minio
from harness.outputs import tally, tally_counts
from harness.processes import Jobs
from harness.tables import Lake

RATE = 1000
WEIGHTS = {
    (who, how): weight
    for who, weight in (("executor", 5), ("driver", 4), ("MinIO", 4), ("broker", 1))
    for how in (KILL, STOP)
}


class ClusterOnMinio(Cluster):
    def __init__(
        self, kafka: Kafka, minio: Minio, jobs: Jobs, flags: list[str], rng: random.Random
    ) -> None:
        super().__init__(kafka, jobs, flags, rng, executors=2)
        self._minio = minio
        self._aside = ThreadPoolExecutor(1)
        self._outage: Future[None] | None = None

    def await_minio(self) -> None:
        if self._outage:
            self._outage.result()

    def strike(self, who: str, how: signal.Signals) -> bool:
        if who != "MinIO":
            return super().strike(who, how)
        if self._outage and not self._outage.done():
            return False
        self.await_minio()
        # Weir sends a request again after 5 s, so a longer freeze makes writes arrive twice.
        seconds = self.rng.uniform(0.3, 7 if how == STOP else 2)
        self._outage = self._aside.submit(self._disturb_minio, how, seconds)
        return True

    def _disturb_minio(self, how: signal.Signals, seconds: float) -> None:
        minio = self._minio
        stop, resume = (minio.kill, minio.start) if how == KILL else (minio.freeze, minio.thaw)
        stop()
        time.sleep(seconds)
        resume()

    def await_table_commit(self, catalog: Path) -> None:
        """Goes by the catalog's time of change, since a frozen driver may hold its lock."""
        before = catalog.stat().st_mtime_ns
        self.until(lambda: catalog.stat().st_mtime_ns != before, "a commit to Iceberg")


def aim_at(minio: Minio) -> None:
    """For this process's readers, and for the processes that it starts."""
    for name, value in minio.environment.items():
        if value:
            os.environ[name] = value
        else:
            del os.environ[name]


def run(
    kafka: Kafka, minio: Minio, jobs: Jobs, rng: random.Random, faults: int, mode: str, spark: bool
) -> None:
    aim_at(minio)
    bucket = minio.bucket()
    lake = Lake(f"s3://{bucket}/tables", jobs.folder)
    topic, output, running = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS), kafka.topic(2)
    jobs.use_sql(Path(__file__).with_name("bucket.sql"))
    jobs.environment |= {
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
    # An idle job runs no batches, so the input lasts as long as the faults do.
    feeder = jobs.spawn(kafka.careful_feed_command(topic, f"--rate={RATE}", "--line_bytes=12"))
    cluster = ClusterOnMinio(kafka, minio, jobs, [*flags, *TIMEOUTS], rng)

    def between_bursts() -> None:
        assert feeder.running(), feeder.log()
        cluster.await_commit()
        # Otherwise the faults could undo every snapshot, and leave the tables to the last driver.
        if rng.random() < 0.5:
            cluster.await_table_commit(jobs.folder / "catalog.db")

    try:
        cluster.storm(WEIGHTS, lambda struck: struck < faults, between_bursts)
    finally:
        cluster.await_minio()
    cluster.kill_drivers()
    feeder.kill()
    cluster.drain()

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
