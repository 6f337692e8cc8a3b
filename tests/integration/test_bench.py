import os
import sys

from harness import ROOT


def test_the_benchmark_runs_and_both_engines_agree(jobs):
    path = f"PYTHONPATH={ROOT / 'tests'}"
    bench = [sys.executable, os.fspath(ROOT / "tests/bench/bench.py")]
    run = jobs.spawn(["env", path, *bench, "throughput", "--records=50000", "--runs=1"]).wait()
    assert sum("CPU ratio" in line for line in run.lines()) == 4
