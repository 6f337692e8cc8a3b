"""`weir sql -e`: a first look at a topic.

A topic's sample and the query itself each run as an ordinary job, in a process of its own, so that
they take every flag that a job does, logins among them.
"""

from __future__ import annotations

import base64
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice, pairwise
from pathlib import Path

from sqlglot import TokenType, exp

from weir._native import TaskError
from weir._sql import samples
from weir._sql.database import Database
from weir._sql.names import is_call
from weir._sql.outputs import CHANGE
from weir._sql.script import Script, literal, quoted
from weir._sql.windows import PARAMETERS
from weir.formats import Avro, Protobuf

_SAMPLE_RECORDS = 1000
_SAMPLE_BYTES = 16 << 20
_REGISTRY_FLAG = "--schema_registry"
_VARIABLE = "SCHEMA_REGISTRY"
# The sample is of the topic's start, and these would move it or leave a trace.
_NOT_FOR_SAMPLES = ("--start", "--until", "--group", "--checkpoint", "--http", "--progress_log")
_FOLLOWS = ("--nodrain", "--drain=false")
_DEFAULTS = ("--log_level=warning", "--executors=1", "--max_task_attempts=1")
_LOG_LINE = re.compile(r"^\S+Z (?:driver|executor) (?:error: |(?=warning: ))")
# Advice for a job that is to run for long, and about a flag that the user did not give.
_NOISE = re.compile(r"weir: warning: (state is in memory only|.*can grow until|--close_windows is)")
_NEEDS_QUOTES = re.compile(r"\b(?:FROM|JOIN)\s+(\w+(?:[.-]\w+)+)", re.IGNORECASE)


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def _pass_on(log: Iterable[str]) -> None:
    for line in log:
        line = _LOG_LINE.sub("weir: ", line.rstrip("\n"))
        if not _NOISE.match(line):
            _say(line)


class _Runner:
    def __init__(self, command: Sequence[str], folder: Path) -> None:
        self._command, self._file = command, folder / "query.sql"

    def lines(self, text: str, flags: Sequence[str]) -> Generator[str, None, None]:
        """The job ends when this is closed. If it fails, so does this process."""
        self._file.write_text(text, encoding="utf-8")
        ends = ["--drain", "--close_windows"] * set(flags).isdisjoint(_FOLLOWS)
        command = [*self._command, str(self._file), "local", *_DEFAULTS, *ends, *flags]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdout=pipe, stderr=pipe, encoding="utf-8", errors="replace"
        ) as job:
            assert job.stdout is not None
            log = threading.Thread(target=_pass_on, args=[job.stderr])
            log.start()
            try:
                yield from job.stdout
            except BaseException:
                job.kill()  # Its executor follows.
                raise
            finally:
                log.join()
        if job.returncode < 0:
            sys.exit(f"weir: the query was ended by {signal.Signals(-job.returncode).name}")
        if job.returncode > 0:
            sys.exit(job.returncode)


def _sample(runner: _Runner, topic: str, flags: Sequence[str]) -> list[bytes]:
    text = _table(topic, "value BLOB", "format = 'bytes'")
    text += f" FROM {quoted(topic)} WHERE value IS NOT NULL"
    own = [it for it in flags if not it.startswith((*_NOT_FOR_SAMPLES, *_FOLLOWS))]
    values: list[bytes] = []
    size = 0
    with closing(runner.lines(text, own)) as lines:
        for line in islice(lines, _SAMPLE_RECORDS):
            values.append(base64.b64decode(json.loads(line)["value"]))
            if (size := size + len(line)) > _SAMPLE_BYTES:
                break
    if not values:
        example = _table(topic, "value TEXT", "format = 'text'")
        raise ValueError(
            f"topic {topic} has no records to find its columns in; to wait for some, pass"
            f" --nodrain, and declare it before the query, as in {example}"
        )
    return values


def _table(topic: str, columns: str, settings: str) -> str:
    where = f"connector = 'kafka', topic = {literal(topic)}"
    return f"CREATE TABLE {quoted(topic)} ({columns}) WITH ({where}, {settings});"


def _columns_of(topic: str, values: Sequence[bytes], registry: str) -> tuple[list[str], str]:
    """Also gives the settings of its format."""
    objects = [it for it in map(samples.object_in, values) if it is not None]
    columns, left_out = samples.columns_of(objects)
    if columns and 2 * len(objects) > len(values):
        for name in left_out:
            _say(
                f"weir: warning: the field {json.dumps(name)} of {topic} is left out; a column's"
                " name must be printable, and differ from the others by more than case"
            )
        return columns, "format = 'json'"
    if registry and any(value.startswith(b"\0") for value in values):
        return _registered(topic, registry)
    if all(value.startswith(b"\0") and len(value) >= 5 for value in values):
        _say(f"weir: warning: {topic} looks like Avro or Protobuf; pass {_REGISTRY_FLAG}=URL")
    elif all(value.decode(errors="replace").encode() == value for value in values):
        return ["value TEXT"], "format = 'text'"
    return ["value BLOB"], "format = 'bytes'"


def _registered(topic: str, registry: str) -> tuple[list[str], str]:
    errors = []
    for format in (Avro, Protobuf):
        try:
            schema = format(schema_registry=registry)._columns(topic)
        except (ValueError, TaskError) as error:
            errors.append(str(error))
            continue
        typed = zip(schema.names, Database().types_of(schema), strict=True)
        settings = f"format = '{format.__name__.lower()}', schema_registry = '${{{_VARIABLE}}}'"
        return [f"{quoted(name)} {kind}" for name, kind in typed], settings
    raise ValueError("; ".join(dict.fromkeys(errors)))


def _undeclared(script: Script, query: exp.Expr) -> list[str]:
    """The tables of the query that nothing defines."""
    known = {cte.alias.lower() for cte in query.find_all(exp.CTE)}
    for before, token in pairwise(script.tokens):
        if before.token_type in (TokenType.TABLE, TokenType.VIEW, TokenType.EXISTS):
            known.add(token.text.lower())
    used = [it for it in query.find_all(exp.Table) if isinstance(it.this, exp.Identifier)]
    if any(it.db for it in used):
        raise ValueError("a table's name has one part")
    calls = [it for it in query.walk() if is_call(it, *PARAMETERS) and it.expressions]
    names = [it.name for it in (*used, *(call.expressions[0] for call in calls))]
    return [name for name in dict.fromkeys(names) if name and name.lower() not in known]


def _read(text: str) -> tuple[str, int | None, list[str]]:
    """The text without its LIMIT, that limit, and the topics that it leaves undeclared."""
    script = Script(text, "the query")
    last = (script.statements() or [[]])[-1]
    if not last or last[0].token_type in (TokenType.CREATE, TokenType.INSERT):
        raise ValueError("-e prints the rows of a SELECT; put a job that inserts them in a file")
    try:
        with script.locating(0):
            topics = _undeclared(script, script.parse(last))
    except ValueError as error:
        if name := _NEEDS_QUOTES.search(text):
            raise ValueError(f'{error}; if {name[1]} is a topic, write "{name[1]}"') from None
        raise
    if last[2:] and last[-2].token_type == TokenType.LIMIT and last[-1].text.isdecimal():
        return text[: last[-2].start], min(int(last[-1].text), sys.maxsize), topics
    return text, None, topics


def _rows(lines: Iterable[str], follows: bool) -> Iterator[str]:
    """A result that changes comes at the end, unless there is to be no end."""
    latest: dict[str, str] = {}
    for line in lines:
        row, is_change, rest = line.rpartition(f',"{CHANGE}":')
        deletes, key = rest.startswith("true"), rest.partition(",")[2]
        if not is_change:
            yield line
        elif follows:
            yield row + ',"deleted":true' * deletes + "}\n"
        elif deletes:
            latest.pop(key, None)
        else:
            latest[key] = row + "}\n"
    yield from latest.values()


def run(command: Sequence[str], arguments: Sequence[str]) -> None:
    """`command` runs a file, and prints the rows of its last query. `arguments` lack the -e."""
    flags = [it for it in arguments if re.match(r"--\w+(=|$)", it)]
    queries = [it for it in arguments if it not in flags]
    if len(queries) != 1:
        raise ValueError(
            "-e takes one query, in quotes, and flags as --name=value, such as"
            " -e 'SELECT * FROM sales LIMIT 10' --brokers=localhost:9092"
        )
    registry = dict(it.partition("=")[::2] for it in flags).get(_REGISTRY_FLAG, "")
    flags = [it for it in flags if it.partition("=")[0] != _REGISTRY_FLAG]
    if registry:
        os.environ[_VARIABLE] = registry  # It may hold a password.
    text, limit, topics = _read(queries[0])
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as folder:
        runner = _Runner(command, Path(folder))
        for topic in topics:
            columns, settings = _columns_of(topic, _sample(runner, topic, flags), registry)
            _say(table := _table(topic, ", ".join(columns), settings))
            text = f"{table} {text}"  # On the same line, so that errors keep their lines.
        with closing(runner.lines(text, flags)) as lines, suppress(BrokenPipeError):
            for line in islice(_rows(lines, not set(flags).isdisjoint(_FOLLOWS)), limit):
                os.write(sys.stdout.fileno(), line.encode())
