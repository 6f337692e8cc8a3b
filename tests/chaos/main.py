"""Kills and freezes executors, drivers and servers while one job writes to several sinks."""

import argparse
import random
import tempfile
from pathlib import Path

from chaos import bucket, folder
from harness.kafka import start_kafka
from harness.minio import start_minio
from harness.postgres import start_postgres
from harness.processes import Jobs

RECORDS = 5_000_000


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--records", type=int, help=f"default: {RECORDS}")
    parser.add_argument("--mode", choices=["direct", "receiver"], default="direct")
    parser.add_argument("--state", action=argparse.BooleanOptionalAction, default=True)
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--sql", action="store_true", help="run chaos.sql instead of the C++ job")
    job.add_argument(
        "--bucket",
        action="store_true",
        help="run bucket.sql, with its checkpoint and three tables in MinIO, which has faults too",
    )
    parser.add_argument("--spark", action="store_true", help="Spark reads a table of --bucket too")
    parser.add_argument("--kafka", metavar="X.Y.Z", help="another version of Kafka, such as 3.9.1")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    options = parser.parse_args()
    if (options.sql or options.bucket) and not options.state:
        parser.error("the SQL jobs always have state; drop --no-state")
    if options.bucket and options.records:
        parser.error(f"--bucket sends {bucket.RATE} records a second until the end; drop --records")
    if options.spark and not options.bucket:
        parser.error("only the job of --bucket writes a table; add that, or drop --spark")
    return options


def main() -> None:
    options = parse_options()
    home, rng = Path(tempfile.mkdtemp(prefix="weir-chaos-")), random.Random(options.seed)
    print(f"--seed={options.seed}; logs and files are in {home}")
    version = [f"--version={options.kafka}"] if options.kafka else []
    with start_kafka(home / "kafka", 3, *version) as kafka:
        if options.bucket:
            with start_minio() as minio, Jobs(home, kafka.bootstrap) as jobs:
                bucket.run(kafka, minio, jobs, rng, options.faults, options.mode, options.spark)
            return
        with start_postgres() as postgres, Jobs(home, kafka.bootstrap) as jobs:
            folder.run(
                kafka,
                postgres,
                jobs,
                rng,
                options.faults,
                options.records or RECORDS,
                options.mode,
                options.state,
                blackouts=True,
                sql=options.sql,
            )


if __name__ == "__main__":
    main()
