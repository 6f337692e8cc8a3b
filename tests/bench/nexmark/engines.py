"""Runs one query on Weir or on Flink SQL, from preloaded topics to their end."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from bench.drain import family_of, timed
from bench.installed import start_local
from bench.nexmark import flink_job, functions, weir_job
from bench.nexmark.queries import Query
from bench.peers import FLINK_SQL, start_java
from bench.rig import Bench
from harness import wait_for
from harness.processes import Jobs, Process, cpu_seconds_of

HEAP = ["-Xms8g", "-Xmx8g", "-XX:+AlwaysPreTouch"]  # No job pays for growing it.


@dataclass(frozen=True)
class Task:
    query: Query
    topics: dict[str, str]  # For each table that the query reads.
    records: int  # In all of those.
    side: Path


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    start_cpu_seconds: float = 0  # Weir's, before its first record. The others leave it out.


def await_start(process: Process) -> tuple[float, float]:
    """The seconds and the CPU seconds that it had taken just before its last executor joined."""
    began, spent = time.monotonic(), (0.0, 0.0)
    while True:
        family = family_of(process)
        latest = time.monotonic() - began, sum(map(cpu_seconds_of, family))
        if process.log().count("has joined") >= max(1, len(family) - 1):
            return spent
        assert process.running() and latest[0] < 120, process.log()
        spent = latest
        time.sleep(0.01)


def run_weir(bench: Bench, task: Task, output: str) -> Cost:
    """Only the time from when it can read its first record counts, up to its exit."""
    starts = []
    with bench.jobs("weir") as jobs:
        file = jobs.folder / "job.sql"
        file.write_text(weir_job.script(task.query, task.topics, output, task.side, "functions"))
        shutil.copy(functions.__file__, jobs.folder)
        program = ["-m", "weir", "sql", str(file)]
        flags = ["--drain", "--close_windows", f"--checkpoint={jobs.folder}/checkpoint"]

        def start() -> Process:
            process = start_local(bench, jobs, program, *flags, with_pandas=False)
            starts.append(await_start(process))
            return process

        _, run = timed(start)
    shutil.rmtree(jobs.folder)
    ((seconds, cpu_seconds),) = starts
    return Cost(run.seconds - seconds, run.cpu_seconds - cpu_seconds, cpu_seconds)


class Flink:
    """One JVM, which runs each job whose file is named in a pipe."""

    def __init__(self, jobs: Jobs, pipe: Path) -> None:
        self._jobs = jobs
        self._pipe = pipe
        self._process = start_java(jobs, FLINK_SQL, HEAP, work=pipe)
        self.busy_seconds = 0.0

    def run(self, task: Task, output: str) -> Cost:
        """Only the time from the job's first record counts, and none of the JIT compiler's."""
        file, brokers = self._jobs.folder / "job.sql", self._jobs.bootstrap
        file.write_text(
            flink_job.script(task.query, task.topics, output, task.side, brokers, task.records)
        )
        done = len(self._process.lines())
        self._pipe.write_text(f"{file}\n")
        wait_for(
            lambda: len(self._process.lines()) > done or not self._process.running(),
            "Flink's job to end",
            timeout=1200,
            pause=0.1,
        )
        assert self._process.running(), (self._process.lines()[done:], self._process.log())
        cost = Cost(*map(float, self._process.lines()[done].split()[1:]))
        self.busy_seconds += cost.seconds
        return cost


@contextmanager
def start_flink(bench: Bench) -> Iterator[Flink]:
    with bench.jobs("flink") as jobs:
        pipe = jobs.folder / "pipe"
        os.mkfifo(pipe)
        # While this is open, no write waits for the JVM, and the JVM sees no end between jobs.
        with pipe.open("r+b", buffering=0):
            yield Flink(jobs, pipe)
