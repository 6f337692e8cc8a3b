"""`weir sql -e`: a first look at a topic.

A topic's sample and the query itself each run as an ordinary job, in a process of its own, so that
they take every flag that a job does, logins among them.
"""

from __future__ import annotations

import base64
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from itertools import islice, pairwise
from pathlib import Path

from sqlglot import exp
from sqlglot.tokens import TokenType

from weir._native import TaskError
from weir._sql.database import Database, blaming
from weir._sql.names import is_call
from weir._sql.script import Script, literal, quoted
from weir._sql.types import Type, typed
from weir._sql.windows import PARAMETERS
from weir.formats import Avro, Protobuf

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 16 << 20
_REGISTRY_FLAG = "--schema_registry="
_VARIABLE = "SCHEMA_REGISTRY"
# The sample is of the topic's start, and these would move it or leave a trace.
_NOT_FOR_SAMPLES = (
    "--start",
    "--until",
    "--group",
    "--checkpoint",
    "--nodrain",
    "--drain",
    "--http",
    "--progress_log",
)


class _Runner:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._file = command, folder / "query.sql"

    def lines(self, text: str, flags: Sequence[str]) -> Generator[str, None, None]:
        """The job ends when this is closed. If it fails, so does this process."""
        self._file.write_text(text, encoding="utf-8")
        names = {flag.partition("=")[0] for flag in flags}
        defaults = ["--drain"] * names.isdisjoint(["--drain", "--nodrain"])
        defaults += [
            it
            for it in ("--log_level=warning", "--executors=1")
            if it.partition("=")[0] not in names
        ]
        command = [*self._command, str(self._file), "local", *defaults, *flags]
        with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as job:
            assert job.stdout is not None
            try:
                yield from job.stdout
            except BaseException:
                job.kill()  # Its executor follows.
                raise
        if job.returncode != 0:
            sys.exit(job.returncode)


def _sample(runner: _Runner, topic: str, flags: Sequence[str]) -> list[bytes]:
    text = (
        f"CREATE TABLE t (value BLOB) WITH (connector = 'kafka', topic = {literal(topic)}, format = 'bytes');"
        " SELECT value FROM t WHERE value IS NOT NULL"
    )
    values: list[bytes] = []
    size = 0
    with closing(
        runner.lines(text, [it for it in flags if not it.startswith(_NOT_FOR_SAMPLES)])
    ) as lines:
        for line in islice(lines, _SAMPLE_RECORDS):
            values.append(base64.b64decode(json.loads(line)["value"]))
            if (size := size + len(line)) > _SAMPLE_BYTES:
                break
    if not values:
        raise ValueError(
            f"topic {topic} has no records to find its columns in; put a CREATE TABLE before the query"
        )
    return values


def _object_in(value: bytes) -> dict[str, object] | None:
    try:
        found = json.loads(value[5:] if value.startswith(b"\0") else value)
    except (ValueError, RecursionError):
        return None
    if isinstance(found, dict) and found.keys() == {"schema", "payload"}:
        found = found["payload"]
    return found if isinstance(found, dict) else None


def _columns_of(
    database: Database, topic: str, values: Sequence[bytes], registry: str, folder: Path
) -> tuple[str, list[tuple[str, Type]]]:
    """The settings of its format, and its columns."""
    objects = [it for it in map(_object_in, values) if it]
    if 2 * len(objects) > len(values):
        file = folder / "sample.json"
        file.write_text("\n".join(map(json.dumps, objects)))
        with blaming(None, f"cannot find the columns of {topic}: "):
            rows = database.query(
                f"FROM read_json({literal(str(file))}, sample_size = -1, map_inference_threshold = -1, field_appearance_threshold = 0)"
            )
        return "format = 'json'", list(zip(rows.columns, map(typed, rows.types), strict=True))
    if not all(value.startswith(b"\0") for value in values):
        is_text = all(value.decode(errors="replace").encode() == value for value in values)
        return f"format = '{'text' if is_text else 'bytes'}'", [
            ("value", Type("TEXT" if is_text else "BLOB"))
        ]
    if not registry:
        raise ValueError(f"topic {topic} looks like Avro or Protobuf; pass {_REGISTRY_FLAG}URL")
    errors = []
    for format in (Avro, Protobuf):
        try:
            schema = format(schema_registry=registry)._columns(topic)
        except (ValueError, TaskError) as error:
            errors.append(str(error))
            continue
        settings = f"format = '{format.__name__.lower()}', schema_registry = '${{{_VARIABLE}}}'"
        return settings, list(zip(schema.names, database.types_of(schema), strict=True))
    raise ValueError("; ".join(dict.fromkeys(errors)))


def _undeclared(script: Script, query: exp.Expr) -> list[str]:
    """The tables of the query that nothing defines."""
    known = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    for before, token in pairwise(script.tokens):
        if before.token_type in (TokenType.TABLE, TokenType.VIEW):
            known.add(token.text.lower())
    used = [it for it in query.find_all(exp.Table) if isinstance(it.this, exp.Identifier)]
    calls = [it for it in query.walk() if is_call(it, *PARAMETERS) and it.expressions]
    names = [
        it.name for it in (*used, *(call.expressions[0] for call in calls)) if not it.args.get("db")
    ]
    return [name for name in dict.fromkeys(names) if name and name.lower() not in known]


def run(launcher: Sequence[str], printing: str, arguments: Sequence[str]) -> None:
    if not arguments:
        raise ValueError("-e needs a query, such as -e 'SELECT * FROM sales LIMIT 10'")
    text, *flags = arguments
    registry = next(
        (it.removeprefix(_REGISTRY_FLAG) for it in flags if it.startswith(_REGISTRY_FLAG)), ""
    )
    flags = [it for it in flags if not it.startswith(_REGISTRY_FLAG)]
    if registry:
        os.environ[_VARIABLE] = registry  # It may hold a password.
    script = Script(text, "the query")
    with script.locating(0):
        last = (script.statements() or [[]])[-1]
        if not last or last[0].token_type in (TokenType.CREATE, TokenType.INSERT):
            raise ValueError(
                "-e prints the rows of a SELECT; put a job that inserts them in a file"
            )
        topics = _undeclared(script, script.parse(last))
    limit = None
    if last[2:] and last[-2].token_type == TokenType.LIMIT and last[-1].text.isdecimal():
        limit, text = int(last[-1].text), text[: last[-2].start]
    with tempfile.TemporaryDirectory() as name:
        runner, database = _Runner([*launcher, printing], Path(name)), Database()
        for topic in topics:
            settings, columns = _columns_of(
                database, topic, _sample(runner, topic, flags), registry, Path(name)
            )
            listed = ", ".join(f"{quoted(column)} {kind}" for column, kind in columns)
            table = f"CREATE TABLE {quoted(topic)} ({listed}) WITH (connector = 'kafka', topic = {literal(topic)}, {settings});"
            print(table, file=sys.stderr)
            text = f"{table} {text}"  # On the same line, so that errors keep their lines.
        with closing(runner.lines(text, flags)) as lines, suppress(BrokenPipeError):
            for line in islice(lines, limit):
                os.write(sys.stdout.fileno(), line.encode())
