"""Strikes a job with faults of many kinds while it writes to several sinks, and checks them all.

It needs root or sudo, for namespaces in which it cuts links and fills disks. --bucket does not.
"""

import argparse
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

from chaos import bucket, folder
from harness import BIN, ROOT
from harness.kafka import start_kafka
from harness.minio import start_minio
from harness.postgres import start_postgres
from harness.processes import Jobs


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/chaos", description=__doc__)
    parser.add_argument("--faults", type=int, default=200, help="how many must take effect")
    parser.add_argument("--only", default="", metavar="REGEX", help="the faults with such names")
    parser.add_argument("--rate", type=int, default=2000, help="records a second")
    parser.add_argument("--mode", choices=["direct", "receiver"], default="direct")
    parser.add_argument("--state", action=argparse.BooleanOptionalAction, default=True)
    job = parser.add_mutually_exclusive_group()
    job.add_argument("--python", action="store_true", help="run job.py instead of the C++ job")
    job.add_argument("--sql", action="store_true", help="run chaos.sql instead of the C++ job")
    job.add_argument(
        "--bucket",
        action="store_true",
        help="run bucket.sql, with its checkpoint and three tables in MinIO, which has faults too",
    )
    parser.add_argument("--spark", action="store_true", help="Spark reads a table of --bucket too")
    parser.add_argument("--kafka", metavar="X.Y.Z", help="another version of Kafka, such as 3.9.1")
    parser.add_argument("--seed", type=int, default=random.randrange(2**32))
    parser.add_argument("--in_namespaces", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if (options.python or options.sql or options.bucket) and not options.state:
        parser.error("only the C++ job can do without state; drop --no-state")
    if options.bucket and options.only:
        parser.error("--bucket always has all of its faults; drop --only")
    if options.spark and not options.bucket:
        parser.error("only the job of --bucket writes a table; add that, or drop --spark")
    return options


def start_again_in_namespaces(version: list[str]) -> None:
    """Whatever the test starts, mounts and blocks then ends with them."""
    subprocess.run([ROOT / "scripts" / "kafka", "fetch", *version], check=True)
    command = ["sudo"] * (os.geteuid() != 0)
    command += ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    command += ["env", f"PYTHONPATH={ROOT}/tests", f"WEIR_BIN={BIN}"]
    command += [f"TMPDIR={tempfile.gettempdir()}"]
    # As the first process, the shell collects the brokers that are killed.
    command += ["sh", "-c", 'ip link set lo up && "$@"; exit', "sh"]
    command += [sys.executable, "-B", "-u", *sys.argv, "--in_namespaces"]
    os.execvp(command[0], command)


def main() -> None:
    options = parse_options()
    version = [f"--version={options.kafka}"] if options.kafka else []
    if not options.bucket and not options.in_namespaces:
        start_again_in_namespaces(version)
    home = Path(tempfile.mkdtemp(prefix="weir-chaos-"))
    print(f"--seed={options.seed}; the logs, and faults.log, are in {home}")
    size = (options.seed, options.faults, options.rate)
    with start_kafka(home / "kafka", 3, *version) as kafka:
        if options.bucket:
            with start_minio() as minio, Jobs(home, kafka.bootstrap) as jobs:
                bucket.run(kafka, minio, jobs, *size, options.mode, options.spark)
            return
        chosen = folder.Options(
            *size,
            language="SQL" if options.sql else "Python" if options.python else "C++",
            mode=options.mode,
            state=options.state,
            in_namespaces=True,
            only=options.only,
        )
        with start_postgres() as postgres, Jobs(home, kafka.bootstrap) as jobs:
            folder.run(kafka, postgres, jobs, chosen)


if __name__ == "__main__":
    main()
