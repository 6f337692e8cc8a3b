"""What a batch costs the driver as executors and partitions grow. crowd.cc has the executors."""

import re
import signal
import statistics
import subprocess
import time
from contextlib import ExitStack
from typing import NamedTuple

from bench.rig import Bench, number, row, table
from bench.scale import usage
from harness.processes import Jobs


class Case(NamedTuple):
    executors: int
    partitions: int
    flag: str = ""


HTTP = "--http=127.0.0.1:0"
CASES = [
    Case(10, 10),
    Case(100, 100),
    Case(1000, 1000),
    Case(1000, 1000, HTTP),
    Case(1000, 1000, "--lanes=1000"),
    Case(100, 1000),
    Case(100, 10_000),
    Case(100, 10_000, HTTP),
]


class Crowd:
    """A driver with its executors. It is frozen between its turns."""

    def __init__(self, jobs: Jobs, case: Case, topics: str) -> None:
        self._partitions = case.partitions
        flags = [f"--listen={jobs.address}", f"--brokers={jobs.bootstrap}", f"--topics={topics}"]
        flags += [f"--checkpoint={jobs.folder}/c", f"--min_executors={case.executors}"]
        flags += ["--max_rate_per_partition=10", "--nobackpressure", "--executor_timeout=10m"]
        self.driver = jobs.start("driver", *flags, "--log_batches", *case.flag.split())
        self.driver.await_log("listening for executors")
        jobs.start("crowd", jobs.address, str(case.executors))
        self.driver.await_log(" records from ", 3)
        self.driver.signal(signal.SIGSTOP)
        self._first, self._cpu = len(self._batches()), self.driver.cpu_seconds()

    def _batches(self) -> list[tuple[int, float]]:
        """The ranges and the milliseconds of each."""
        found = re.findall(r"from (\d+) ranges in ([\d.]+) ms", self.driver.log())
        return [(int(ranges), float(ms)) for ranges, ms in found]

    def take_turn(self) -> None:
        self.driver.signal(signal.SIGCONT)
        time.sleep(1)
        self.driver.signal(signal.SIGSTOP)

    def finish(self) -> tuple[float, float]:
        """Returns the driver's CPU for a batch, and the median time of one, in milliseconds."""
        self.driver.signal(signal.SIGCONT)
        self.driver.await_log(" records from ", len(self._batches()) + 1)
        self.driver.signal(signal.SIGSTOP)
        # A batch that was frozen while it asked for offsets may have gone ahead with none.
        batches = self._batches()[self._first :]
        times = [ms for ranges, ms in batches if ranges == self._partitions]
        assert len(times) > 0.8 * len(batches), "the backlog ran out, or the broker was too slow"
        return (self.driver.cpu_seconds() - self._cpu) / len(times) * 1000, statistics.median(times)


def fill_topics(bench: Bench, records: int) -> dict[int, str]:
    """For each number of partitions, topics that have so many, with `records` in each partition."""
    topics: dict[int, str] = {}
    for count in sorted({case.partitions for case in CASES}):
        more = count - max(topics, default=0)
        topic = bench.kafka.topic(more)
        subprocess.run(bench.kafka.feed_command(topic, f"--records={more * records}"), check=True)
        topics[count] = f"{topics[count - more]},{topic}" if topics else topic
    return topics


def crowd(bench: Bench) -> None:
    turns, costs, threads = 6 + 2 * bench.runs, {}, 0
    with bench.kafka.temporary_topics(), ExitStack() as stack:
        topics = fill_topics(bench, 10 * turns + 100)
        crowds = {
            case: Crowd(
                stack.enter_context(bench.jobs("weir-crowd")), case, topics[case.partitions]
            )
            for case in CASES
        }
        # Short turns give every case the same share of the machine's good and bad moments.
        for _ in range(turns):
            for one in crowds.values():
                one.take_turn()
        table("Executors", "Partitions", "Flag", "CPU ms a batch", "A batch, ms", "The driver")
        for case, one in crowds.items():
            costs[case], median = one.finish()
            threads = max(threads, one.driver.count("task"))
            flag = "`--http`" if case.flag == HTTP else case.flag and f"`{case.flag}`"
            sizes = f"{case.executors:,}", f"{case.partitions:,}"
            row(*sizes, flag, number(costs[case]), number(median), usage([one.driver]))
    many, wide = Case(1000, 1000), Case(100, 10_000)
    what = "The driver's CPU for"
    bench.at_most(f"{what} 1,000 executors over 100", costs[many] / costs[Case(100, 100)], 12)
    bench.at_most(f"{what} 10,000 partitions over 1,000", costs[wide] / costs[Case(100, 1000)], 12)
    bench.at_most("The driver's threads, with up to 1,000 executors", threads, 49)
    for case, size in ((many, "1,000 executors"), (wide, "10,000 partitions")):
        ratio = costs[case._replace(flag=HTTP)] / costs[case]
        bench.at_most(f"{what} {size}, with `--http` over without", ratio, 1.05)
