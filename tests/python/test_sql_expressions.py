"""DuckDB's functions and types in a stream, bad rows, the batch's time, and SQL among Python."""

import json
import re
from datetime import UTC, datetime, timedelta

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sql_jobs import kafka_table, rows_of, sql_job

import weir
from weir.testing import TestJob

NUMBERS = kafka_table("numbers", "n BIGINT, text TEXT")
RESULT = "CREATE TABLE result WITH (connector = 'console');"


@pytest.fixture(scope="module")
def oracle():
    with duckdb.connect(config={"autoinstall_known_extensions": False, "threads": 1}) as connection:
        connection.execute("SET TimeZone = 'UTC'")
        yield connection


def results(query, *flags, records=({"n": 1},)):
    with sql_job(f"{NUMBERS}{RESULT} INSERT INTO result {query}", *flags) as job:
        for record in records:
            job.add(record)
        report = job.run_batch()
        job.stop()
        return rows_of(job, "result"), report


def test_each_example_in_duckdbs_own_catalog_gives_what_duckdb_does(oracle):
    """It catches a function that the parser would rewrite on its way through."""
    listed = oracle.sql(
        "SELECT DISTINCT unnest(examples) FROM duckdb_functions() WHERE function_type = 'scalar'"
        " AND stability <> 'VOLATILE' ORDER BY 1"
    ).fetchall()
    expected = {}
    for (example,) in listed:
        if re.search(
            r"(?i)current|now\(|today|SELECT|COLLATE|\bage\(|alias\(|transaction", example
        ):
            continue
        try:
            expected[example] = oracle.sql(f"SELECT CAST(({example}) AS TEXT)").fetchall()[0][0]
        except duckdb.Error:
            continue  # It names a column.
    assert len(expected) > 400

    def wrong(examples):
        try:
            (row,), _ = results(
                f"SELECT {', '.join(f'CAST(({it}) AS TEXT)' for it in examples)} FROM numbers"
            )
            return [(it, got) for it, got in zip(examples, row, strict=True) if got != expected[it]]
        except (ValueError, weir.TaskError) as error:
            half = len(examples) // 2
            return wrong(examples[:half]) + wrong(examples[half:]) if half else [(*examples, error)]

    assert [example for example, _ in wrong(list(expected))] == ["4!"]  # A syntax error.


@pytest.mark.parametrize(
    "tree",
    [
        "n / 2, n // 2, -7 % n, 2 ** n, n << 2, n::TEXT || 'x', 1e3 * n, 1_000 + n",
        "[10, 20, 30][n - 1], [10, 20, 30][-1], 'abcdef'[2:n], {'a': n}.a, MAP {'k': n}['k']",
        "[x * n FOR x IN [1, 2] IF x > 1], list_transform([1], lambda n: n + 1)",
        "text.upper().reverse(), text ~ 'b', text ^@ 'a', left(text, 1), row(n, text)",
        "text LIKE 'a%', text ILIKE 'A_C', text SIMILAR TO 'a.', text GLOB 'a*'",
        "n IN (1, NULL), n NOT BETWEEN 1 AND 2, n IS DISTINCT FROM NULL, NOT n IS NULL, n IN [3]",
        "(n IS NULL) = false, n IS NOT NULL = true, -n ** 2, - -n, NOT n = 3 AND true",
        """'{"a": [5]}'::JSON -> 'a' ->> 0, '{"a b": 1}' ->> 'a b', E'a\\nb', 'it''s', $$x$$""",
        "DATE '2026-03-01' + n::INT, INTERVAL (n) DAY, INTERVAL '1 day 2 hours'",
        "extract(dow FROM DATE '2026-03-01'), TIMESTAMPTZ '2026-07-01 12:00+02'",
        "TIMESTAMP '2026-07-01 12:00' AT TIME ZONE 'Europe/London'",
        "trim(LEADING 'a' FROM text), substring(text FROM 2), position('b' IN text)",
        "n::DECIMAL, n::FLOAT / 7, n::NUMERIC(5, 1), TRY_CAST(text AS INT)",
        "n::UTINYINT, n::REAL, n::INT8, if(n > 1, 'y', 'n')",
        "list_value(n, 7)[2], {'list': [n, 7]}.list[2], {'array': [n, 7]}.array[2]",
        "CASE n WHEN 3 THEN 'a' END, nullif(n, 3), greatest(n, NULL), log(100), ARRAY[n, 7][2]",
    ],
)
def test_operators_and_literals_mean_what_they_do_in_duckdb(oracle, tree):
    query = f"SELECT CAST(row({tree}) AS TEXT) FROM numbers"
    expected = oracle.sql(
        f"WITH numbers AS (SELECT 3::BIGINT AS n, 'abc' AS text) {query}"
    ).fetchall()
    assert results(query, records=[{"n": 3, "text": "abc"}])[0] == expected


VALUES = [
    *(
        "n = 1",
        "n::TINYINT",
        "n::UBIGINT",
        "n::HUGEINT * 10000000000 * 10000000000",
        "n / 3",
        "n::FLOAT",
    ),
    *(
        "n * -1.25",
        "'\\x00\\xFF'::BLOB",
        "DATE '1969-12-31'",
        "TIME '12:00:01.5'",
        "INTERVAL '14 months 3 s'",
    ),
    *(
        "TIMESTAMP_S '2026-03-01'",
        "TIMESTAMP_NS '2026-03-01 00:00:00.123456789'",
        "TIMESTAMPTZ '2026-03-01'",
    ),
    *(
        "'5c6d1b0e-0000-4000-8000-000000000001'::UUID",
        "'b'::ENUM('b', 'a')",
        "'0101'::BIT",
        "'[1]'::JSON",
    ),
    *(
        "[n, NULL]",
        "[1, 2]::INT[2]",
        "{'a b': [TIME '01:00'], 'c': NULL::INT}",
        "MAP {'k': [n]}",
        "row(n, 'x')",
        "NULL",
    ),
]


def test_every_type_comes_through_a_state_as_it_was(oracle):
    values = ", ".join(f"{value} AS c{i}" for i, value in enumerate(VALUES))
    texts = ", ".join(f"c{i}::TEXT, typeof(c{i})" for i in range(len(VALUES) - 2))
    rows = f"(SELECT n, {values} FROM numbers)"
    query = f"SELECT {texts} FROM numbers a JOIN {rows} b ON a.n = b.n"
    (expected,) = oracle.sql(f"WITH numbers AS (SELECT 1::BIGINT AS n) {query}").fetchall()
    ((row,), _) = results(query)
    assert [pair for pair in zip(row, expected, strict=True) if pair[0] != pair[1]] == []


MIXED = [{"n": n, "text": "many" if n % 3 == 0 else str(n)} for n in range(3000)]


@pytest.mark.parametrize("flag", ["--on_bad_row=skip", "--on_bad_record=skip"])
def test_a_failed_cast_leaves_out_only_its_own_row(flag):
    rows, report = results("SELECT CAST(text AS INT) FROM numbers", flag, records=MIXED)
    assert rows == [(n,) for n in range(3000) if n % 3]
    assert (report.bad_rows, report.bad_records) == ((1000, 0) if "row" in flag else (0, 1000))


def test_a_cast_that_a_condition_guards_is_not_bad():
    query = "SELECT n FROM numbers WHERE (n % 3 <> 0 OR n = 3) AND CAST(text AS INT) < 5"
    rows, report = results(query, "--on_bad_row=skip", records=MIXED)
    assert (rows, report.bad_rows) == ([(1,), (2,), (4,)], 1)


def test_a_row_can_be_bad_after_a_shuffle_and_where_try_cannot_tell():
    query = "SELECT if(n = 2, error('no twos'), CAST(text AS INT))"
    query += " FROM (SELECT DISTINCT * FROM numbers)"
    rows, report = results(query, "--on_bad_row=skip", records=MIXED[:6])
    assert (sorted(rows), report.bad_rows) == ([(1,), (4,), (5,)], 3)


def test_by_default_a_failed_cast_stops_the_job_and_names_its_record():
    with pytest.raises(weir.TaskError, match=r"convert string 'many'.*offset 2\).*--on_bad_record"):
        results("SELECT CAST(text AS INT) FROM numbers", records=MIXED[1:5])


def test_now_is_the_batchs_time_also_when_the_batch_runs_again():
    query = "SELECT DISTINCT now(), current_timestamp = now(), current_date, ago(INTERVAL 1 DAY)"
    query += " FROM numbers"
    with sql_job(
        f"{NUMBERS}{RESULT} INSERT INTO result FROM ({query}) WHERE now() IS NOT NULL"
    ) as job:
        job.add({"n": 1})
        job.crash_in_batch()
        first = job.now
        job.skip(timedelta(hours=1))
        job.run_batch()
        assert rows_of(job, "result") == [(first, True, first.date(), first - timedelta(days=1))]


def test_a_window_by_batch_time_closes_when_the_clock_passes_its_end():
    query = "SELECT second(window_end), sum(n) FROM TUMBLE(numbers, now(), INTERVAL 3 SECOND)"
    query += " GROUP BY window_end"
    with sql_job(f"{NUMBERS}{RESULT} INSERT INTO result {query}") as job:
        seen = {}
        for _ in range(7):
            job.add({"n": job.now.second + 1})
            job.run_batch()
            seen[job.now.second] = rows_of(job, "result")
        assert {second: rows for second, rows in seen.items() if rows} == {
            3: [(3, 1 + 2)],
            6: [(6, 3 + 4 + 5)],
        }


def test_a_late_row_is_left_out_of_windows_and_of_nothing_else():
    table = kafka_table("sales", "ms BIGINT, ts AS epoch_ms(ms), WATERMARK FOR ts AS ts")
    windows = "SELECT count(*) FROM TUMBLE(sales, ts, INTERVAL 1 SECOND) GROUP BY window_end"
    text = f"{table}{RESULT}{RESULT.replace('result', 'copy')}"
    with sql_job(
        f"{text} INSERT INTO result {windows}; INSERT INTO copy SELECT ms FROM sales"
    ) as job:
        late = 0
        for ms in (100, 1900, 1901, 1100, 200):
            job.add({"ms": ms})
            late += job.run_batch().late_rows
        job.stop()
        assert (rows_of(job, "result"), late) == ([(1,), (3,)], 1)
        assert len(rows_of(job, "copy")) == 5


def test_sql_and_python_take_turns():
    sale = pa.schema(
        [("Shop", pa.string()), ("cents", pa.int64()), ("at", pa.timestamp("ms", "Asia/Tokyo"))]
    )
    seen = []

    def build(job):
        sales = job.kafka(format=weir.Json(sale)).map_batches(lambda rows: rows.drop_null())
        totals = job.sql(
            """CREATE FUNCTION shout(TEXT) RETURNS TEXT;
               SELECT shout(shop) AS shop, window_end, sum(cents)::BIGINT AS cents
               FROM TUMBLE(sales, "at", INTERVAL '1' MINUTE) GROUP BY ALL""",
            sales=sales.with_event_time("at", max_delay=timedelta(0)),
            shout=pc.utf8_upper,
        )
        doubled = totals.map(lambda row: row | {"cents": 2 * row["cents"]})
        job.sql("SELECT * FROM t WHERE cents > 100", t=doubled).write("result", weir.ConsoleSink())
        job.sql("SELECT cents + 1 AS more FROM t", t=sales).for_each_partition(
            lambda rows, part: seen.append((part.index, rows["more"].to_pylist()))
        )

    with TestJob(build, flags=["--close_windows"], partitions=2) as job:
        for partition, shop, cents in [
            (0, "north", 30),
            (1, "north", 40),
            (1, "south", 5),
            (0, None, 1),
        ]:
            job.add(
                {"Shop": shop, "cents": cents, "at": "2026-03-01T12:00:05Z"}, partition=partition
            )
        job.run_batch()
        job.stop()
        assert rows_of(job, "result") == [("NORTH", datetime(2026, 3, 1, 12, 1, tzinfo=UTC), 140)]
    assert sorted(seen) == [(0, [31]), (1, [41, 6])]


def run_with_function(function, *flags, partitions=1):
    text = f"{NUMBERS}{RESULT} CREATE FUNCTION f(BIGINT) RETURNS BIGINT; INSERT INTO result {{}}"
    text = text.format(
        "SELECT sum(f(n)) FROM TUMBLE(numbers, now(), INTERVAL 1 HOUR) GROUP BY window_end"
    )
    with TestJob(
        lambda job: job.sql(text, f=function),
        flags=["--close_windows", *flags],
        partitions=partitions,
    ) as job:
        for n in range(100):
            job.add({"n": n}, partition=n % partitions)
        job.run_batch()
        job.stop()
        return rows_of(job, "result")


def test_small_partitions_share_one_call():
    sizes = []
    assert run_with_function(lambda n: sizes.append(len(n)) or n, partitions=50) == [(4950,)]
    assert sizes == [100]


def test_a_python_function_fails_a_row_unless_it_says_that_no_row_is_at_fault():
    def failing_with(error):
        def function(n):
            if 7 in n.to_pylist():
                raise error
            return n

        return function

    assert run_with_function(failing_with(KeyError(7)), "--on_bad_row=skip") == [(4950 - 7,)]
    with pytest.raises(weir.TaskError, match="no model"):
        run_with_function(failing_with(weir.TaskError("no model")), "--on_bad_row=skip")


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("codes.csv", b'\xef\xbb\xbfNote,Code,N\r\n"a, b",007,1\r\n\r\n'),
        ("codes.csv", b"n;code\n1;007\n"),
        ("codes.json", json.dumps([{"n": 1, "code": "007"}], indent=2).encode()),
        ("codes.jsonl", b'{"n": "1", "code": "007"}\n'),
    ],
)
def test_a_fixed_file_is_read_as_people_save_it(tmp_path, name, contents):
    (tmp_path / name).write_bytes(contents)
    table = "CREATE TABLE codes (n INT, code TEXT)"
    table += f" WITH (connector = 'files', path = '{tmp_path / name}');"
    with sql_job(
        f"{NUMBERS}{RESULT}{table} INSERT INTO result SELECT code FROM numbers NATURAL JOIN codes"
    ) as job:
        job.add({"n": 1})
        job.run_batch()
        assert rows_of(job, "result") == [("007",)]


def test_a_changing_table_keeps_its_row_if_a_change_lacks_a_required_column():
    text = NUMBERS + RESULT + kafka_table("names", "n BIGINT PRIMARY KEY, name TEXT NOT NULL")
    text += "INSERT INTO result SELECT name FROM numbers"
    text += " JOIN names FOR SYSTEM_TIME AS OF now() USING (n)"
    with sql_job(text, "--on_bad_record=skip") as job:
        job.add({"n": 1, "name": "one"}, input="names")
        job.add({"n": 1}, input="names")
        assert job.run_batch().bad_records == 1
        job.add({"n": 1}, input="numbers")
        job.run_batch()
        assert rows_of(job, "result") == [("one",)]


def test_rows_that_are_in_many_windows_go_through_in_parts():
    query = "SELECT n, 10 // n FROM HOP(numbers, now(), INTERVAL 1 SECOND, INTERVAL 1 HOUR)"
    query += " WHERE epoch(window_start) % 3600 = 0 AND CAST(text AS INT) = n"
    records = [{"n": n, "text": "x" if n == 25 else str(n)} for n in range(1, 41)]
    rows, report = results(query, "--on_bad_record=skip", records=records)
    assert rows == [(n, 10 // n) for n in range(1, 41) if n != 25] and report.bad_records == 1


def test_a_csv_file_may_have_spaces_but_no_thousands_separator(tmp_path):
    text = f"{NUMBERS}{RESULT} CREATE TABLE codes (n INT, code TEXT)"
    text += f" WITH (connector = 'files', path = '{tmp_path}/codes.csv');"
    text += "INSERT INTO result SELECT code FROM numbers JOIN codes USING (n)"
    (tmp_path / "codes.csv").write_text("n,code\n1.0, one \n")
    with sql_job(text) as job:
        job.add({"n": 1})
        job.run_batch()
        assert rows_of(job, "result") == [("one",)]
    (tmp_path / "codes.csv").write_text("n;code\n1.000;many\n")
    with sql_job(text) as job, pytest.raises(ValueError, match=r"1\.000 is not a whole number"):
        job.run_batch()


@pytest.mark.parametrize(("side", "is_cut"), [("minutes", False), ("events", True)])
def test_a_backlog_is_read_in_small_strides_only_if_a_join_holds_its_rows(side, is_cut):
    text = RESULT + kafka_table("events", "n INT, ts TIMESTAMP, WATERMARK FOR ts AS ts")
    text += f"""CREATE VIEW minutes AS
        SELECT window_end AS ts, max(n) AS n FROM TUMBLE(events, ts, INTERVAL 1 MINUTE) GROUP BY 1;
        INSERT INTO result SELECT a.n FROM minutes a JOIN {side} b ON a.ts = b.ts"""
    with sql_job(text) as job:
        for n in range(5000):
            job.add({"n": n, "ts": 1_700_000_000_000 + n * 1000})
        assert (job.run_batch().records < 5000) == is_cut
