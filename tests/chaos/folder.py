"""The chaos test of a job with its checkpoint in a folder, and Kafka, PostgreSQL and file sinks."""

import random
from collections import Counter
from pathlib import Path

from chaos.cluster import KILL, STOP, TIMEOUTS, Cluster
from chaos.readers import PARTITIONS, Watcher, expected_counts, judge, running_counts
from harness.kafka import Kafka
from harness.outputs import (
    Key,
    Outputs,
    Tally,
    numbers_in,
    tally,
    tally_counts,
    tally_join,
    tally_states,
)
from harness.postgres import Postgres
from harness.processes import Jobs

FAULTS = [(who, how) for who in ("executor", "driver", "broker") for how in (KILL, STOP)]
WEIGHTS = dict(zip(FAULTS, [6, 6, 4, 4, 1, 2], strict=True))
BLACKOUT = {("all brokers", KILL): 1}


class SqlJob:
    """Makes `jobs` start chaos.sql, and checks the outputs that only that job has."""

    def __init__(self, kafka: Kafka, postgres: Postgres, jobs: Jobs, outputs: Outputs) -> None:
        self._kafka, self._postgres = kafka, postgres
        self._topic = kafka.topic(2)
        self._table = postgres.table("k bigint primary key, total bigint")
        jobs.use_sql(Path(__file__).with_name("chaos.sql"))
        jobs.environment |= {
            "FOLDER": str(jobs.folder),
            "DATABASE": postgres.connection,
            "TOPIC": outputs.topic,
            "TABLE": outputs.table,
            "RUNNING_TOPIC": self._topic,
            "RUNNING_TABLE": self._table,
        }

    def tally_upserts(self, ends: dict[int, int]) -> dict[str, Tally]:
        expected, in_kafka = expected_counts(ends), running_counts(self._kafka, self._topic)
        rows = self._postgres.query(f"SELECT k, total FROM {self._table}")
        in_postgres: Counter[Key] = Counter({(key,): total for key, total in rows})
        return {
            "running counts": tally_counts(in_kafka, expected),
            "the same in postgres": tally_counts(in_postgres, expected),
        }


def run(
    kafka: Kafka,
    postgres: Postgres,
    jobs: Jobs,
    rng: random.Random,
    faults: int,
    records: int,
    mode: str,
    state: bool,
    blackouts: bool = False,
    sql: bool = False,
) -> None:
    topic, totals = kafka.topic(PARTITIONS), jobs.folder / "totals"
    outputs = Outputs(kafka, postgres, jobs.folder / "files", PARTITIONS)
    flags = [f"--topics={topic}", f"--checkpoint={jobs.folder}/checkpoint", "--lanes=4", *TIMEOUTS]
    flags += [f"--mode={mode}", "--receivers=2", *["--snapshot_interval=2s"] * state]
    sql_job = SqlJob(kafka, postgres, jobs, outputs) if sql else None
    if not sql:
        flags += ["--scenario=origins", *outputs.all_flags, f"--totals_dir={totals}"]
        flags += [f"--state_dir={jobs.folder}/states", "--join"] * state
    watcher = Watcher(kafka, outputs.topic)
    watcher.start()
    pace = [f"--records={records}", f"--rate={records / faults / 2}", "--line_bytes=12"]
    feeder = jobs.spawn(kafka.careful_feed_command(topic, *pace))
    cluster = Cluster(kafka, jobs, [*flags, "--batch_interval=200ms"], rng)

    def between_bursts() -> None:
        cluster.await_commit()
        if mode == "receiver" and rng.random() < 0.5:
            cluster.break_block_log()

    weights = WEIGHTS | (BLACKOUT if blackouts else {})
    cluster.storm(weights, lambda struck: struck < faults or feeder.running(), between_bursts)
    feeder.wait()
    cluster.kill_drivers()
    cluster.drain()

    ends = kafka.offsets(topic)
    results = {sink: tally(outputs.read(sink), ends) for sink in outputs.flags}
    results["kafka, read live"] = tally(watcher.finish(results["kafka"].records), ends)
    counted: Counter[Key] = Counter()
    for partition, remainder, count in numbers_in(totals):
        counted[partition, remainder] += count
    expected: Counter[Key] = Counter(
        (n, offset % 1000) for n, end in ends.items() for offset in range(end)
    )
    results["files, after a shuffle"] = tally_counts(counted, expected)
    if state:
        results |= tally_states(jobs.folder / "states", ends)
        results["interval join"] = tally_join(jobs.folder / "states" / "join", ends)
    if sql_job:
        results |= sql_job.tally_upserts(ends)

    if mode == "receiver":
        failed = sum(process.log().count("File exists") for process in jobs.processes)
        print(f"{failed} writes to the block log failed")
    judge(results, records)
