"""One job from JSON in Kafka to Parquet files, on Weir and on Spark Structured Streaming."""

import shutil
import statistics
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pyarrow.parquet as pq

from bench.drain import Run, await_peak_mb, read_through, rounds_of, timed
from bench.installed import install, start_local
from bench.peers import start_python_peer
from bench.rig import Bench, number, row, spread, table
from bench.throughput import TITLES
from harness.tables import duckdb_connection

COLUMNS = ("user_id", "page_id", "ad_id", "ad_type", "event_type", "ip_address", "event_time")


def take_contents(folder: Path) -> Counter[str]:
    """Sums up the files, in a way that does not depend on the rows' order, and deletes them."""
    files = list(folder.glob("*.parquet"))
    for file in files:
        if (metadata := pq.read_metadata(file)).num_rows:
            assert metadata.row_group(0).column(0).compression == "ZSTD", file
    whole = " AND ".join(f"{name} IS NOT NULL" for name in COLUMNS)
    query = (
        f"SELECT count(*), count_if({whole}), sum(hash({', '.join(COLUMNS)})) FROM read_parquet(?)"
    )
    [(rows, full, checksum)] = (
        duckdb_connection().sql(query, params=[list(map(str, files))]).fetchall()
    )
    assert full == rows, "a field was not parsed"
    size = sum(file.stat().st_size for file in files)
    shutil.rmtree(folder)
    return Counter(rows=rows, checksum=checksum, files=len(files), bytes=size)


def run_weir(bench: Bench, topic: str, engine: str) -> Run:
    """Start-up and exit count."""
    read_through(bench, topic)
    script = [str(Path(__file__).with_name("to_parquet.py"))]
    with bench.jobs("python") as jobs:
        flags = ["--drain", f"--topics={topic}", f"--checkpoint={jobs.folder}/c"]
        flags.append(f"--output_dir={jobs.folder}/events")
        pandas = engine == "pandas"
        _, run = timed(lambda: start_local(bench, jobs, script, *flags, with_pandas=pandas))
    return replace(run, answer=take_contents(jobs.folder / "events"))


def run_spark(bench: Bench, topic: str) -> list[Run]:
    with bench.jobs("python") as jobs:
        output = jobs.folder / "events"
        settings = {"work": "parquet", "topic": topic, "output_topic": str(output)}
        process = start_python_peer(jobs, "pyspark", "1g", runs=bench.runs, **settings)
        peak = await_peak_mb(process)
        process.wait()
    runs = [
        Run(seconds, cpu, peak, take_contents(Path(f"{output}-{index}")))
        for index, (_, seconds, cpu) in enumerate(rounds_of(process))
    ]
    assert len(runs) > bench.runs, process.log()
    return runs[-bench.runs :]


def parquet(bench: Bench) -> None:
    records = bench.records // 2
    topic = bench.preloaded(records, "--ads")
    install(bench)
    expected = run_weir(bench, topic, "python").answer  # This also warms the broker up.
    title = f"JSON to Parquet, {records:,} records"
    table(title, "K records a CPU-second", "K records a second", "Peak MB", "Files", "Their MB")
    cpu = {}
    for engine in filter(bench.engines.__contains__, ("python", "pandas", "pyspark")):
        runs = (
            run_spark(bench, topic)
            if engine == "pyspark"
            else [run_weir(bench, topic, engine) for _ in range(bench.runs)]
        )
        for run in runs:
            assert run.answer["rows"] == records, (
                f"{TITLES[engine]} wrote {run.answer['rows']} rows"
            )
            assert run.answer["checksum"] == expected["checksum"], f"{TITLES[engine]}'s rows differ"
        row(
            TITLES[engine],
            spread([records / run.cpu_seconds / 1000 for run in runs]),
            spread([records / run.seconds / 1000 for run in runs]),
            number(max(run.peak_mb for run in runs)),
            runs[-1].answer["files"],
            number(runs[-1].answer["bytes"] / 2**20),
        )
        cpu[engine] = statistics.median(run.cpu_seconds for run in runs)
    if {"python", "pyspark"} <= cpu.keys():
        bench.at_least(
            "JSON to Parquet: over Structured Streaming", cpu["pyspark"] / cpu["python"], 3
        )
