"""The chaos job in each language, and in as many versions as a test deploys.

Each version is another build, so a driver refuses the executors of any other. The odd ones have
one more output, which gets the same rows as the folder "files".
"""

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path

from harness import BIN

# Gives a version's command up to its role, and the flags that its driver needs.
Program = Callable[[int], tuple[list[str], list[str]]]

_HERE = Path(__file__).parent
_EXTRA_SQL = """
CREATE TABLE extra WITH (connector = 'files', path = '${FOLDER}/extra', format = 'text');
INSERT INTO extra SELECT concat_ws(chr(9), part, n) FROM lines;
"""


def _write(home: Path, version: int, name: str, content: bytes) -> str:
    path = home / f"version-{version}" / name
    path.parent.mkdir()
    path.write_bytes(content)
    path.chmod(0o755)
    return str(path)


def in_cpp(home: Path, outputs: Path) -> Program:
    original = BIN / "weir-test-job"

    @cache
    def program(version: int) -> tuple[list[str], list[str]]:
        if version % 2 == 0:
            return [str(original)], []
        if version > 1:
            return program(1)  # It is large, and differs from the version before it all the same.
        path = _write(home, version, original.name, original.read_bytes() + b"version 1")
        return [path], [f"--extra_dir={outputs}/extra"]

    return program


def in_python(home: Path) -> Program:
    @cache
    def program(version: int) -> tuple[list[str], list[str]]:
        text = (_HERE / "job.py").read_text().replace("VERSION = 0", f"VERSION = {version}")
        return [sys.executable, _write(home, version, "job.py", text.encode())], []

    return program


def in_sql(home: Path, name: str) -> Program:
    @cache
    def program(version: int) -> tuple[list[str], list[str]]:
        text = f"{(_HERE / name).read_text()}{_EXTRA_SQL * (version % 2)}-- Version {version}.\n"
        return [sys.executable, "-m", "weir", "sql", _write(home, version, name, text.encode())], []

    return program
