"""Measures Weir on a real broker. docs/performance.md explains each benchmark."""

import argparse
import os
import signal
import statistics
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition

from harness import BIN
from harness.kafka import Kafka, start_kafka
from harness.processes import Jobs, Process, free_address, sum_counts

PARTITIONS = 8
WARM_UP_INTERVAL = 0.005  # A round that is not reported, while the broker's JVM compiles.


@dataclass
class Bench:
    kafka: Kafka
    folder: Path
    records: int
    runs: int
    backlog: str = ""

    def jobs(self, program: str) -> Jobs:
        return Jobs(Path(tempfile.mkdtemp(dir=self.folder)), self.kafka.bootstrap, program)

    def preloaded(self) -> str:
        if not self.backlog:
            self.backlog = self.kafka.topic(PARTITIONS)
            feed = self.kafka.feed_command(self.backlog, f"--records={self.records}")
            subprocess.run(feed, check=True)
        return self.backlog


def spread(values: Sequence[float], digits: int = 0) -> str:
    low, middle, high = min(values), statistics.median(values), max(values)
    return f"{middle:.{digits}f} ({low:.{digits}f} to {high:.{digits}f})"


def verdict(value: float, most: float) -> str:
    return f"{value:.2f}, target at most {most:.3g}: {'met' if value <= most else 'MISSED'}"


def cpu_of_ended_children() -> float:
    times = os.times()
    return times.children_user + times.children_system


def measure(run: Callable[[], Process]) -> tuple[float, float, object]:
    """Returns the seconds, the CPU seconds and the answer. Start-up and exit count."""
    began, cpu = time.monotonic(), cpu_of_ended_children()
    process = run()
    seconds, cpu = time.monotonic() - began, cpu_of_ended_children() - cpu
    return seconds, cpu, sum_counts(process.lines())


def compare(bench: Bench, title: str, program: str, flags: list[str], target: float) -> None:
    topic = bench.preloaded()
    bare = [str(BIN / "weir-bare-loop"), f"--brokers={bench.kafka.bootstrap}", f"--topic={topic}"]
    bare += [f"--partitions={PARTITIONS}", f"--records={bench.records}", *flags]
    with bench.jobs(program) as jobs:
        direct = [f"--topics={topic}", *flags]
        receiver = [*direct, "--mode=receiver"]
        engines: dict[str, Callable[[], Process]] = {
            "direct mode": lambda: jobs.drain(*direct),
            "bare loop": lambda: jobs.spawn(bare).wait(),
            "receiver mode": lambda: jobs.drain(*receiver),
            "  with its log": lambda: jobs.drain(
                *receiver, f"--checkpoint={tempfile.mkdtemp(dir=jobs.folder)}"
            ),
            "bare group loop": lambda: jobs.spawn([*bare, f"--group={bench.kafka.name()}"]).wait(),
        }
        # The first round warms the broker up, and is left out.
        rounds = [[measure(run) for run in engines.values()] for _ in range(bench.runs + 1)][1:]
    assert all(answer == rounds[0][0][2] for row in rounds for _, _, answer in row), (
        "answers differ"
    )
    print(f"{title}, {bench.records:,} records of 100 bytes")
    cost = {}
    for name, results in zip(engines, zip(*rounds, strict=True), strict=True):
        costs = [cpu / bench.records * 1e9 for _, cpu, _ in results]
        speeds = [bench.records / seconds / 1e6 for seconds, _, _ in results]
        print(f"  {name:16} {spread(speeds, 2)} M records/s, {spread(costs)} ns of CPU each")
        cost[name] = statistics.median(costs)
    print("  CPU ratio, direct  ", verdict(cost["direct mode"] / cost["bare loop"], target))
    print(
        "  CPU ratio, receiver", verdict(cost["receiver mode"] / cost["bare group loop"], 1 / 0.7)
    )


def throughput(bench: Bench) -> None:
    compare(bench, "Filter and count", "weir-filtercount", ["--contains=river"], 0.2)
    compare(bench, "Word count", "weir-wordcount", [], 0.5)


def blocks(bench: Bench) -> None:
    budget, topic = 64, bench.preloaded()
    print(
        f"An executor with --block_memory_mb={budget}, {PARTITIONS} partitions and a stalled sink"
    )
    for title in ("spilling", "with its log"):
        with bench.jobs("weir-test-job") as jobs:
            flags = ["--scenario=stall", "--mode=receiver", "--nobackpressure"]
            flags += [
                f"--topics={topic}",
                f"--block_memory_mb={budget}",
                f"--spill_mb={9 * budget}",
            ]
            flags += [f"--spill_dir={jobs.folder}", f"--dir={jobs.folder}"]
            jobs.driver(*flags, *([f"--checkpoint={jobs.folder}/c"] * (title != "spilling")))
            executor = jobs.executor()
            written = [0.0]
            while len(written) < 4 or written[-1] > written[-4] + 1:
                time.sleep(1)
                written.append(executor.written_mb())
            peak = executor.memory_mb("VmHWM")
            print(f"  {title:13} {written[-1]:.0f} MB on disk, {peak:.0f} MB at its peak")


def overhead(bench: Bench) -> None:
    print(f"A batch of one record in each of {PARTITIONS} partitions, with a shuffle")
    producer = bench.kafka.producer(linger_ms=0)
    memory = 0.0
    for interval in (WARM_UP_INTERVAL, 0.01, 0.1):
        topic = bench.kafka.topic(PARTITIONS)
        with bench.jobs("weir-wordcount") as jobs:
            job = jobs.driver(f"--topics={topic}", f"--batch_interval={interval}s")
            executors = [jobs.executor(), jobs.executor()]
            job.await_log("has joined", 2)
            # The records arrive live, half-way between two ticks, so every batch has to fetch.
            for _ in range(round(8 * bench.runs / interval)):
                time.sleep(interval - (time.time() - interval / 2) % interval)
                for partition in range(PARTITIONS):
                    producer.produce(topic, f"word{partition}", partition=partition)
                producer.flush()
            if interval == WARM_UP_INTERVAL:
                continue
            times = [b["processing_ms"] for b in job.batches() if len(b["inputs"]) == PARTITIONS]
            median = verdict(statistics.median(times), 3)
            print(f"  every {interval * 1000:3.0f} ms, median ms {median} ({len(times)} batches)")
            job.await_batches(len(job.batches()) + 30)
            memory = max(memory, *(executor.memory_mb() for executor in executors))
    print(f"An idle executor\n  MB held    {verdict(memory, 40)}")


def backpressure(bench: Bench) -> None:
    cases = {
        "A slow operator (50 us a record), 100 ms interval": ["--record_cost=50us"],
        "A fixed cost of 150 ms, 100 ms interval": ["--record_cost=50us", "--batch_cost=150ms"],
        "A 1 ms interval": ["--record_cost=1us", "--batch_interval=1ms"],
    }
    for title, flags in cases.items():
        with bench.jobs("weir-test-job") as jobs:
            topics = f"--topics={bench.preloaded()}"
            job = jobs.driver("--scenario=slow", topics, "--min_executors=2", *flags)
            executors = [jobs.executor("--slots=1"), jobs.executor("--slots=1")]
            memory = []
            for count in (20, 20 + 40 * bench.runs):
                job.await_batches(count)
                memory.append(sum(process.memory_mb() for process in [job, *executors]))
            batches = job.stop().batches()
        print(f"{title}, on a backlog of {bench.records:,}")
        print("  first ms  ", " ".join(f"{b['processing_ms']:.0f}" for b in batches[:20]))
        print("  later ms  ", spread([b["processing_ms"] for b in batches[20:]], 1))
        print("  records   ", spread([b["records"] for b in batches[20:]]), "a batch")
        print(f"  memory     {memory[0]:.0f} MB at batch 20, {memory[1]:.0f} MB at {len(batches)}")


def recovery(bench: Bench) -> None:
    kafka = bench.kafka
    source, copy = kafka.topic(PARTITIONS), kafka.topic(PARTITIONS)
    producer = kafka.producer(linger_ms=0)
    consumer = Consumer(kafka.config | {"group.id": "bench", "fetch.wait.max.ms": 10})
    consumer.assign([TopicPartition(copy, n, 0) for n in range(PARTITIONS)])

    def time_to_mirror() -> float:
        """Until a record sent now to each partition has reached a read_committed reader."""
        began = time.monotonic()
        for partition in range(PARTITIONS):
            producer.produce(source, str(began), partition=partition)
        producer.flush()
        for _ in range(PARTITIONS):
            message = consumer.poll(60)
            assert message and message.value().decode() == str(began), "lost or duplicated"
        return time.monotonic() - began

    with bench.jobs("weir-mirror") as jobs:
        addresses = [free_address(), free_address()]
        flags = [f"--topics={source}", f"--output_topic={copy}", f"--checkpoint={jobs.folder}/c"]

        def driver(turn: int) -> Process:
            return jobs.driver(*flags, f"--listen={addresses[turn % 2]}")

        def executor() -> Process:
            return jobs.executor(f"--driver={','.join(addresses)}")

        def strike(victim: Process, how: signal.Signals) -> float:
            for _ in range(10):
                time_to_mirror()
            victim.signal(how)
            seconds = time_to_mirror()
            victim.kill()
            return seconds

        leader, executors = driver(0), [executor(), executor()]
        times: dict[str, list[float]] = defaultdict(list)
        for _ in range(3 * bench.runs):
            times["an executor killed"].append(strike(executors.pop(0), signal.SIGKILL))
            executors.append(executor())
        faults = [signal.SIGKILL] * 3 * bench.runs + [signal.SIGSTOP] * bench.runs
        for turn, how in enumerate(faults, start=1):
            standby = driver(turn)
            standby.await_log("standby")
            name = "the driver " + ("killed" if how == signal.SIGKILL else "frozen")
            times[name].append(strike(leader, how))
            leader = standby
    consumer.close()
    print("Seconds until an exactly-once mirror's output resumes, with a lease of 5 s")
    for name, seconds in times.items():
        target = verdict(statistics.median(seconds), 1 if "executor" in name else 6)
        print(f"  {name:19} {spread(seconds, 2)}; {target}")


def state(bench: Bench) -> None:
    batch, batches = 10_000, 30 * bench.runs
    print(f"A running count with a checkpoint, {batch:,} records of distinct keys in each batch")
    medians, memory = {}, {}
    for keys in (100_000, bench.records):
        topic = bench.kafka.topic(PARTITIONS)
        feed = bench.kafka.feed_command(topic, f"--vocabulary={keys}", "--first_key=0")
        subprocess.run([*feed, f"--records={keys}"], check=True)
        with bench.jobs("weir-test-job") as jobs:
            flags = ["--scenario=keys", f"--topics={topic}", f"--checkpoint={jobs.folder}/c"]
            jobs.drain(*flags)
            subprocess.run([*feed, f"--records={batch * (batches + 10)}"], check=True)
            flags += [f"--max_rate={batch * 5}", "--batch_interval=200ms", "--nobackpressure"]
            job = jobs.driver(*flags, "--min_executors=2")
            executors = [jobs.executor("--slots=1"), jobs.executor("--slots=1")]
            job.await_records(batch * (batches + 10))
            memory[keys] = sum(executor.memory_mb() for executor in executors)
            first, *rest = job.stop().batches()
        times = [b["processing_ms"] for b in rest[10:] if b["records"] == batch]
        medians[keys] = statistics.median(times)
        loaded = first["processing_ms"] / 1000
        print(f"  {keys:10,} keys {spread(times, 1)} ms; {memory[keys]:.0f} MB", end="; ")
        print(f"loaded in {loaded:.2f} s")
    print("  ratio of medians", verdict(medians[bench.records] / medians[100_000], 3))
    extra = (memory[bench.records] - memory[100_000]) * 2**20 / max(bench.records - 100_000, 1)
    print(f"  {extra:.0f} bytes for each further key")


def usage(processes: Sequence[Process]) -> str:
    figures = [(p.count("task"), p.count("fd"), p.memory_mb()) for p in processes]
    threads, descriptors, memory = map(max, zip(*figures, strict=True))
    return f"{threads} threads, {descriptors} descriptors, {memory:.0f} MB"


def partitions(bench: Bench) -> None:
    print("Word count on 8 executors with a checkpoint, 10 records in each partition and batch")
    batches = 20 * bench.runs
    topics = {count: bench.kafka.topic(count) for count in (100, 1000)}
    for count, topic in topics.items():
        feed = bench.kafka.feed_command(topic, f"--records={count * 20 * (batches + 10)}")
        subprocess.run(feed, check=True)
    for way_in in ("--reader=native", "--reader=librdkafka", "--mode=receiver"):
        costs = {}
        for count, topic in topics.items():
            with bench.jobs("weir-wordcount") as jobs:
                flags = [f"--topics={topic}", f"--checkpoint={jobs.folder}/c", "--min_executors=8"]
                flags += [way_in, "--batch_interval=500ms", "--max_rate_per_partition=20"]
                job = jobs.driver(*flags, "--nobackpressure")
                executors = [jobs.executor("--slots=1") for _ in range(8)]
                job.await_records(count * 100)
                first, cpu = len(job.batches()), sum(p.cpu_seconds() for p in jobs.processes)
                job.await_batches(first + batches)
                cpu = sum(p.cpu_seconds() for p in jobs.processes) - cpu
                times = [b["processing_ms"] for b in job.batches()[first:]]
                costs[count] = cpu / len(times) * 1000
                print(f"  {way_in}, {count}: {spread(times, 1)} ms, {costs[count]:.0f} ms of CPU")
                print(f"    driver {usage([job])}; executors up to {usage(executors)}")
        print("  CPU ratio", verdict(costs[1000] / costs[100], 10))


def soak(bench: Bench) -> None:
    print("A running count and an exactly-once Kafka sink at 20 ms, 2,000 records a second")
    kafka, topic = bench.kafka, bench.kafka.topic(4)
    with bench.jobs("weir-test-job") as jobs:
        endless = ["--records=1000000000", "--rate=2000", "--vocabulary=10000", "--first_key=0"]
        jobs.spawn(kafka.feed_command(topic, *endless))
        runs = {}
        for mode in ("direct", "receiver"):
            jobs.address = free_address()
            flags = ["--scenario=soak", f"--topics={topic}", f"--other_topic={kafka.topic(4)}"]
            flags += [f"--checkpoint={jobs.folder}/{mode}", f"--group={kafka.name()}", "--lanes=2"]
            flags += [f"--mode={mode}", "--batch_interval=20ms", "--min_executors=2"]
            runs[mode] = [jobs.driver(*flags), jobs.executor(), jobs.executor()]
        for minute in range(2, 21, 2):
            time.sleep(120)
            for mode, (driver, *executors) in runs.items():
                assert all(process.running() for process in runs[mode]), driver.log()
                du = subprocess.run(["du", "-sk", jobs.folder / mode], capture_output=True)
                print(f"  minute {minute:2}, {mode:8} driver {usage([driver])};", end=" ")
                print(f"executors {usage(executors)}; checkpoint {int(du.stdout.split()[0])} KB")
        for mode, (driver, *_) in runs.items():
            print(f"  {mode}: {len(driver.stop().batches())} batches")


def main() -> None:
    benchmarks = {
        run.__name__: run
        for run in (throughput, overhead, backpressure, recovery, blocks, state, partitions, soak)
    }
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="|".join(benchmarks), help="default: all but soak"
    )
    parser.add_argument("--records", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    if unknown := set(options.names) - set(benchmarks):
        parser.error(f"no benchmark is named {unknown.pop()}")
    with (
        tempfile.TemporaryDirectory() as folder,
        start_kafka(Path(folder, "kafka"), 1, full_jit=True) as kafka,
    ):
        bench = Bench(kafka, Path(folder), options.records, options.runs)
        for name in options.names or list(benchmarks)[:-1]:
            benchmarks[name](bench)


if __name__ == "__main__":
    main()
