"""Kills and freezes executors, drivers and brokers while one job writes to all three sinks."""

import argparse
import json
import random
import signal
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from harness import wait_for
from harness.kafka import Kafka, start_kafka
from harness.outputs import (
    Key,
    Origin,
    Outputs,
    Tally,
    numbers_in,
    tally,
    tally_counts,
    tally_join,
    tally_states,
)
from harness.postgres import Postgres, start_postgres
from harness.processes import Jobs, Process, free_address

PARTITIONS = 6
KILL, STOP = signal.SIGKILL, signal.SIGSTOP
FAULTS = [(who, how) for who in ("executor", "driver", "broker") for how in (KILL, STOP)]
WEIGHTS = dict(zip(FAULTS, [6, 6, 4, 4, 1, 2], strict=True))
BLACKOUT = {("all brokers", KILL): 1}
TIMEOUTS = ["--executor_timeout=1500ms", "--lease=1s"]


class Watcher(threading.Thread):
    """Follows the output topic as a read_committed consumer while the faults go on."""

    def __init__(self, kafka: Kafka, topic: str) -> None:
        super().__init__(daemon=True)
        self.origins: list[Origin] = []
        self.done = threading.Event()
        self._consumer = Consumer(kafka.config | {"group.id": "w", "enable.auto.commit": False})
        self._consumer.assign([TopicPartition(topic, n, 0) for n in range(PARTITIONS)])

    def run(self) -> None:
        while not self.done.is_set():
            messages = self._consumer.consume(10_000, 0.2)
            self.origins += [(m.partition(), int(m.value())) for m in messages if not m.error()]
        self._consumer.close()


class Cluster:
    """Two drivers and three executors, which are started again when they end."""

    def __init__(self, kafka: Kafka, jobs: Jobs, flags: list[str], rng: random.Random) -> None:
        self.kafka, self.jobs, self.rng = kafka, jobs, rng
        addresses = [free_address(), free_address()]
        self.start_driver = [partial(jobs.driver, *flags, f"--listen={a}") for a in addresses]
        self.start_executor = partial(jobs.executor, f"--driver={','.join(addresses)}", *TIMEOUTS)
        self.drivers = [start() for start in self.start_driver]
        self.executors = [self.start_executor() for _ in range(3)]
        self.frozen: dict[Process, float] = {}
        self.broker_fault: threading.Thread | None = None

    def tend(self) -> None:
        for process, thaw in list(self.frozen.items()):
            if time.monotonic() >= thaw:
                process.signal(signal.SIGCONT)
                del self.frozen[process]
        for i, driver in enumerate(self.drivers):
            if not driver.running():
                replaced = "another driver has taken over" in driver.log()
                status = driver.popen.returncode
                assert status == -KILL or replaced, f"exit {status}\n{driver.log()}"
                self.drivers[i] = self.start_driver[i]()
        for i, executor in enumerate(self.executors):
            if not executor.running():
                status = executor.popen.returncode
                assert status == -KILL, f"exit {status}\n{executor.log()}"
                self.executors[i] = self.start_executor()

    def until(self, condition: Callable[[], bool], what: str) -> None:
        def tended() -> bool:
            self.tend()
            return condition()

        wait_for(tended, what, timeout=180)

    def pause(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        self.until(lambda: time.monotonic() >= end, "the next fault")

    def await_commit(self) -> None:
        def sizes() -> dict[Process, int]:
            logs = {driver: driver.stem.with_suffix(".progress") for driver in self.drivers}
            return {driver: log.stat().st_size for driver, log in logs.items() if log.exists()}

        before = sizes()
        self.until(lambda: any(n > before.get(d, 0) for d, n in sizes().items()), "a commit")

    def brokers_are_well(self) -> bool:
        return not (self.broker_fault and self.broker_fault.is_alive())

    def break_block_log(self) -> None:
        """Makes a coming write fail, by taking its file's name."""
        log = self.jobs.folder / "checkpoint" / "blocks"
        names = [path.name.split("-") for path in log.iterdir()]
        if not names:
            return
        _, epoch, run, sequence = max(names, key=lambda name: list(map(int, name[1:])))
        with suppress(FileExistsError):
            (log / f"block-{epoch}-{run}-{int(sequence) + 2}").touch(exist_ok=False)

    def strike(self, who: str, how: signal.Signals) -> bool:
        """Returns whether there was a victim."""
        seconds = self.rng.uniform(0.3, 4)
        if who in ("broker", "all brokers"):
            if not self.brokers_are_well():
                return False
            brokers = [self.rng.randint(1, 3)] if who == "broker" else [1, 2, 3]
            arguments = (brokers, how, 2 * seconds)
            self.broker_fault = threading.Thread(target=self.kafka.disturb, args=arguments)
            self.broker_fault.start()
            return True
        leaders = [driver for driver in self.drivers if "in charge" in driver.log()]
        victims = [
            p for p in (leaders if who == "driver" else self.executors) if p not in self.frozen
        ]
        if not victims:
            return False
        victim = self.rng.choice(victims)
        victim.signal(how)
        if how == STOP:
            self.frozen[victim] = time.monotonic() + seconds
        return True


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
        expected: Counter[Key] = Counter((n % 97,) for end in ends.values() for n in range(end))
        in_kafka: Counter[Key] = Counter()
        self._kafka.await_stable(self._topic)
        for record in self._kafka.read(self._topic):
            key, total = json.loads(record.value()).values()
            assert total > in_kafka[(key,)], f"the total of key {key} went to {total}"
            in_kafka[(key,)] = total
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

    struck: Counter[str] = Counter()
    weights = WEIGHTS | (BLACKOUT if blackouts else {})
    kinds = list(weights)
    first = rng.sample(kinds, len(kinds))  # Even a short run has every kind.
    try:
        while first or struck.total() < faults or feeder.running():
            cluster.await_commit()
            if mode == "receiver" and rng.random() < 0.5:
                cluster.break_block_log()
            for _ in range(rng.randint(1, 3)):
                cluster.pause(rng.uniform(0, 1))
                who, how = first[-1] if first else rng.choices(kinds, list(weights.values()))[0]
                if cluster.strike(who, how):
                    struck[f"{who} {how.name}"] += 1
                    del first[-1:]
    finally:
        if cluster.broker_fault:
            cluster.broker_fault.join()
    feeder.wait()
    cluster.until(lambda: not cluster.frozen, "the last thaw")
    for driver in cluster.drivers:
        driver.kill()
    cluster.start_driver[0]("--drain", "--close_windows").wait(timeout=900)

    ends = kafka.offsets(topic)
    results = {sink: tally(outputs.read(sink), ends) for sink in outputs.flags}
    wait_for(lambda: len(watcher.origins) >= results["kafka"].records, "the watcher")
    watcher.done.set()
    watcher.join()
    results["kafka, read live"] = tally(watcher.origins, ends)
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

    print(f"{struck.total()} faults: {dict(sorted(struck.items()))}")
    if mode == "receiver":
        failed = sum(process.log().count("File exists") for process in jobs.processes)
        print(f"{failed} writes to the block log failed")
    for name, result in results.items():
        print(f"{name:24}{result}")
    assert all(result == Tally(records) for result in results.values())


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--records", type=int, default=5_000_000)
    parser.add_argument("--mode", choices=["direct", "receiver"], default="direct")
    parser.add_argument("--state", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--sql", action="store_true", help="run chaos.sql instead of the C++ job")
    parser.add_argument("--kafka", metavar="X.Y.Z", help="another version of Kafka, such as 3.9.1")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    options = parser.parse_args()
    if options.sql and not options.state:
        parser.error("the SQL job always has state; drop --no-state")
    folder = Path(tempfile.mkdtemp(prefix="weir-chaos-"))
    print(f"--seed={options.seed}; logs and files are in {folder}")
    version = [f"--version={options.kafka}"] if options.kafka else []
    with (
        start_kafka(folder / "kafka", 3, *version) as kafka,
        start_postgres() as postgres,
        Jobs(folder, kafka.bootstrap) as jobs,
    ):
        run(
            kafka,
            postgres,
            jobs,
            random.Random(options.seed),
            options.faults,
            options.records,
            options.mode,
            options.state,
            blackouts=True,
            sql=options.sql,
        )


if __name__ == "__main__":
    main()
