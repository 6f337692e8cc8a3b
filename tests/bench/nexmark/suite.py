"""Nexmark on Weir and on Flink SQL, whose every output must equal the batch answer."""

import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from bench.drain import read_through
from bench.installed import install
from bench.nexmark.answers import Answer
from bench.nexmark.engines import Cost, Flink, Task, run_weir, start_flink
from bench.nexmark.events import CYCLE, PLACES, Events
from bench.nexmark.queries import QUERIES, Query
from bench.rig import PARTITIONS, Bench, number, row, spread, table

SEED = 1
WARM_UP_SECONDS, MOST_WARM_UP_ROUNDS = 20, 8  # As in Rounds.java.
TITLES = {"weir": "Weir", "flink": "Flink SQL"}


class Inputs:
    """Makes events and fills topics, each when a query first needs it."""

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._events: dict[int, Events] = {}
        self._topics: dict[tuple[Events, str], str] = {}

    def events(self, query: Query, records: int) -> Events:
        """Enough for that many bids, or for a query with none, that many persons and auctions."""
        counted = ["bid"] if "bid" in query.tables else query.tables
        count = records // sum(len(PLACES[name]) for name in counted) * CYCLE
        if count not in self._events:
            self._events[count] = Events(count, SEED)
        return self._events[count]

    def task(self, query: Query, records: int) -> Task:
        events, side = self.events(query, records), self._bench.folder / "side.csv"
        events.write_side(side)
        topics = {name: self._topic(events, name) for name in query.tables}
        return Task(query, topics, sum(map(events.count, query.tables)), side)

    def _topic(self, events: Events, name: str) -> str:
        if (events, name) not in self._topics:
            topic = self._topics[events, name] = self._bench.kafka.topic(PARTITIONS)
            for records in events.records(name):
                self._bench.kafka.send(topic, records, linger_ms=1000, batch_size=65536)
        return self._topics[events, name]


@contextmanager
def new_output(bench: Bench, query: Query) -> Iterator[str]:
    """An empty topic, or the name of a folder."""
    if query.folders:
        folder = tempfile.mkdtemp(dir=bench.folder)
        yield folder
        shutil.rmtree(folder)
    else:
        topic = bench.kafka.topic(PARTITIONS)
        yield topic
        bench.kafka.delete(topic)


def committed_files(bench: Bench, query: Query, output: str) -> list[Path]:
    """Those in the output's folder, or one that has the rows of its topic."""
    if query.folders:
        return [path for path in Path(output).glob("dt=*/hm=*/*") if path.name[0] not in "._"]
    bench.kafka.await_stable(output)
    messages, file = bench.kafka.read(output), bench.folder / "output.json"
    with file.open("wb") as lines:
        if query.key:
            last = {message.key(): message.value() for message in messages}
            lines.writelines(value + b"\n" for value in last.values() if value is not None)
        else:
            lines.writelines(message.value() + b"\n" for message in messages)
    return [file]


def warm_up(bench: Bench, flink: Flink, task: Task) -> None:
    """Runs the query at least once, and again while the JVM is young."""
    for _ in range(MOST_WARM_UP_ROUNDS):
        with new_output(bench, task.query) as output:
            flink.run(task, output)
        if flink.busy_seconds >= WARM_UP_SECONDS:
            break


def measure(
    bench: Bench, task: Task, answer: Answer, title: str, run: Callable[[Task, str], Cost]
) -> Cost:
    with new_output(bench, task.query) as output:
        for topic in task.topics.values():
            read_through(bench, topic)
        cost = run(task, output)
        answer.check_files(committed_files(bench, task.query, output), title)
    return cost


def nexmark(bench: Bench) -> None:
    engines = [engine for engine in TITLES if engine in bench.engines]
    inputs, records = Inputs(bench), bench.records // 5
    install(bench, extra="sql")
    units = ("K records a CPU-second", "K records a second")
    headings = [f"{TITLES[engine]}, {unit}" for unit in units for engine in engines]
    table("Nexmark", "Records", *headings, "Ratio", "With Weir's start")
    ratios, with_start = {}, {}
    with ExitStack() as stack:
        flink = stack.enter_context(start_flink(bench)) if "flink" in engines else None
        for name in bench.queries:
            query = QUERIES[name]
            if query.refusal:
                row(f"{name}, {query.title}", "Weir refuses it", *[""] * (len(headings) + 2))
                continue
            task = inputs.task(query, records)
            answer = Answer(query, inputs.events(query, records))
            costs = {}
            for engine in engines:
                run: Callable[[Task, str], Cost] = partial(run_weir, bench)
                if flink and engine == "flink":
                    warm_up(bench, flink, inputs.task(query, records // 5))
                    run = flink.run
                title = f"{TITLES[engine]}, in {name},"
                costs[engine] = [
                    measure(bench, task, answer, title, run) for _ in range(bench.runs)
                ]
            cpu = {engine: [cost.cpu_seconds for cost in runs] for engine, runs in costs.items()}
            if len(engines) == 2:
                whole = [cost.cpu_seconds + cost.start_cpu_seconds for cost in costs["weir"]]
                ratios[name] = statistics.median(cpu["flink"]) / statistics.median(cpu["weir"])
                with_start[name] = statistics.median(cpu["flink"]) / statistics.median(whole)
            times = [*cpu.values(), *([cost.seconds for cost in runs] for runs in costs.values())]
            row(
                f"{name}, {query.title}",
                f"{task.records:,}",
                *(spread([task.records / seconds / 1000 for seconds in each]) for each in times),
                *(number(each[name]) if each else "" for each in (ratios, with_start)),
            )
    if ratios:
        means = [statistics.geometric_mean(each.values()) for each in (ratios, with_start)]
        row("Geometric mean", *[""] * (len(headings) + 1), *map(number, means))
        what = f"Nexmark, geometric mean of {len(ratios)} queries: over Flink SQL"
        bench.at_least(what, means[0], 5)
        worst = min(ratios, key=ratios.__getitem__)
        bench.at_least(f"Nexmark, the worst query, {worst}: over Flink SQL", ratios[worst], 2)
