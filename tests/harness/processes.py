"""Weir's processes, with their output in files."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from harness import BIN, PYTHON_PACKAGE, wait_for
from harness.claims import try_claim


def _own_ports() -> Iterator[int]:
    """Every second port, from blocks that this process keeps for as long as it lives."""
    # Below those that the system hands to clients, which could take one in the middle of a restart.
    with ExitStack() as blocks:
        for first in range(20_000, 29_000, 100):
            if block := try_claim(f"ports-{first}"):
                blocks.enter_context(block)
                yield from range(first, first + 100, 2)


_PORTS = _own_ports()


def free_port() -> int:
    """A port that no other test is given. The next one is free too, as Kafka needs two."""
    for port in _PORTS:
        with socket.socket() as first, socket.socket() as second, suppress(OSError):
            first.bind(("127.0.0.1", port))
            second.bind(("127.0.0.1", port + 1))
            return port
    raise OSError("no free port")


def free_address() -> str:
    return f"127.0.0.1:{free_port()}"


def whole_lines(path: Path) -> list[str]:
    """Leaves out a line that is still being written."""
    return path.read_text(errors="replace").split("\n")[:-1] if path.exists() else []


def sum_counts(lines: list[str]) -> Counter[str]:
    """Adds up lines of "word<TAB>count"."""
    counts: Counter[str] = Counter()
    for line in lines:
        word, _, count = line.rpartition("\t")
        counts[word] += int(count)
    return counts


def cpu_seconds_of(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Process:
    def __init__(self, command: Sequence[str], stem: Path, environment: dict[str, str]) -> None:
        self.stem = stem
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("WEIR_")}
        with stem.with_suffix(".out").open("wb") as out, stem.with_suffix(".err").open("wb") as err:
            self.popen = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=inherited | environment,
            )

    def lines(self) -> list[str]:
        return whole_lines(self.stem.with_suffix(".out"))

    def log(self) -> str:
        return self.stem.with_suffix(".err").read_text(errors="replace")

    def batches(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in whole_lines(self.stem.with_suffix(".progress"))]

    def inputs(self) -> list[dict[str, Any]]:
        return [task for batch in self.batches() for task in batch["inputs"]]

    def running(self) -> bool:
        return self.popen.poll() is None

    def _await(self, condition: Callable[[], bool], what: str) -> None:
        wait_for(lambda: condition() or not self.running(), what)
        assert condition(), f"it ended before {what}\n{self.log()}"

    def await_log(self, text: str, times: int = 1) -> None:
        self._await(lambda: self.log().count(text) >= times, repr(text))

    def await_batches(self, count: int) -> None:
        def enough() -> bool:
            return len(whole_lines(self.stem.with_suffix(".progress"))) >= count

        self._await(enough, f"{count} batches")

    def await_records(self, count: int) -> None:
        self._await(lambda: sum(b["records"] for b in self.batches()) >= count, f"{count} records")

    def url(self) -> str:
        self.await_log("serving http://")
        return str(re.findall(r"http://[\d.:]+/", self.log())[0])

    def get(self, path: str) -> tuple[int, str]:
        try:
            with urllib.request.urlopen(self.url() + path, timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def api(self, resource: str) -> Any:
        return json.loads(self.get(f"api/v1/{resource}")[1])

    def metrics(self) -> dict[str, float]:
        lines = [line for line in self.get("metrics")[1].splitlines() if line[0] != "#"]
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines}

    def wait(self, status: int = 0, timeout: float = 200) -> "Process":
        assert self.popen.wait(timeout) == status, f"exit {self.popen.returncode}\n{self.log()}"
        return self

    def signal(self, number: signal.Signals) -> None:
        self.popen.send_signal(number)

    def stop(self) -> "Process":
        self.signal(signal.SIGTERM)
        return self.wait()

    def kill(self) -> None:
        self.popen.kill()
        self.popen.wait()

    def memory_mb(self, field: str = "VmRSS") -> float:
        status = Path(f"/proc/{self.popen.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024

    def cpu_seconds(self) -> float:
        return cpu_seconds_of(self.popen.pid)

    def count(self, what: str) -> int:
        """Of its threads ("task") or descriptors ("fd")."""
        return len(os.listdir(f"/proc/{self.popen.pid}/{what}"))

    def written_mb(self) -> float:
        counters = Path(f"/proc/{self.popen.pid}/io").read_text()
        return int(re.findall(r"wchar: (\d+)", counters)[0]) / 2**20


class Jobs:
    """Starts processes against one cluster, and ends those that are left."""

    def __init__(self, folder: Path, bootstrap: str, program: str = "weir-test-job") -> None:
        self.folder = folder
        self.bootstrap = bootstrap
        self.program = program
        self.address = free_address()
        self.environment: dict[str, str] = {}
        self._command: list[str] = []
        self.processes: list[Process] = []

    def _stem(self) -> Path:
        return self.folder / f"process-{len(self.processes)}"

    def spawn(self, command: Sequence[str]) -> Process:
        self.processes.append(Process(command, self._stem(), self.environment))
        return self.processes[-1]

    def use_script(self, script: Path) -> None:
        """Later processes run this Python job, with the build's package."""
        self._command = [sys.executable, str(script)]
        self.environment["PYTHONPATH"] = str(PYTHON_PACKAGE)

    def use_sql(self, file: Path) -> None:
        """Later processes run this file of SQL, with the build's package."""
        self._command = [sys.executable, "-m", "weir", "sql", str(file)]
        self.environment["PYTHONPATH"] = str(PYTHON_PACKAGE)

    def start(self, *arguments: str) -> Process:
        return self.spawn([*(self._command or [str(BIN / self.program)]), *arguments])

    def next_progress_log(self) -> Path:
        """Where Process.batches() will look, for the next process."""
        return self._stem().with_suffix(".progress")

    def _job_flags(self) -> list[str]:
        return [f"--brokers={self.bootstrap}", f"--progress_log={self.next_progress_log()}"]

    def local(self, *flags: str) -> Process:
        return self.start("local", *self._job_flags(), *flags)

    def drain(self, *flags: str) -> Process:
        return self.local("--drain", *flags).wait()

    def driver(self, *flags: str) -> Process:
        return self.start("driver", f"--listen={self.address}", *self._job_flags(), *flags)

    def executor(self, *flags: str) -> Process:
        return self.start("executor", f"--driver={self.address}", *flags)

    def show(self, checkpoint_flag: str) -> Any:
        """What `checkpoint show` prints, or nothing if it fails."""
        command = [str(BIN / self.program), "checkpoint", "show", checkpoint_flag]
        return json.loads(subprocess.run(command, capture_output=True).stdout or "{}")

    def __enter__(self) -> "Jobs":
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()
        for log in (process.log() for process in self.processes):
            assert "Sanitizer" not in log and "runtime error" not in log, log[-8000:]
