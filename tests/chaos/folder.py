"""The chaos test of a job with its checkpoint in a folder, and Kafka, PostgreSQL and file sinks."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from chaos import programs
from chaos.cluster import Cluster
from chaos.machine_faults import Machines
from chaos.process_faults import break_block_log, changes, signals
from chaos.readers import PARTITIONS, Feeder, Watcher, expected_counts, judge, running_counts
from chaos.storm import Storm
from harness import PYTHON_PACKAGE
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


@dataclass(frozen=True)
class Options:
    seed: int
    faults: int
    rate: int  # Records a second.
    language: Literal["C++", "Python", "SQL"] = "C++"
    mode: str = "direct"
    state: bool = True
    # Without namespaces of its own, the test only sends signals, and to one broker at a time.
    in_namespaces: bool = False
    only: str = ""  # A regular expression, for the names of the faults.


class Upserts:
    """The outputs that only the SQL job has."""

    def __init__(self, kafka: Kafka, postgres: Postgres, jobs: Jobs) -> None:
        self._kafka, self._postgres = kafka, postgres
        self._topic = kafka.topic(2)
        self._table = postgres.table("k bigint primary key, total bigint")
        jobs.environment |= {"RUNNING_TOPIC": self._topic, "RUNNING_TABLE": self._table}

    def tally(self, ends: dict[int, int]) -> dict[str, Tally]:
        expected, in_kafka = expected_counts(ends), running_counts(self._kafka, self._topic)
        rows = self._postgres.query(f"SELECT k, total FROM {self._table}")
        in_postgres: Counter[Key] = Counter({(key,): total for key, total in rows})
        return {
            "running counts": tally_counts(in_kafka, expected),
            "the same in postgres": tally_counts(in_postgres, expected),
        }


def _tally_totals(folder: Path, ends: dict[int, int]) -> Tally:
    counted: Counter[Key] = Counter()
    for partition, remainder, count in numbers_in(folder):
        counted[partition, remainder] += count
    expected: Counter[Key] = Counter(
        (n, offset % 1000) for n, end in ends.items() for offset in range(end)
    )
    return tally_counts(counted, expected)


def _check_extra(folder: Path, ends: dict[int, int]) -> None:
    """Only every second version has that output, so it lacks rows."""
    found = tally(((partition, offset) for partition, offset in numbers_in(folder)), ends)
    print(f"{'every second version':24}{found.records} rows, {found.duplicated} duplicated")
    assert not found.duplicated and not found.out_of_order, found


def run(kafka: Kafka, postgres: Postgres, jobs: Jobs, options: Options) -> None:
    topic, checkpoint, out = (
        kafka.topic(PARTITIONS),
        jobs.folder / "checkpoint",
        jobs.folder / "out",
    )
    outputs = Outputs(kafka, postgres, out / "files", PARTITIONS)
    # A delayed request must be able to outlast its client's patience.
    (jobs.folder / "kafka.properties").write_text("request.timeout.ms=3000\n")
    flags = [f"--topics={topic}", f"--checkpoint={checkpoint}", "--lanes=4"]
    flags += [f"--mode={options.mode}", "--receivers=2", "--batch_interval=200ms"]
    flags += [f"--kafka_config={jobs.folder}/kafka.properties"] * options.in_namespaces
    flags += ["--snapshot_interval=2s"] * options.state
    jobs.environment |= {
        "PYTHONPATH": str(PYTHON_PACKAGE),
        "FOLDER": str(out),
        "DATABASE": postgres.connection,
        "TOPIC": outputs.topic,
        "TABLE": outputs.table,
    }
    upserts = Upserts(kafka, postgres, jobs) if options.language == "SQL" else None
    if options.language == "C++":
        flags += ["--scenario=origins", *outputs.all_flags, f"--totals_dir={out}/totals"]
        flags += [f"--state_dir={out}/states", "--join"] * options.state
    program = {
        "C++": programs.in_cpp(jobs.folder, out),
        "Python": programs.in_python(jobs.folder),
        "SQL": programs.in_sql(jobs.folder, "chaos.sql"),
    }[options.language]

    cluster = Cluster(jobs, program, flags)
    kinds = signals(cluster, kafka, blackouts=options.in_namespaces)
    if options.mode == "receiver":
        kinds["a block's write fails"] = (
            3,
            partial(break_block_log, cluster, checkpoint / "blocks"),
        )
    if options.in_namespaces:
        kinds |= changes(cluster, checkpoint)
        kinds |= Machines(cluster, kafka, postgres, checkpoint, out).kinds()
    kinds = {name: kind for name, kind in kinds.items() if re.search(options.only, name)}
    assert kinds, f"no fault's name matches '{options.only}'"
    watcher = Watcher(kafka, outputs.topic)
    watcher.start()
    feeder = Feeder(kafka, jobs, topic, options.rate)
    Storm(cluster, kinds, options.seed).run(options.faults, feeder.stop)

    ends = kafka.offsets(topic)
    results = {sink: tally(outputs.read(sink), ends) for sink in outputs.flags}
    results["kafka, read live"] = tally(watcher.finish(results["kafka"].records), ends)
    if options.state:
        results |= tally_states(out / "states", ends)
    if options.language != "Python":
        results["files, after a shuffle"] = _tally_totals(out / "totals", ends)
        if options.state:
            results["interval join"] = tally_join(out / "states" / "join", ends)
    if upserts:
        results |= upserts.tally(ends)
    judge(results, sum(ends.values()))
    if cluster.version > 0:
        _check_extra(out / "extra", ends)
