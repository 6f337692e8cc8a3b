"""Runs a Python job of Weir's as it would run after `pip install`."""

import compileall
import re
import shutil
import sys
import tomllib
from collections.abc import Sequence
from importlib.metadata import distribution

from bench.rig import Bench
from harness import PYTHON_PACKAGE, ROOT
from harness.processes import Jobs, Process


def install(bench: Bench, extra: str = "") -> None:
    """Leaves in a folder just what pip would install: Weir with its bytecode, and what it needs."""
    folder = bench.folder / "packages"
    if folder.exists():
        shutil.rmtree(folder)
    shutil.copytree(PYTHON_PACKAGE / "weir", folder / "weir")
    assert compileall.compile_dir(folder / "weir", quiet=1)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = project["dependencies"] + (project["optional-dependencies"][extra] if extra else [])
    for requirement in needed:
        package = distribution(re.findall(r"[\w.-]+", requirement)[0])
        for name in {file.parts[0] for file in package.files or []}:
            if not (folder / name).exists():
                (folder / name).symlink_to(str(package.locate_file(name)))


def start_local(
    bench: Bench, jobs: Jobs, program: Sequence[str], *flags: str, with_pandas: bool
) -> Process:
    """pyarrow imports NumPy and pandas if it finds them, as it does among the tests' packages."""
    python = [sys.executable] if with_pandas else [sys.executable, "-S"]
    jobs.environment["PYTHONPATH"] = str(bench.folder / "packages")
    log = f"--progress_log={jobs.next_progress_log()}"
    return jobs.spawn([*python, *program, "local", f"--brokers={jobs.bootstrap}", log, *flags])
