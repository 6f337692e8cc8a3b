"""A job with state, whose checkpoint is in a store that is as far away as S3."""

import math
import statistics
import time
from collections import Counter
from dataclasses import replace

from bench.batches import Batch, start_weir
from bench.drain import Run, read_through, timed
from bench.rig import PARTITIONS, Bench, number, row, spread, table
from harness.minio import Minio, start_minio
from harness.processes import Jobs
from harness.s3_proxy import Forward, Message, S3Proxy, start_s3_proxy

DELAY_MS = 30
INTERVAL_MS = 200
RATE, KEYS = 50_000, 100_000
SNAPSHOT_SECONDS = 10  # The default.
SNAPSHOTS_OF_RUN = 2
IDLE_SECONDS = 10
PARTS = ("log", "state", "lease")


class Store:
    """MinIO behind the proxy. It notes each request's method, and the part that it is for."""

    def __init__(self, minio: Minio, proxy: S3Proxy) -> None:
        self._minio, self._proxy = minio, proxy
        self.requests: list[tuple[str, str]] = []
        proxy.delay = DELAY_MS / 1000
        proxy.inject(self._note, times=math.inf)

    def _note(self, request: Message, forward: Forward) -> Message:
        method, target, _ = request.line.replace("%2F", "/").split()
        part = next((it for it in ("log", "state") if f"job/{it}/" in target), "lease")
        self.requests.append((method, part))
        return forward(request)

    def checkpoint(self, jobs: Jobs) -> str:
        """The flag for a new one, which `jobs` can then reach."""
        jobs.environment |= self._proxy.environment
        return f"--checkpoint=s3://{self._minio.bucket()}/job"


def bucket(bench: Bench) -> None:
    with start_minio() as minio, start_s3_proxy(minio.port) as proxy:
        store = Store(minio, proxy)
        backlog(bench, store)
        steady(bench, store)


def drain(bench: Bench, topic: str, store: Store | None) -> Run:
    read_through(bench, topic)
    with bench.jobs("weir-wordcount") as jobs:
        checkpoint = store.checkpoint(jobs) if store else f"--checkpoint={jobs.folder}/c"
        flags = ["--running", "--drain", f"--topics={topic}", checkpoint]
        process, run = timed(lambda: jobs.local(*flags))
    printed = process.stem.with_suffix(".out")
    with printed.open() as lines:
        totals = dict(line.split() for line in lines)
    printed.unlink()
    return replace(run, answer=Counter({key: int(total) for key, total in totals.items()}))


def backlog(bench: Bench, store: Store) -> None:
    table("A backlog", "Keys", "In a folder, s", "In a bucket, s", "Requests")
    # The first, with next to nothing to do, shows what a start and a stop cost.
    for records, repeats in ((1000, 10), (bench.records, 100), (bench.records, 10)):
        keys = math.ceil(records / repeats)
        topic = bench.preloaded(records, f"--vocabulary={keys}", "--first_key=0")
        expected = Counter(f"key-{n % keys}" for n in range(records))
        in_folder: list[float] = []
        in_bucket: list[float] = []
        store.requests.clear()
        for seconds, place in [(in_folder, None), (in_bucket, store)] * bench.runs:
            run = drain(bench, topic, place)
            assert run.answer == expected, "the totals are wrong"
            seconds.append(run.seconds)
        requests = number(len(store.requests) / bench.runs)
        row(f"{records:,} records", f"{keys:,}", spread(in_folder), spread(in_bucket), requests)
        if records == bench.records:
            ratio = statistics.median(in_folder) / statistics.median(in_bucket)
            bench.at_least(
                f"A backlog of {keys:,} keys: a bucket's speed over a folder's", ratio, 0.8
            )


def steady(bench: Bench, store: Store) -> None:
    topic, seconds = bench.kafka.topic(PARTITIONS), SNAPSHOTS_OF_RUN * SNAPSHOT_SECONDS * bench.runs
    with bench.jobs("weir-wordcount") as jobs:
        flags = ["--running", f"--topics={topic}", f"--batch_interval={INTERVAL_MS}ms"]
        job = start_weir(jobs, *flags, store.checkpoint(jobs))
        feed = [f"--rate={RATE}", f"--vocabulary={KEYS}", "--first_key=0"]
        feeder = jobs.spawn(bench.kafka.feed_command(topic, *feed))
        job.await_records(2 * KEYS)
        first = len(job.batches())
        store.requests.clear()
        time.sleep(seconds)
        busy, batches = Counter(store.requests), job.batches()[first:]
        feeder.kill()
        job.await_records(sum(bench.kafka.offsets(topic).values()))
        time.sleep(SNAPSHOT_SECONDS + 2)  # The last rows still have their snapshot to come.
        store.requests.clear()
        time.sleep(IDLE_SECONDS)
        idle = Counter(store.requests)
        job.stop()
    report_ticks(bench, batches, seconds)
    report_requests(bench, busy, len(batches), idle)


def report_ticks(bench: Bench, batches: list[Batch], seconds: float) -> None:
    table("Records a second", "Interval, ms", "Running, ms", "From its tick, ms", "Ticks served")
    ticks = (batches[-1]["time_ms"] - batches[0]["time_ms"]) / INTERVAL_MS + 1
    # A job that had stalled before the end would otherwise have served all of its ticks.
    served = len(batches) / max(ticks, seconds * 1000 / INTERVAL_MS - 1)
    rate = sum(batch["records"] for batch in batches) / seconds
    running = [batch["processing_ms"] for batch in batches]
    times = [batch["scheduling_ms"] + batch["processing_ms"] for batch in batches]
    row(number(rate), INTERVAL_MS, spread(running), spread(times), f"{served:.1%}")
    bench.at_least(f"Share of {INTERVAL_MS} ms ticks served, in a bucket", served, 0.99)


def report_requests(
    bench: Bench, busy: Counter[tuple[str, str]], batches: int, idle: Counter[tuple[str, str]]
) -> None:
    table("Requests", "For", "For each batch", "In an idle minute")
    for method, part in sorted(busy | idle, key=lambda it: (PARTS.index(it[1]), it[0])):
        each, minute = busy[method, part] / batches, idle[method, part] * 60 / IDLE_SECONDS
        row(method, f"the {part}", number(each), number(minute))
    # A snapshot has an entry of its own, and the count may end in the midst of a batch.
    puts = busy["PUT", "log"] - SNAPSHOTS_OF_RUN * bench.runs - 1
    bench.at_most("PUTs to the log for each batch, apart from snapshots", puts / batches, 1)
    others = sum(count for (_, part), count in idle.items() if part != "lease")
    bench.at_most("An idle job's requests, other than for its lease", others, 0)
