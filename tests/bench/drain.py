"""Has one engine read a preloaded topic to its end, and measures that."""

import re
import resource
import subprocess
import tempfile
import time
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bench.installed import start_local
from bench.peers import PYTHON_PEERS, start_peer, start_python_peer
from bench.rig import PARTITIONS, Bench
from harness import BIN
from harness.processes import Jobs, Process, sum_counts

MOST_WARM_UP_ROUNDS = 8  # As in Rounds.java and rounds.py.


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
    tls: bool = False

    @property
    def writes(self) -> bool:
        return self.name in ("mirror", "redact", "actions")

    @property
    def joins(self) -> bool:
        return self.name in ("interval", "table")

    def topic(self, bench: Bench) -> str:
        if self.joins:
            return bench.joined(self.records, self.name)
        if self.name == "redact":
            return bench.orders(self.records)
        return bench.preloaded(self.records, *self.feed)


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    answer: Counter[str]


def family_of(process: Process) -> list[int]:
    """Its id, and then those of its children."""
    pid = process.popen.pid
    return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]


def await_peak_mb(process: Process) -> float:
    """Waits for its end. A page that it and its children share counts once."""
    peak, deadline = 0, time.monotonic() + 1200
    while process.running():
        assert time.monotonic() < deadline, f"it did not end\n{process.log()}"
        with suppress(OSError, IndexError):  # Any of them may just have ended.
            texts = [Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family_of(process)]
            peak = max(peak, sum(int(re.findall(r"Pss:\s*(\d+)", text)[0]) for text in texts))
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(0.1)
    return peak / 1024


def contents(bench: Bench, work: Work, topic: str) -> Counter[str]:
    """Sums up the topic's committed records, in a way that does not depend on their order."""
    bench.kafka.await_stable(topic)
    if work.name == "redact":
        sums = [zlib.crc32(m.key() + m.value()) for m in bench.kafka.read(topic)]
        return Counter(records=len(sums), checksum=sum(sums))
    program, *flags = [work.program, "--sum_up"] if work.name == "actions" else ["weir-wordcount"]
    with bench.jobs(program) as jobs:
        return sum_counts(jobs.drain(f"--topics={topic}", "--nobackpressure", *flags).lines())


def answer_of(bench: Bench, work: Work, engine: str, lines: list[str], copy: str) -> Counter[str]:
    if work.writes:
        return contents(bench, work, copy)
    if engine not in work.totals:
        return sum_counts(lines)
    totals = dict(line.rsplit("\t", 1) for line in lines)
    return Counter({key: int(total) for key, total in totals.items()})


def floor_command(bench: Bench, topic: str) -> list[str]:
    return [str(BIN / "weir-floor-loop"), *bench.kafka.bootstrap.split(":"), topic, str(PARTITIONS)]


def read_through(bench: Bench, topic: str) -> None:
    """The first read of a topic that has been idle costs several times as much as the next."""
    subprocess.run(floor_command(bench, topic), check=True, stdout=subprocess.DEVNULL)


def start_native(bench: Bench, jobs: Jobs, work: Work, engine: str, copy: str) -> Process:
    topic = work.topic(bench)
    if engine == "floor_loop":
        return jobs.spawn([*floor_command(bench, topic), *([copy] if copy else [])])
    flags = [*work.flags, *([f"--output_topic={copy}"] if copy else [])]
    if engine.endswith("_loop"):
        flags += [f"--brokers={bench.kafka.bootstrap}", f"--topic={topic}"]
        flags += [f"--partitions={PARTITIONS}", f"--records={work.records}"]
        flags += [f"--group={bench.kafka.name()}"] if engine == "group_loop" else []
        return jobs.spawn([str(BIN / "weir-bare-loop"), *flags])
    if engine in ("receivers", "logged"):
        flags.append("--mode=receiver")
    if engine == "librdkafka":
        flags.append("--producer=librdkafka")
    if work.checkpoint or engine == "logged":
        flags.append(f"--checkpoint={tempfile.mkdtemp(dir=jobs.folder)}")
    properties = "compression.type=lz4\n" if work.name == "redact" else ""
    if work.tls:
        properties += f"security.protocol=SSL\nssl.ca.location={bench.authority}\n"
        jobs.bootstrap = bench.tls_address
    (jobs.folder / "properties").write_text(properties)
    flags.append(f"--kafka_config={jobs.folder}/properties")
    flags += ["--drain", f"--topics={topic}"]
    if engine in ("python", "pandas"):
        script = Path(__file__).with_name(f"{work.name}.py")
        return start_local(bench, jobs, [str(script)], *flags, with_pandas=engine == "pandas")
    return jobs.local(*flags)


def timed(start: Callable[[], Process]) -> tuple[Process, Run]:
    """Measures a process and its children from start to exit. The answer is left empty."""
    began, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    process = start()
    peak = await_peak_mb(process)
    seconds, after = time.monotonic() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return process.wait(), Run(seconds, cpu, peak, Counter())


def run_native(bench: Bench, work: Work, engine: str) -> Run:
    """Start-up and exit count."""
    copy = bench.kafka.topic(PARTITIONS) if work.writes else ""
    for suffix in ("", "-right") if work.joins else ("",):
        read_through(bench, work.topic(bench) + suffix)
    with bench.jobs(work.program) as jobs:
        process, run = timed(lambda: start_native(bench, jobs, work, engine, copy))
    answer = answer_of(bench, work, engine, process.lines(), copy)
    if copy:
        bench.kafka.delete(copy)
    return replace(run, answer=answer)


def rounds_of(peer: Process) -> list[tuple[str, float, float]]:
    """What it printed in each round, and that round's time and CPU time."""
    output = peer.stem.with_suffix(".out").read_text()
    parts = re.split(r"^# (\S+) (\S+)\n", output, flags=re.MULTILINE)
    return list(zip(parts[::3], map(float, parts[1::3]), map(float, parts[2::3]), strict=False))


def run_peer(bench: Bench, work: Work, engine: str) -> list[Run]:
    """Its rounds follow each other, so each warms the topic up for the next.

    Raises MemoryError if the heap is too small for the job.
    """
    name = bench.kafka.name()
    copies = [f"{name}-{index}" for index in range(MOST_WARM_UP_ROUNDS + bench.runs)]
    for copy in copies if work.writes else []:
        bench.kafka.topic(PARTITIONS, name=copy)
    settings: dict[str, object] = {"topic": work.topic(bench), "output_topic": name}
    if work.tls:
        settings |= {"brokers": bench.tls_address, "authority": bench.authority}
    with bench.jobs(work.program) as jobs:
        settings |= {"work": work.name, "records": work.records, "runs": bench.runs}
        start = start_python_peer if engine in PYTHON_PEERS else start_peer
        process = start(jobs, engine, work.heap, **settings)
        peak = await_peak_mb(process)
        output = process.stem.with_suffix(".out").read_text()
        if "OutOfMemoryError" in output + process.log():
            raise MemoryError(f"{engine} needs more than a heap of {work.heap}")
        process.wait()
    rounds = list(zip(rounds_of(process), copies, strict=False))
    assert len(rounds) > bench.runs, process.log()
    runs = [
        Run(seconds, cpu, peak, answer_of(bench, work, engine, text.splitlines(), copy))
        for (text, seconds, cpu), copy in rounds[-bench.runs :]
    ]
    for copy in copies if work.writes else []:
        bench.kafka.delete(copy)
    return runs
