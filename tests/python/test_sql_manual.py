"""The examples of docs/sql.md: each is given the rows that the page shows, and gives its own."""

import csv
import json
import os
import re
import subprocess
import sys
from datetime import datetime

import pytest
from sql_jobs import current_rows, sql_job

from harness import PYTHON_PACKAGE, ROOT

PAGE = (ROOT / "docs" / "sql.md").read_text()
# Each with the text up to the next.
EXAMPLES = re.findall(r"^```sql\n(.*?)^```(.*?)(?=^```sql|\Z)", PAGE, re.DOTALL | re.MULTILINE)
SALES = EXAMPLES[0][0].split(";")[0] + ";"


def tables_in(text, verb):
    tables = {}
    for name, table in re.findall(rf"`([\w.]+)` {verb}:\n\n((?:\|.*\n)+)", text):
        names, _, *rows = (line[2:-2].split(" | ") for line in table.splitlines())
        tables[name] = [dict(zip(names, row, strict=True)) for row in rows]
    return tables


def value_of(cell):
    if re.fullmatch(r"\d\d:\d\d:\d\d", cell):
        return f"2026-03-01T{cell}Z"
    return json.loads(cell) if cell.startswith("[") else cell


def cell_of(value):
    if isinstance(value, datetime):
        return f"{value:%H:%M:%S}"
    return "NULL" if value is None else str(value)


@pytest.mark.parametrize(("sql", "text"), EXAMPLES, ids=re.findall(r"`(\w+)` gets:", PAGE))
def test_an_example_gives_the_rows_that_it_shows(sql, text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    inputs = tables_in(EXAMPLES[0][1], "has") | tables_in(text, "has")
    for name in [name for name in inputs if name.endswith(".csv")]:
        rows = inputs.pop(name)
        with open(name, "w", newline="") as file:
            csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])
    ((output, expected),) = tables_in(text, "gets").items()
    with sql_job(sql if SALES in sql else SALES + sql) as job:
        for name, rows in inputs.items():
            for row in rows:
                job.add({column: value_of(cell) for column, cell in row.items()}, input=name)
        job.run_batch()
        job.run_batch()  # A changing table has the first to itself.
        job.stop()
        rows = job.take(output).to_pylist()
    if key := re.search(
        rf"TABLE {output} .*?(?:(\w+) TEXT PRIMARY KEY|PRIMARY KEY \((.*?)\))", sql
    ):
        rows = current_rows(rows, (key[1] or key[2]).split(", "))
    shown = [{column: cell_of(value) for column, value in row.items()} for row in rows]
    assert sorted(shown, key=str) == sorted(expected, key=str)


def test_explain_prints_what_the_page_shows(tmp_path):
    (tmp_path / "revenue.sql").write_text(EXAMPLES[0][0])
    command, expected = re.search(r"```console\n\$ (.*?)\n(.*?)```", PAGE, re.DOTALL).groups()
    printed = subprocess.check_output(
        [sys.executable, "-m", *command.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(PYTHON_PACKAGE)},
        text=True,
    )
    assert printed == expected


def test_the_readmes_job_runs():
    (text,) = re.findall(r"```sql\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    with sql_job(text) as job:
        job.add({"shop": "north", "cents": 250, "ts": value_of("12:00:05")})
        job.run_batch()
        job.stop()
        assert job.take("revenue")["cents"].to_pylist() == [250]
