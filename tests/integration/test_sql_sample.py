"""The state that the first release with SQL has stored."""

import json
import shutil

import pytest

from harness import ROOT

pytestmark = pytest.mark.release
JOB = ROOT / "tests/samples/sql-1.sql"


def test_each_kind_of_state_goes_on(kafka, jobs, tmp_path):
    """The sample has read these two sales of shop "a", from 12:00 on 1 March 2026:

    tea at second 5, for 100 cents, of 1.50 kilos, with the tags ["x", null];
    cake at second 20, for 400 cents, with neither.
    """
    checkpoint = f"--checkpoint={shutil.copytree(JOB.with_suffix(''), tmp_path / 'c')}"
    sale = {"shop": "a", "item": "tea", "cents": 250, "kilos": 2.25, "ts": "2026-03-01T12:00:30Z"}
    kafka.send(kafka.topic(name="sql-sample"), [json.dumps(sale)])
    jobs.use_sql(JOB)
    jobs.start(
        "checkpoint", "reset", checkpoint, "--start=earliest", f"--brokers={kafka.bootstrap}"
    ).wait()
    lines = jobs.drain("--close_windows", checkpoint).lines()
    assert sorted(tuple(json.loads(line).values()) for line in lines) == [
        ("best", "a", 2, 250),
        ("earliest", 100, ["x", None]),
        ("medians", [100, 250, 400]),
        ("minutes", 3, 2, 3.75, 250, 22500, ["x", None], 400),
        ("repeats", 100, 250),
        ("totals", "a", 750),
        ("visits", 3, 5),
    ]
