"""What Weir's processes use when a backlog, the state, the cluster or the run is large."""

import statistics
import subprocess
import time
from collections.abc import Sequence

from bench.rig import PARTITIONS, Bench, number, row, spread, table
from harness.processes import Process, free_address


def usage(processes: Sequence[Process]) -> str:
    figures = [(p.count("task"), p.count("fd"), p.memory_mb()) for p in processes]
    threads, descriptors, memory = map(max, zip(*figures, strict=True))
    return f"{threads} threads, {descriptors} descriptors, {memory:.0f} MB"


def blocks(bench: Bench) -> None:
    budget, topic = 64, bench.preloaded(bench.records)
    table(f"A stalled sink, --block_memory_mb={budget}", "MB on disk", "Peak MB")
    for title in ("Spilling", "With its log"):
        with bench.jobs("weir-test-job") as jobs:
            flags = ["--scenario=stall", "--mode=receiver", "--nobackpressure"]
            flags += [
                f"--topics={topic}",
                f"--block_memory_mb={budget}",
                f"--spill_mb={9 * budget}",
            ]
            flags += [f"--spill_dir={jobs.folder}", f"--dir={jobs.folder}"]
            jobs.driver(*flags, *([f"--checkpoint={jobs.folder}/c"] * (title != "Spilling")))
            executor = jobs.executor()
            written = [0.0]
            while len(written) < 4 or written[-1] > written[-4] + 1:
                time.sleep(1)
                written.append(executor.written_mb())
            row(title, number(written[-1]), number(executor.memory_mb("VmHWM")))


def state(bench: Bench) -> None:
    batch, batches = 10_000, 30 * bench.runs
    table("Keys", "A batch, ms", "MB", "Loaded in, s")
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
        row(f"{keys:,}", spread(times), number(memory[keys]), number(first["processing_ms"] / 1000))
    ratio = medians[bench.records] / medians[100_000]
    bench.at_most(f"A batch with {bench.records:,} keys over one with 100,000", ratio, 3)


def partitions(bench: Bench) -> None:
    table("Way in", "Partitions", "CPU ms a batch", "The driver", "The largest executor")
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
                costs[count] = cpu / (len(job.batches()) - first) * 1000
                row(f"`{way_in}`", count, number(costs[count]), usage([job]), usage(executors))
        bench.at_most(f"CPU of 1,000 partitions over 100, `{way_in}`", costs[1000] / costs[100], 10)


def soak(bench: Bench) -> None:
    table("Minute", "Mode", "Batches", "The driver", "The largest executor", "Checkpoint, KB")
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
                size, batches = int(du.stdout.split()[0]), len(driver.batches())
                row(minute, mode, batches, usage([driver]), usage(executors), size)
