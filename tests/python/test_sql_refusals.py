"""Each mistake in SQL is found at start, with its line, its cause and a way out."""

import os
import subprocess
import sys

import pytest
from sql_jobs import kafka_table, sql_job

from harness import PYTHON_PACKAGE

TIMED = "ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND"
TABLES = (
    kafka_table("sales", f"shop TEXT, cents BIGINT, tags TEXT[], {TIMED}")
    + kafka_table("refunds", f"shop TEXT, cents BIGINT, {TIMED}")
    + kafka_table("plain", "shop TEXT, ts TIMESTAMP")
    + kafka_table("prices", "shop TEXT, item TEXT, cents BIGINT, PRIMARY KEY (shop, item)")
    + kafka_table("appended", "shop TEXT, n BIGINT")
    + kafka_table("keyed", "shop TEXT PRIMARY KEY, n BIGINT")
    + "CREATE VIEW totals AS SELECT shop, count(*) AS n FROM sales GROUP BY shop;"
    + "CREATE TABLE shown WITH (connector = 'console');\n"
)
MINUTES = "TUMBLE(sales, ts, INTERVAL '1' MINUTE)"
TOTALS = "SELECT shop, count(*) FROM sales GROUP BY shop"
WITHIN = "r.ts BETWEEN s.ts AND s.ts + INTERVAL '1' MINUTE"

# A ^ comes before the part whose line the error must name.
QUERIES = {
    "SELECT ^shpo FROM sales": "no column 'shpo'; did you mean 'shop'?",
    "SELECT ^s.price FROM sales s": "in s, there is no column 'price'; there are shop, cents",
    "SELECT ^t.shop FROM sales s": "no table 't'",
    "SELECT 1 FROM ^sale": "no table 'sale'; did you mean 'sales'?",
    "SELECT ^shop FROM sales s JOIN refunds r ON s.shop = r.shop": "write s.shop or r.shop",
    "SELECT ^uper(shop) FROM sales": 'Did you mean "upper"',
    "SELECT ^shop + 1 FROM sales": "add explicit type casts",
    "SELECT shop FROM sales WHERE ^ts": "a condition must be true or false",
    "SELECT shop FROM sales WHERE ^count(*) > 1": "HAVING",
    "SELECT shop FROM sales WHERE ^row_number() OVER () = 1": "QUALIFY",
    "SELECT shop FROM sales WHERE shop = ^'north": "never closed",
    "SELECT shop FROM sales WHERE shop = ^\u2018north\u2019": "use ' for text",
    "SELECT ^`shop` FROM sales": '" for names',
    "SELECT shop, cents FROM sales ^SELECT 1": "syntax error at SELECT",
    "SELECT shop FROM sales WHERE ^random() < 0.1": "when a batch is replayed",
    "SELECT DISTINCT ^uuid() FROM sales": "when a batch is replayed",
    "SELECT * FROM (SELECT ^random() AS r FROM sales)": "when a batch is replayed",
    "SELECT ^shop, count(*) FROM sales": "shop is neither in GROUP BY nor in an aggregate",
    "SELECT shop FROM sales ORDER BY ^cents": "row_number()",
    "SELECT shop FROM sales LIMIT ^3": "row_number()",
    "SELECT shop FROM sales WHERE shop IN (SELECT ^shop FROM refunds)": "join with it",
    "SELECT ^shop FROM sales EXCEPT SELECT shop FROM refunds": "LEFT JOIN",
    "SELECT shop FROM sales UNION ALL SELECT ^shop, cents FROM refunds": "has 2 columns",
    "SELECT DISTINCT ON (^shop) cents FROM sales": "QUALIFY",
    "SELECT count(*) FROM sales GROUP BY ROLLUP (^shop)": "UNION ALL",
    "SELECT ^lag(cents) OVER (ORDER BY ts) FROM sales": "only row_number()",
    "SELECT ^sum(cents) OVER (ORDER BY ts) FROM sales": "only row_number()",
    "SELECT ^row_number() OVER (ORDER BY ts) FROM sales": "needs a limit",
    "SELECT ^shop COLLATE nocase FROM sales": "lower()",
    "SELECT count(*) FROM sales GROUP BY ^ts - ts": "cannot be in a key",
    "SELECT unnest(^shop) FROM sales": "UNNEST takes a list",
    "SELECT 1 FROM TUMBLE(plain, ^ts, INTERVAL '1' MINUTE)": "WATERMARK FOR ts AS ts - INTERVAL",
    "SELECT 1 FROM TUMBLE(sales, ts, INTERVAL ^'1' MONTH)": "a fixed time",
    "SELECT 1 FROM ^TUMBLE(sales, ts, INTERVAL '0' SECOND)": "cannot be empty",
    "SELECT 1 FROM ^HOP(sales, ts, INTERVAL '1' SECOND)": "HOP(table, time, slide, size)",
    "SELECT 1 FROM TABLE(TUMBLE(TABLE sales, ^DESCRIPTOR(ts), INTERVAL '1' MINUTE))": "TUMBLE(t",
    "SELECT * FROM ^SESSION(sales, ts, INTERVAL '1' MINUTE)": "GROUP BY window_start",
    "SELECT ^median(cents) FROM sales GROUP BY shop": "needs a window",
    "SELECT max(n) FROM totals GROUP BY ^n": "cannot follow a GROUP BY with no window",
    "SELECT 1 FROM sales JOIN ^totals USING (shop)": "cannot follow a GROUP BY with no window",
    "SELECT 1 FROM sales s LEFT JOIN ^refunds r ON s.shop = r.shop": "needs a time bound",
    "SELECT 1 FROM sales, ^refunds": "every row with every other",
    f"SELECT 1 FROM sales s LEFT JOIN refunds r ON {WITHIN} AND ^r.cents < s.cents": "inner join",
    "SELECT 1 FROM sales s JOIN refunds r ON ^s.shop = r.cents": "cast one side",
    "SELECT 1 FROM sales SEMI JOIN ^refunds USING (shop)": "SEMI JOIN is not supported",
    "SELECT 1 FROM sales JOIN ^prices USING (shop)": "FOR SYSTEM_TIME AS OF",
    "SELECT 1 FROM sales JOIN ^plain FOR SYSTEM_TIME AS OF now() USING (shop)": "PRIMARY KEY",
    "SELECT 1 FROM sales JOIN ^prices FOR SYSTEM_TIME AS OF now() USING (shop)": "... = item",
    "SELECT 1 FROM ^shown": "can only be written to",
}
STATEMENTS = {
    f"INSERT INTO ^appended {TOTALS}": "can only append; give appended the PRIMARY KEY (shop)",
    "INSERT INTO ^keyed SELECT shop, count(*) FROM sales GROUP BY shop, cents": "(cents, shop)",
    "INSERT INTO ^keyed SELECT upper(shop), count(*) FROM sales GROUP BY shop": "as it is",
    "INSERT INTO ^appended SELECT 'all', count(*) FROM sales": "add a constant column",
    "INSERT INTO ^appended SELECT shop FROM sales": "gives 1 columns (shop) for 2",
    "INSERT INTO ^appended SELECT shop, ts FROM sales": "ts is TIMESTAMP, and goes into n",
    "INSERT INTO ^appended (shop, m) SELECT shop, 1 FROM sales": "no column to write 'm'",
    "INSERT INTO ^nowhere SELECT shop FROM sales": "no table to write 'nowhere'",
    "INSERT INTO appended VALUES (^'north', 1)": "a SELECT from a table",
    "^DROP TABLE sales": "CREATE TABLE, CREATE VIEW",
    "SET ^threads = 4": "SET time_to_live",
    "CREATE VIEW ^sales AS SELECT 1": "already a table",
    "CREATE VIEW v AS SELECT ^shpo FROM sales; INSERT INTO shown FROM v": "no column 'shpo'",
    "CREATE TABLE t (a INT ^b INT) WITH (connector = 'console')": "comma",
    "CREATE TABLE t (a ^INTT) WITH (connector = 'console')": "INTT",
    "CREATE TABLE t (a INT, ^A INT) WITH (connector = 'console')": "two columns 'A'",
    "CREATE TABLE t (a INT^)": "WITH (connector",
    "CREATE TABLE t (a INT) WITH (^connector = 'kafak')": "choose from console, delta, files",
    "CREATE TABLE t (a INT) WITH (connector = 'kafka', ^topci = 't')": "did you mean 'topic'?",
    "CREATE TABLE t WITH (connector = 'kafka', ^topic = '${NOT_SET}');"
    " INSERT INTO t FROM plain": "NOT_SET is not set",
    "CREATE TABLE t (a BIGINT, WATERMARK FOR ^a AS a) WITH (connector = 'kafka', topic = 't');"
    " INSERT INTO shown FROM t": "epoch_ms(a)",
    "CREATE TABLE t (day DATE PRIMARY KEY, n INT) WITH (connector = 'console');"
    " INSERT INTO ^t SELECT ts, count(*) FROM plain GROUP BY ts": "could replace each other",
    "INSERT INTO shown SELECT DISTINCT shop FROM sales WHERE cents = 1;"
    " INSERT INTO shown SELECT DISTINCT ^shop FROM sales": "be named 'shown-first'",
    "SET time_to_live = INTERVAL 1 DAY; INSERT INTO shown FROM sales"
    " QUALIFY ^row_number() OVER (PARTITION BY shop ORDER BY cents) < 3": "RESET time_to_live",
    "CREATE TABLE t (a INT PRIMARY KEY, b TIMESTAMP, WATERMARK FOR ^b AS a)"
    " WITH (connector = 'kafka'); INSERT INTO shown FROM t": "write WATERMARK FOR b AS b",
    "CREATE FUNCTION ^f(INT) RETURNS INT AS 'math.nothing'": "cannot import math.nothing",
}
MISTAKES = {f"INSERT INTO shown {query}": why for query, why in QUERIES.items()} | STATEMENTS


@pytest.mark.parametrize("text", MISTAKES, ids=lambda text: text.removeprefix("INSERT INTO shown "))
def test_a_mistake_is_refused_with_its_line(text):
    before, after = text.split("^")
    word, _, rest = after.partition(" ")
    with sql_job(f"{TABLES}{before}\n{word}\n{rest}") as job, pytest.raises(ValueError) as error:
        job.run_batch()
    assert f"the query, line {TABLES.count(chr(10)) + 2}: " in str(error.value)
    assert MISTAKES[text] in str(error.value)


def explain(folder, contents):
    (folder / "job.sql").write_bytes(contents)
    return subprocess.run(
        [sys.executable, "-m", "weir", "sql", folder / "job.sql", "explain"],
        env=os.environ | {"PYTHONPATH": str(PYTHON_PACKAGE)},
        capture_output=True,
        text=True,
    )


def test_warnings_name_their_lines_also_in_a_file_from_windows(tmp_path):
    text = f"""\ufeff{TABLES}
        INSERT INTO keyed {TOTALS};;
        INSERT INTO appended SELECT cents AS n, shop FROM sales;
        CREATE TABLE ts WITH (connector = 'kafka', topic = 'ts', idle_after = '1s');
        INSERT\u00a0INTO ts SELECT window_end FROM {MINUTES} GROUP BY ALL;
        SET time_to_live = INTERVAL '2' DAY;
        INSERT INTO shown SELECT DISTINCT shop FROM sales -- The end."""
    printed = explain(tmp_path, text.replace("\n", "\r\n").encode())
    warnings = [line for line in printed.stdout.splitlines() if line.startswith("Warning")]
    assert sorted(warning[:62] for warning in warnings) == [
        "Warning: job.sql, line 10: columns are inserted by position, s",
        "Warning: job.sql, line 11: ts has no use for idle_after here",
        "Warning: job.sql, line 9: state 'keyed-totals' keeps the total",
    ], printed.stderr
    assert "keeps each key, with a time to live of 2 d" in printed.stdout


@pytest.mark.parametrize(
    ("contents", "why"),
    [
        (TABLES.encode("utf-16"), "job.sql is not in UTF-8"),
        (b"", "this job writes nothing"),
        (TABLES.encode() + b"SELECT shop FROM sales", "line 8: these rows go nowhere"),
        (b"SELECT " + b"(" * 5000 + b"1" + b")" * 5000, "job.sql, line 1: "),
    ],
    ids=["utf-16", "empty", "no insert", "deep"],
)
def test_a_file_that_is_no_job_is_bad_usage(tmp_path, contents, why):
    printed = explain(tmp_path, contents)
    assert printed.returncode == 2 and why in printed.stderr, printed.stderr
