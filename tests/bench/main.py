"""Measures Weir and its peers on a real broker. docs/performance.md explains each benchmark."""

import argparse
from pathlib import Path

from bench import (
    batches,
    bucket,
    chart,
    crowd,
    frozen,
    latency,
    noise,
    parquet,
    python,
    recovery,
    scale,
    throughput,
)
from bench.nexmark.queries import QUERIES
from bench.nexmark.suite import nexmark
from bench.rig import row, start_bench, table

BENCHMARKS = {
    "filter": throughput.filter_,
    "words": throughput.words,
    "campaigns": throughput.campaigns,
    "keys": throughput.keys,
    "mirror": throughput.mirror,
    "json": throughput.json_,
    "joins": throughput.joins,
    "python": python.python,
    "nexmark": nexmark,
    "parquet": parquet.parquet,
    "bucket": bucket.bucket,
    "memory": throughput.memory,
    "overhead": batches.overhead,
    "latency": latency.latency,
    "start": batches.start,
    "slow_sink": batches.slow_sink,
    "backpressure": batches.backpressure,
    "noisy_commits": noise.noisy_commits,
    "recovery": recovery.recovery,
    "frozen_broker": frozen.frozen_broker,
    "blocks": scale.blocks,
    "state": scale.state,
    "partitions": scale.partitions,
    "crowd": crowd.crowd,
    "soak": scale.soak,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    every = ", ".join(BENCHMARKS)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{every}; default: all but soak")
    parser.add_argument(
        "--engines", default=",".join(throughput.TITLES), help="default: %(default)s"
    )
    parser.add_argument("--queries", default=",".join(QUERIES), help="of nexmark; default: all")
    parser.add_argument("--records", type=int, default=10_000_000, help="in the largest topic")
    parser.add_argument("--runs", type=int, default=3, help="of each measurement")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the throughput there")
    options = parser.parse_args()
    engines = options.engines.split(",")
    if unknown := set(options.names) - set(BENCHMARKS) or set(engines) - set(throughput.TITLES):
        parser.error(f"no benchmark or engine is named {unknown.pop()}; see --help")
    queries = options.queries.split(",")
    if unknown := set(queries) - set(QUERIES):
        parser.error(f"no query is named {unknown.pop()}; they are q0 to q22")
    with start_bench(options.records, options.runs, engines, queries) as bench:
        try:
            for name in options.names or list(BENCHMARKS)[:-1]:
                BENCHMARKS[name](bench)
        finally:
            table("Measure", "Result", "Target", "")
            for target in bench.targets:
                row(*target)
            if options.chart and bench.efficiency:
                chart.draw(bench.efficiency, options.chart)


if __name__ == "__main__":
    main()
