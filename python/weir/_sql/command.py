"""`weir sql FILE`."""

from __future__ import annotations

import ctypes
import signal
import sys
import textwrap
from collections.abc import Callable
from pathlib import Path

from weir import _native, program
from weir._sql import explore
from weir._sql.program import Program
from weir._sql.script import MAX_BYTES
from weir.flags import reset_flags
from weir.job import Job, builder

# For `weir sql -e`: the file after this ends in a query, whose rows are printed.
PRINTING = "--print"
_PR_SET_PDEATHSIG = 1


def launcher() -> list[str]:
    """Starts `weir sql` again. It must not find modules in the working folder."""
    return [sys.executable, *(["-S"] if sys.flags.no_site else []), "-P", "-m", "weir", "sql"]


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig") as file:
            return file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}; see weir --help") from None
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not in UTF-8; save it in that encoding") from None


def _explain(build: Callable[[Job], None]) -> None:
    reset_flags()
    stages, warnings = _native.explain(builder(build))
    for number, (name, parents, sql) in enumerate(stages):
        after = " and ".join(str(parent + 1) for parent in parents)
        print(
            "\n" * (number > 0) + f"Stage {number + 1}: {name}" + f", after {after}" * bool(after)
        )
        print(textwrap.indent("\n".join(sql), "  "))
    for warning in warnings:
        print(f"\nWarning: {warning}")


def run(arguments: list[str]) -> None:
    if "-e" in arguments:
        return explore.run([*launcher(), PRINTING], [it for it in arguments if it != "-e"])
    options = [arguments.pop(0)] if arguments[0] == PRINTING and arguments[1:] else []
    if options:  # A query that follows a quiet topic would never notice that its reader has gone.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    name, *arguments = arguments
    path, text = Path(name).resolve(), _text_of(Path(name))
    sys.path.append(str(path.parent))  # For CREATE FUNCTION.

    def build(job: Job) -> None:
        script = Program(job, text, "the query" if options else path.name, {})
        script.print_last_query() if options else script.require_inserts()
        script.finish()

    if arguments[:1] != ["explain"]:
        program.run(path, [*launcher(), *options, str(path)], arguments, build)
    if arguments[1:]:
        print(
            f"weir: explain goes by the file alone, so {' '.join(arguments[1:])} is not used",
            file=sys.stderr,
        )
    return _explain(build)
