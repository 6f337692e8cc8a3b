"""Running a job from its command line."""

from __future__ import annotations

import glob
import io
import os
import signal
import site
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

from weir import _native
from weir.flags import reset_flags
from weir.job import Job, builder

# What started this script, up to its own arguments. The script may go on to change sys.argv.
_LAUNCH = sys.orig_argv[1 : len(sys.orig_argv) - len(sys.argv) + 1]
_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def main(build: Callable[[Job], object]) -> NoReturn:
    """Runs the role that the command line names, such as `local`, and exits with its status.

    Every process of the job runs the same script, and calls `build` to make the same graph.
    """
    script = Path(getattr(sys.modules["__main__"], "__file__", "")).resolve()
    if not script.is_file():
        sys.exit("weir.main needs a script in a file, which its executors can run too")
    is_module = sys.modules["__main__"].__spec__ is not None
    command = [sys.executable, *_LAUNCH[:-1], _LAUNCH[-1] if is_module else str(script)]
    run(script, command, sys.argv[1:], build)


def run(
    script: Path, command: list[str], arguments: list[str], build: Callable[[Job], object]
) -> NoReturn:
    """`command` starts the script again, up to its arguments."""
    # An executor may be killed, or start afresh, with no chance to flush.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    reset_flags()
    # The engine holds these signals back for its own thread. Otherwise they end a process.
    _release_signals()
    os.register_at_fork(after_in_child=_release_signals)
    status = _native.main(script.name, command, _code_files(script), arguments, builder(build))
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)  # Drops one that came while the job was stopping.
    _release_signals()
    sys.exit(status)


def _release_signals() -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)


def _code_files(script: Path) -> list[str]:
    """The script, the modules that it has imported from its own folder, and Weir's."""
    folder = os.path.join(script.parent, "")
    # A virtual environment may be in that folder too.
    homes = (sys.prefix, sys.base_prefix, site.getusersitepackages())
    installed = tuple(os.path.join(home, "") for home in homes if home.startswith(folder))
    files = [str(script)]
    package = os.path.join(os.path.dirname(__file__), "")
    for _, module in sorted(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if not isinstance(file, str):
            continue
        if file.startswith(folder) and not file.startswith((*installed, package)):
            files.append(file)
    # Some of these are imported only once the job has been built.
    weirs = sorted(glob.glob("**/*.py", root_dir=package, recursive=True))
    return [*files, _native.__file__, *(package + name for name in weirs)]
