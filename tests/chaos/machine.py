"""Clocks and disks that only a job's processes have, so that a test may set and fill them."""

import mmap
import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BIN, wait_for


class Clock:
    """The time of day of the processes that are started with `variables`. See clock_shim.cc."""

    def __init__(self, file: Path) -> None:
        file.write_bytes(bytes(16))
        with file.open("r+b") as opened:
            self._numbers = memoryview(mmap.mmap(opened.fileno(), 0)).cast("q")
        self.variables = {
            "LD_PRELOAD": "libweir_clock_shim.so",  # It takes no path with a space.
            "LD_LIBRARY_PATH": str(BIN),
            "CHAOS_CLOCK": str(file),
        }

    @property
    def seconds_ahead(self) -> int:
        return self._numbers[0]

    def shift(self, seconds: int) -> None:
        self._numbers[0] += seconds

    def was_read(self) -> bool:
        """Whether a process has seen it as it now is."""
        return self._numbers[1] == self._numbers[0]


class Disk:
    """A file system in memory. The caller must have a mount namespace of its own."""

    _ROOMY = "size=2g,nr_inodes=1m"

    def __init__(self, path: Path) -> None:
        self.path = path
        path.mkdir()
        subprocess.run(["mount", "-t", "tmpfs", "-o", self._ROOMY, "none", path], check=True)

    def _resize(self, limits: str) -> bool:
        command = ["mount", "-o", f"remount,{limits}", str(self.path)]
        return subprocess.run(command, stderr=subprocess.DEVNULL).returncode == 0

    @contextmanager
    def full(self, inodes: bool, spare: int) -> Iterator[None]:
        """Leaves room for `spare` more blocks, or files."""

        def shrink() -> bool:
            now = os.statvfs(self.path)
            if inodes:
                return self._resize(f"nr_inodes={now.f_files - now.f_ffree + spare}")
            return self._resize(f"nr_blocks={max(now.f_blocks - now.f_bfree + spare, 1)}")

        wait_for(shrink, "a moment in which the disk's files do not grow")
        try:
            yield
        finally:
            assert self._resize(self._ROOMY)
