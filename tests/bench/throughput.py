"""Each engine drains the same preloaded topic, and must give the same answer."""

import os
import re
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.peers import PEERS, SPARKS, start_peer
from bench.rig import PARTITIONS, Bench, number, row, spread, table
from harness import BIN
from harness.processes import Jobs, Process, sum_counts

TITLES = {
    "weir": "Weir",
    "receivers": "Weir, receivers",
    "logged": "Weir, receivers with their log",
    "fetch_loop": "Bare fetch loop",
    "client_loop": "Bare librdkafka loop",
    "group_loop": "Bare librdkafka group loop",
} | {engine: peer.title for engine, peer in PEERS.items()}
MOST_WARM_UP_ROUNDS = 8  # As in Rounds.java.


@dataclass(frozen=True)
class Work:
    title: str
    name: str  # As the peers' jobs know it.
    program: str
    engines: Sequence[str]
    records: int
    flags: Sequence[str] = ()
    feed: Sequence[str] = ()
    checkpoint: bool = False
    heap: str = "1g"
    totals: Sequence[str] = ()  # The engines that print totals so far, instead of parts.


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    answer: Counter[str]


def await_peak_mb(process: Process) -> float:
    """Waits for its end, and returns the sum of its own and its children's peaks."""
    peaks, deadline = {}, time.monotonic() + 1200
    while process.running():
        assert time.monotonic() < deadline, f"it did not end\n{process.log()}"
        with suppress(OSError, IndexError):  # Any of them may just have ended.
            pid = process.popen.pid
            for each in [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
                status = Path(f"/proc/{each}/status").read_text()
                peaks[each] = int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024
        time.sleep(0.025)
    process.wait()
    return sum(peaks.values())


def answer_of(bench: Bench, work: Work, engine: str, lines: list[str], copy: str) -> Counter[str]:
    if work.name == "mirror":
        bench.kafka.await_stable(copy)
        return contents(bench, copy)
    if engine not in work.totals:
        return sum_counts(lines)
    totals = dict(line.rsplit("\t", 1) for line in lines)
    return Counter({key: int(total) for key, total in totals.items()})


def contents(bench: Bench, topic: str) -> Counter[str]:
    """How often each word occurs in the topic's committed records."""
    with bench.jobs("weir-wordcount") as jobs:
        flags = [f"--topics={topic}", "--nobackpressure"]
        return sum_counts(jobs.drain(*flags).lines())


def start_native(bench: Bench, jobs: Jobs, work: Work, engine: str, copy: str) -> Process:
    topic = bench.preloaded(work.records, *work.feed)
    flags = [*work.flags, *([f"--output_topic={copy}"] if copy else [])]
    if engine.endswith("_loop"):
        flags += [f"--brokers={bench.kafka.bootstrap}", f"--topic={topic}"]
        flags += [f"--partitions={PARTITIONS}", f"--records={work.records}"]
        flags += {"fetch_loop": ["--fetch"], "group_loop": [f"--group={bench.kafka.name()}"]}.get(
            engine, []
        )
        return jobs.spawn([str(BIN / "weir-bare-loop"), *flags])
    if engine != "weir":
        flags.append("--mode=receiver")
    if work.checkpoint or engine == "logged":
        flags.append(f"--checkpoint={tempfile.mkdtemp(dir=jobs.folder)}")
    return jobs.local("--drain", f"--topics={topic}", *flags)


def run_native(bench: Bench, work: Work, engine: str) -> Run:
    """Start-up and exit count."""
    copy = bench.kafka.topic(PARTITIONS) if work.name == "mirror" else ""
    with bench.jobs(work.program) as jobs:
        began, before = time.monotonic(), os.times()
        process = start_native(bench, jobs, work, engine, copy)
        peak = await_peak_mb(process)
        seconds, after = time.monotonic() - began, os.times()
    cpu = after.children_user + after.children_system
    cpu -= before.children_user + before.children_system
    return Run(seconds, cpu, peak, answer_of(bench, work, engine, process.lines(), copy))


def run_peer(bench: Bench, work: Work, engine: str) -> list[Run]:
    copy = bench.kafka.name()
    for index in range(MOST_WARM_UP_ROUNDS + bench.runs if work.name == "mirror" else 0):
        bench.kafka.topic(PARTITIONS, name=f"{copy}-{index}")
    with bench.jobs(work.program) as jobs:
        process = start_peer(
            jobs,
            engine,
            work.heap,
            work=work.name,
            topic=bench.preloaded(work.records, *work.feed),
            output_topic=copy,
            records=work.records,
            runs=bench.runs,
        )
        peak = await_peak_mb(process)
    output = process.stem.with_suffix(".out").read_text()
    parts = re.split(r"^# (\S+) (\S+)\n", output, flags=re.MULTILINE)
    rounds = list(enumerate(zip(parts[::3], parts[1::3], parts[2::3], strict=False)))
    assert len(rounds) > bench.runs, process.log()
    return [
        Run(
            float(seconds),
            float(cpu),
            peak,
            answer_of(bench, work, engine, text.splitlines(), f"{copy}-{index}"),
        )
        for index, (text, seconds, cpu) in rounds[-bench.runs :]
    ]


def compare(bench: Bench, work: Work) -> dict[str, list[Run]]:
    topic = bench.preloaded(work.records, *work.feed)
    # This also warms the broker up.
    expected = run_native(bench, work, "weir").answer
    assert expected and (work.name != "mirror" or expected == contents(bench, topic))
    if work.name == "keys":
        assert set(expected.values()) == {3} and expected.total() == work.records
    heading = f"{work.title}, {work.records:,} records"
    table(heading, "K records a CPU-second", "K records a second", "Peak MB")
    results = {}
    for engine in filter(bench.engines.__contains__, work.engines):
        runs = results[engine] = (
            run_peer(bench, work, engine)
            if engine in PEERS
            else [run_native(bench, work, engine) for _ in range(bench.runs)]
        )
        for run in runs:
            assert run.answer == expected, f"{TITLES[engine]} gives another answer than Weir"
            run.answer.clear()
        efficiency = [work.records / run.cpu_seconds for run in runs]
        if engine == "weir" or engine in PEERS:
            bench.efficiency.setdefault(work.title, {})[TITLES[engine]] = efficiency
        row(
            TITLES[engine],
            spread([value / 1000 for value in efficiency]),
            spread([work.records / run.seconds / 1000 for run in runs]),
            number(max(run.peak_mb for run in runs)),
        )
    return results


def judge(
    bench: Bench,
    results: dict[str, list[Run]],
    what: str,
    least: float,
    *others: str,
    engine: str = "weir",
    cost: Callable[[Run], float] = lambda run: run.cpu_seconds,
) -> None:
    """The cost of the best of `others` over that of `engine`, if they all ran."""
    if {engine, *others} <= results.keys():
        medians = {name: statistics.median(map(cost, runs)) for name, runs in results.items()}
        bench.at_least(what, min(medians[name] for name in others) / medians[engine], least)


def judge_clients(bench: Bench, results: dict[str, list[Run]], title: str, least: float) -> None:
    judge(bench, results, f"{title}: over the librdkafka loop", least, "client_loop")
    what = f"{title}, receivers: over the group loop"
    judge(bench, results, what, 0.7, "group_loop", engine="receivers")


BIG_THREE = (*SPARKS, "flink")
CLIENTS = ("receivers", "client_loop", "group_loop")


def filter_(bench: Bench) -> None:
    for title, more, feed in (("Filter", CLIENTS, []), ("Filter, LZ4", (), ["--compression=lz4"])):
        engines = ["weir", *BIG_THREE, "fetch_loop", *more]
        flags = ["--contains=river"]
        work = Work(title, "filter", "weir-filtercount", engines, bench.records, flags, feed)
        results = compare(bench, work)
        judge(bench, results, f"{title}: over the best peer", 10, *BIG_THREE)
        judge(bench, results, f"{title}: over the fetch loop", 0.5, "fetch_loop")
        judge_clients(bench, results, title, 5)


def words(bench: Bench) -> None:
    title, engines = "Word count", ["weir", *BIG_THREE, "logged", *CLIENTS]
    results = compare(bench, Work(title, "words", "weir-wordcount", engines, bench.records // 2))
    judge(bench, results, f"{title}: over DStreams", 10, "dstreams")
    judge(bench, results, f"{title}: over the best peer", 5, *BIG_THREE)
    what = f"{title}, receivers with their log: over DStreams"
    judge(bench, results, what, 1, "dstreams", engine="logged")
    what = f"{title}: Spark's peak memory over Weir's"
    judge(bench, results, what, 10, *SPARKS, cost=lambda run: run.peak_mb)
    judge_clients(bench, results, title, 2)


def campaigns(bench: Bench) -> None:
    work = Work(
        "Campaigns",
        "campaigns",
        "weir-campaigns",
        ["weir", *BIG_THREE],
        bench.records * 3 // 10,
        flags=["--max_delay=10s"],
        feed=["--ads"],
        totals=["structured"],
    )
    results = compare(bench, work)
    judge(bench, results, "Campaigns: over DStreams", 10, "dstreams")
    judge(bench, results, "Campaigns: over the best peer", 5, *BIG_THREE)


def keys(bench: Bench) -> None:
    work = Work(
        "Running count",
        "keys",
        "weir-wordcount",
        ["weir", *BIG_THREE],
        bench.records * 3 // 10,
        flags=["--running"],
        feed=[f"--vocabulary={bench.records // 10}", "--first_key=0"],
        checkpoint=True,
        heap="4g",
        totals=["weir", *BIG_THREE],
    )
    judge(bench, compare(bench, work), "Running count: over the best peer", 5, *BIG_THREE)


def mirror(bench: Bench) -> None:
    peers = ["flink", "streams"]
    title, records = "Exactly-once mirror", bench.records * 3 // 10
    work = Work(title, "mirror", "weir-mirror", ["weir", *peers], records, checkpoint=True)
    judge(bench, compare(bench, work), f"{title}: over the best peer", 2, *peers)
