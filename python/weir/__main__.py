"""The command `weir`."""

from __future__ import annotations

import importlib
import sys

from weir import _native
from weir._sql import require_packages
from weir._sql.errors import SqlError

USAGE = """\
Runs SQL as a stream job. docs/sql.md has the language.

  weir sql FILE ROLE [FLAG...]    runs the job, in a role such as local, driver or executor
  weir sql FILE explain           shows its stages, and what each keeps
  weir sql FILE --help            lists the roles and the flags
  weir sql -e QUERY --brokers=A   prints the rows of a query, whose tables may be topics

-e takes a job's flags. With --nodrain it goes on with new records, and with --schema_registry=URL
it reads Avro and Protobuf."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments in (["--version"], ["sql", "--version"]):
        sys.exit(_native.main("weir", [], [], ["--version"], print))
    if {*arguments[: 3 if "-e" in arguments else 2]} & {"-h", "--help", "help"}:
        return print(USAGE)
    try:
        if arguments[:1] != ["sql"] or len(arguments) < 2:
            raise SqlError(None, USAGE)
        require_packages()
        from weir._sql import command

        # A job's processes compare their modules, whether `weir` or `python -m weir` began them.
        sys.modules["__main__"].__file__ = None
        importlib.import_module("weir.__main__")
        command.run(arguments[1:])
    except ValueError as error:
        print(f"weir: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
