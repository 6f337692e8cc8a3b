"""An edit of a job's SQL keeps its state, or is refused and says which state."""

from datetime import timedelta

import pytest
from sql_jobs import builder_of, current_rows, kafka_table, rows_of, sql_job

import weir
from weir.testing import TestJob

TIMED = "ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1' HOUR"
TABLES = (
    kafka_table("sales", f"shop TEXT, item TEXT, cents BIGINT, {TIMED}")
    + kafka_table("refunds", f"item TEXT, why TEXT, {TIMED}")
    + "CREATE TABLE result WITH (connector = 'console');"
    + "CREATE TABLE other WITH (connector = 'console');"
)
WINDOW = TABLES + (
    "INSERT INTO result SELECT shop, sum(cents), count(DISTINCT item)"
    " FROM TUMBLE(sales, ts, INTERVAL '1' MINUTE) WHERE cents > 0 GROUP BY shop, window_start"
)
JOIN = TABLES + (
    "INSERT INTO result SELECT s.shop FROM sales s JOIN refunds r"
    " ON s.item = r.item AND r.ts BETWEEN s.ts AND s.ts + INTERVAL '1' MINUTE"
)
TOP = TABLES + (
    "INSERT INTO result SELECT shop, cents FROM TUMBLE(sales, ts, INTERVAL '1' MINUTE)"
    " QUALIFY row_number() OVER (PARTITION BY window_end ORDER BY cents DESC) <= 1"
)
TS = "2026-03-01T12:00:00Z"


def sell(job, item, cents, shop="north"):
    job.add({"shop": shop, "item": item, "cents": cents, "ts": TS, "till": 4}, input="sales")


def edited(text, *changes):
    for old, new in zip(changes[::2], changes[1::2], strict=True):
        assert old in text
        text = text.replace(old, new, 1)
    return text


def deploy(job, text):
    job.deploy(builder_of(text), flags=["--close_windows", "--snapshot_interval=1s"])


def started(text):
    """A job that has two sales in a saved state."""
    job = TestJob(builder_of(text))
    sell(job, "tea", 250)
    sell(job, "cake", 400)
    job.run_batch()
    job.stop()
    return job


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (("cents > 0", "cents > 300"), ("north", 650, 2)),
        (("SELECT shop, sum(cents)", "SELECT upper(shop), sum(cents) * 2"), ("NORTH", 1302, 2)),
        (
            ("sum(cents), count(DISTINCT item)", "COUNT( distinct sales.Item ), SUM(cents)"),
            ("north", 2, 651),
        ),
        ((", count(DISTINCT item)", ""), ("north", 651)),
        (("shop, window_start", "window_end, 1 HAVING sum(cents) > 5"), ("north", 651, 2)),
        (
            ("INSERT", "INSERT INTO other SELECT DISTINCT item FROM sales; INSERT"),
            ("north", 651, 2),
        ),
        (("SELECT shop", "FROM (SELECT shop", "window_start", "window_start)"), ("north", 651, 2)),
        (("(sales,", "((SELECT * REPLACE (cents * 10 AS cents) FROM sales),"), ("north", 660, 2)),
    ],
)
def test_a_window_keeps_its_totals(changes, expected):
    with started(WINDOW) as job:
        deploy(job, edited(WINDOW, *changes))
        sell(job, "tea", 1)
        job.run_batch()
        job.stop()
        assert rows_of(job, "result") == [expected]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (("SELECT s.shop", "SELECT s.cents, why"), [(250, "cold")]),
        (("ON s.item", "ON s.cents > 300 AND s.item"), []),
        (("s.ts + INTERVAL '1'", "s.ts + INTERVAL '2'"), [("north",)]),
        (
            ("shop TEXT,", "till INT, shop TEXT,", "SELECT s.shop", "SELECT till, shop"),
            [(None, "north")],
        ),
        (("cents BIGINT, ", ""), [("north",)]),
    ],
)
def test_a_join_keeps_its_rows(changes, expected, capfd):
    with started(JOIN) as job:
        deploy(job, edited(JOIN, *changes))
        job.add({"item": "tea", "why": "cold", "ts": TS}, input="refunds")
        job.run_batch()
        assert rows_of(job, "result") == expected
    warning = "column till is new to state 'result-join-refunds'"
    assert (warning in capfd.readouterr().err) == ("till" in changes[1])


def test_a_ranking_can_show_another_column():
    with started(TOP) as job:
        deploy(job, edited(TOP, "SELECT shop, cents", "SELECT item"))
        job.run_batch()
        job.stop()
        assert rows_of(job, "result") == [("cake",)]


@pytest.mark.parametrize(
    ("text", "changes", "why"),
    [
        (WINDOW, ("sum(cents)", "sum(cents), max(cents)"), "does not have max(cents)"),
        (WINDOW, ("sum(cents)", "sum(cents + 1)"), "does not have sum(cents + 1)"),
        (WINDOW, ("SELECT shop", "SELECT item", "BY shop", "BY item"), "was shop and is now item"),
        (WINDOW, ("'1' MINUTE", "'2' MINUTE"), "is now totals of windows of 120000 ms"),
        (WINDOW, ("cents BIGINT", "cents DOUBLE"), "was decimal(38,0) and is now float64"),
        (WINDOW, ("sum(cents)", "median(cents)"), "is now the rows of windows"),
        (WINDOW, ("(sales, ts", "(sales, now()"), "was event and is now batch"),
        (WINDOW, ("INTO result", "INTO other"), "which this code lacks"),
        (JOIN, ("s.item = r.item", "s.shop = r.item"), "join key"),
        (JOIN, (" JOIN", " LEFT JOIN"), "is now a left outer interval join"),
        (JOIN, ("cents BIGINT", "cents TEXT"), "(cents) of state"),
        (TOP, ("cents DESC", "cents"), "was cents desc and is now cents"),
        (TOP, ("<= 1", "<= 2"), "is now the top 2"),
        (TOP, ("'1' MINUTE", "'2' MINUTE"), "is now window_end 120000 ms"),
    ],
    ids=lambda it: it if isinstance(it, str) and len(it) < 60 else "",
)
def test_an_edit_that_cannot_keep_a_state_is_refused_and_loses_nothing(text, changes, why):
    with started(text) as job:
        deploy(job, edited(text, *changes))
        with pytest.raises(weir.TaskError, match=r"--drop_state=result-") as error:
            job.run_batch()
        assert why in str(error.value)
        deploy(job, text)
        job.add({"item": "tea", "ts": TS}, input="refunds") if text is JOIN else None
        job.run_batch()
        job.stop()
        assert rows_of(job, "result") == [
            {WINDOW: ("north", 650, 2), JOIN: ("north",), TOP: ("north", 400)}[text]
        ]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("cents", "- cents"),
        ("shop is null", "shop is not null"),
        ("extract(day from ts)", "extract(hour from ts)"),
        ("ts + interval '1' day", "ts + interval '1' hour"),
        ("case when cents > 1 then true end", "case when cents > 1 then false end"),
    ],
)
def test_a_key_is_known_by_all_of_its_text(old, new):
    text = TABLES + "INSERT INTO result SELECT {} AS g FROM sales"
    text += " QUALIFY row_number() OVER (PARTITION BY g) = 1"
    with started(text.format(old)) as job:
        deploy(job, text.format(f"({new.upper()})"))
        with pytest.raises(weir.TaskError) as error:
            job.run_batch()
        assert f"was {old} and is now {new}" in str(error.value)


def test_a_total_that_was_dropped_cannot_come_back():
    with started(WINDOW) as job:
        job.deploy(builder_of(edited(WINDOW, "sum(cents), ", "")))
        job.run_batch()
        deploy(job, WINDOW)
        with pytest.raises(weir.TaskError, match=r"does not have sum\(cents\)"):
            job.run_batch()


def test_a_changing_table_cannot_gain_a_column_in_place():
    text = TABLES + kafka_table("costs", "item TEXT PRIMARY KEY, cost INT")
    text += "INSERT INTO result SELECT cost FROM sales"
    text += " JOIN costs FOR SYSTEM_TIME AS OF now() USING (item)"
    with started(text) as job:
        deploy(job, edited(text, "cost INT", "cost INT, maker TEXT"))
        with pytest.raises(weir.TaskError, match="'result-join-costs' does not have maker"):
            job.run_batch()


def test_a_time_to_live_forgets_a_group_together_with_its_distinct_values():
    text = TABLES + kafka_table("totals", "shop TEXT PRIMARY KEY, n BIGINT, items BIGINT")
    text += "SET time_to_live = INTERVAL '1' HOUR;"
    text += (
        "INSERT INTO totals SELECT shop, count(*), count(DISTINCT item) FROM sales GROUP BY shop"
    )
    with sql_job(text) as job:
        seen = []
        for minutes, item in [(0, "tea"), (40, "cake"), (40, "pie"), (10, "tea"), (70, "tea")]:
            job.skip(timedelta(minutes=minutes))
            job.run_batch()
            sell(job, item, 1)
            job.run_batch()
            (row,) = current_rows(job.take("totals").to_pylist(), ["shop"])
            seen.append((row["n"], row["items"]))
        assert seen == [(1, 1), (2, 2), (3, 3), (4, 3), (1, 1)]
