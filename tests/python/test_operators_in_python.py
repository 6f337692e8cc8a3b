"""Inputs and the operators without state, through the test kit."""

import json
import threading
from datetime import UTC, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import weir
from weir.testing import TestJob

SALE = pa.schema([("shop", pa.string()), ("cents", pa.int64())])
SALES = [{"shop": f"shop-{n % 3}", "cents": n - 4} for n in range(10)]
SKIP = ["--on_bad_record=skip"]
LEAST = weir.Flag("least_cents", 1, "The smallest amount to keep.")


def run(operators, records=SALES, flags=(), **input_options):
    """One batch's report, and the rows that come out of `operators`."""

    def build(job):
        sales = job.kafka(**{"format": weir.Json(SALE)} | input_options)
        operators(sales).write("out", weir.ConsoleSink())

    with TestJob(build, flags=flags) as job:
        for record in records:
            job.add(record)
        return job.run_batch(), job.take("out").to_pylist()


def failure(*arguments, kind=weir.TaskError, **options):
    with pytest.raises(kind) as caught:
        run(*arguments, **options)
    return str(caught.value)


def with_duckdb(sales):
    return duckdb.connect().from_arrow(sales).filter("cents < 0").select("cents, shop")


@pytest.mark.parametrize(
    "refunds",
    [
        lambda sales: sales.filter(pc.less(sales["cents"], 0)),
        lambda sales: pa.table(sales).filter(pc.field("cents") < 0),
        lambda sales: pl.from_arrow(sales).filter(pl.col("cents") < 0),
        lambda sales: sales.to_pandas().iloc[[3, 0, 2, 1]].sort_index(),
        lambda sales: pd.DataFrame(SALES[:4]).astype({"shop": "category", "cents": float}),
        with_duckdb,
    ],
    ids=["pyarrow", "table", "polars", "pandas", "other types", "duckdb"],
)
def test_a_batch_may_come_back_from_any_library(refunds):
    assert run(lambda sales: sales.map_batches(refunds))[1] == SALES[:4]


def test_columns_pass_to_the_next_function_without_a_copy():
    addresses = []

    def note(sales):
        addresses.append([column.buffers()[-1].address for column in sales.columns])
        return sales

    run(lambda sales: sales.map_batches(note).map_batches(note))
    assert len(addresses) == 2 and addresses[0] == addresses[1]


def test_a_batch_outlives_its_task_and_a_slice_of_it_is_read_right():
    kept = []

    def tail(sales):
        kept.append(sales)
        return sales[7:]

    assert run(lambda sales: sales.map_batches(tail))[1] == SALES[7:]
    assert kept[0].to_pylist() == SALES


def test_a_partition_is_cut_at_the_same_rows_in_a_replay():
    sizes = []

    def build(job):
        rows = job.kafka(format=weir.Text())
        rows.map_batches(lambda it: sizes.append(len(it)) or it).write("out", weir.ConsoleSink())

    with TestJob(build, flags=["--first_batch_records=100000"]) as job:
        for n in range(20_000):
            job.add(str(n))
        job.crash_in_batch()
        job.run_batch()
        assert sizes == [16_384, 3_616] * 2
        assert job.take("out")["value"].to_pylist() == [str(n) for n in range(20_000)]


def test_row_functions_and_union():
    def operators(sales):
        refunds = sales.filter(lambda sale: sale["cents"] < -2)
        twice = refunds.flat_map(lambda sale: [sale, sale])
        return twice.union(refunds.map(lambda sale: {"cents": -sale["cents"]}))

    rows = run(operators)[1]
    assert sorted(row["cents"] for row in rows) == [-4, -4, -3, -3, 3, 4]
    assert [row["shop"] for row in rows if row["cents"] > 0] == [None, None]


def test_key_and_metadata_are_columns_and_a_tombstone_is_a_row_of_nulls():
    def build(job):
        metadata = {"topic": "topic", "at": "timestamp", "n": "offset", "part": "partition"}
        sales = job.kafka(format=weir.Json(SALE), key_format=weir.Text("id"), metadata=metadata)
        sales.write("out", weir.ConsoleSink())

    at = datetime(2026, 1, 2, 3, 4, 5, 6000, UTC)
    with TestJob(build, partitions=2) as job:
        job.add(SALES[0], timestamp=at, partition=1)
        job.add(None, key="gone", timestamp=at, partition=1)
        job.run_batch()
        rows = job.take("out").to_pylist()
    common = {"topic": rows[0]["topic"], "at": at, "part": 1}
    assert rows[0]["topic"] and rows == [
        SALES[0] | {"id": None, "n": 0} | common,
        {"shop": None, "cents": None, "id": "gone", "n": 1} | common,
    ]


def test_the_tombstone_after_debeziums_delete_makes_no_row():
    records = [{"op": "d", "before": SALES[0], "ts_ms": 1}, None]
    report, rows = run(lambda changes: changes, records, format=weir.Debezium(weir.Json(SALE)))
    assert (report.records, report.bad_records) == (2, 0)
    assert rows == [records[0] | {"after": None}]


def test_a_record_that_does_not_fit_is_named_and_the_rest_go_on():
    records = [SALES[0], {"shop": "a", "cents": "many"}, b"{", SALES[1]]
    why = failure(lambda sales: sales, records)
    assert "cents" in why and "many" in why and "offset 1)" in why
    report, rows = run(lambda sales: sales, records, SKIP)
    assert (report.bad_records, rows) == (2, SALES[:2])


def share(sales):
    return sales.set_column(1, "cents", pc.divide(12, sales["cents"]))


@pytest.mark.parametrize(
    "operators",
    [
        lambda sales: sales.map_batches(share),
        lambda sales: sales.filter(lambda sale: sale["cents"] > -4).map_batches(share),
        lambda sales: sales.flat_map(lambda sale: [sale] * 2).filter(lambda it: 12 / it["cents"]),
        lambda sales: sales.map(lambda sale: {"cents": int(12 / sale["cents"])}),
    ],
)
def test_an_exception_shows_its_traceback_and_its_record(operators):
    why = failure(operators)
    assert "by zero" in why and f'File "{__file__}"' in why
    assert '{"shop":"shop-1","cents":0}' in why and "offset 4)" in why
    assert "--on_bad_record=skip" in why and "_calls.py" not in why
    assert run(operators, flags=SKIP)[0].bad_records == 1


def test_after_map_batches_a_row_has_no_record_and_is_a_bad_row():
    def operators(sales):
        return sales.map_batches(lambda it: it).map_batches(share)

    assert "--on_bad_row=skip" in failure(operators, flags=SKIP)
    report, rows = run(operators, flags=["--on_bad_row=skip"])
    assert report.bad_rows == 1 and [row["cents"] for row in rows[3:5]] == [-12, 12]


def test_the_search_for_bad_rows_leaves_one_call_on_the_rest_and_its_counts():
    def build(job):
        seen = job.counter("seen")

        def total(sales):
            seen.add(len(sales))
            return pa.table({"shop": ["all"], "cents": [pc.sum(share(sales)["cents"])]})

        job.kafka(format=weir.Json(SALE)).map_batches(total).write("out", weir.ConsoleSink())

    with TestJob(build, flags=SKIP) as job:
        for cents in (1, 0, 2, 0, 3):
            job.add({"cents": cents})
        report = job.run_batch()
        assert (report.bad_records, report.counters) == (2, {"seen": 3})
        assert job.take("out").to_pylist() == [{"shop": "all", "cents": 22}]


def fail_on_many(sales):
    assert len(sales) <= 1, "too many"
    return sales


@pytest.mark.parametrize(
    ("operators", "why"),
    [
        (lambda sales: sales.map_batches(fail_on_many), "AssertionError: too many"),
        (lambda sales: sales.map_batches(lambda it: it["cnts"]), "KeyError"),
        (lambda sales: sales.map_batches(lambda it: None), "returned NoneType"),
        (lambda sales: sales.map_batches(lambda it: it.select([0])), "the columns ['shop']"),
        (lambda sales: sales.map(lambda it: it | {"cnts": 1}), "a row with 'cnts'"),
        (lambda sales: sales.map(lambda it: None), "gave NoneType"),
        (lambda sales: sales.flat_map(lambda it: it), "returned one row"),
    ],
)
def test_what_is_no_rows_fault_fails_the_job_even_if_rows_may_be_skipped(operators, why):
    message = failure(operators, flags=[*SKIP, "--on_bad_row=skip"])
    assert why in message and "(at topic" not in message


@pytest.mark.parametrize("misfit", [1.5, 2**63, "many"])
def test_a_result_that_does_not_fit_its_column_is_never_changed(misfit):
    def operators(sales):
        return sales.map(lambda sale: sale if sale["cents"] else {"cents": misfit})

    assert "column 'cents' does not fit int64" in failure(operators)
    assert run(operators, flags=SKIP)[1] == SALES[:4] + SALES[5:]


@pytest.mark.parametrize(
    ("kind", "misfit"),
    [
        (pa.list_(pa.int64()), [1.5]),
        (pa.list_(pa.string()), "abc"),
        (pa.struct([("x", pa.int64())]), {"x": Decimal("1.5")}),
        (pa.struct([("x", pa.int64())]), {"x": 1, "y": 2}),
        (pa.timestamp("ms"), 1.7e9),
        (pa.date32(), datetime(2026, 1, 2, 3)),
        (pa.bool_(), 5),
    ],
    ids=str,
)
def test_nor_is_a_value_of_another_kind_in_a_row_or_a_batch(kind, misfit):
    schema = pa.schema([("it", kind)])
    assert failure(lambda sales: sales.map(lambda _: {"it": misfit}, schema=schema))
    batch = pa.table({"it": [misfit]})
    assert "'it'" in failure(lambda sales: sales.map_batches(lambda _: batch, schema=schema))


def test_integers_that_pandas_has_rounded_are_refused():
    records = [{"cents": 2**53 + 1}, {}]
    assert "lost digits" in failure(lambda it: it.map_batches(pa.RecordBatch.to_pandas), records)


def test_a_row_may_be_changed_after_it_is_yielded():
    def explode(sale):
        sale["parts"] = []
        for n in range(3):
            sale["cents"] = n
            sale["parts"].append(n)
            yield sale

    schema = SALE.append(pa.field("parts", pa.list_(pa.int8())))
    rows = run(lambda sales: sales.flat_map(explode, schema=schema), SALES[:1])[1]
    assert [(row["cents"], row["parts"]) for row in rows] == [(0, [0]), (1, [0, 1]), (2, [0, 1, 2])]


def test_a_row_is_not_blamed_for_what_the_function_does_with_no_rows():
    def model(sales):
        wanted = sales.filter(pc.greater_equal(sales["cents"], 0))
        assert len(wanted), "a model needs a sample"
        return share(wanted)

    assert "offset 4)" in failure(lambda sales: sales.map_batches(model))
    assert run(lambda sales: sales.map_batches(model), flags=SKIP)[0].bad_records == 1


def test_a_thread_keeps_its_own_values_from_call_to_call():
    own, made = threading.local(), []

    def connect(sales):
        if not hasattr(own, "connection"):
            own.connection = made.append(threading.get_ident())
        return sales

    run(lambda sales: sales.map_batches(connect).map_batches(connect))
    assert len(made) == 1


def test_a_sink_is_checked_although_it_is_stood_in_for():
    def operators(sales):
        sales.write("files", weir.FileSink("unused", partition_by="shpo"))

    assert "no column 'shpo'" in failure(operators, kind=ValueError)


def test_an_outage_is_tried_again_and_makes_no_record_bad():
    calls = []

    def flaky(sales):
        calls.append(len(sales))
        if len(calls) < 6:
            raise weir.OutageError("the model's server is away")
        return sales

    report, rows = run(lambda sales: sales.map_batches(flaky), flags=SKIP)
    assert (report.bad_records, rows, calls) == (0, SALES, [10] * 6)


def test_set_up_runs_once_before_any_function_and_again_if_it_failed():
    threads = []

    def load():
        threads.append(threading.current_thread())
        assert len(threads) > 1, "not yet"
        return 100

    def build(job):
        bonus = job.set_up(load)
        sales = job.kafka(format=weir.Json(SALE))
        sales.map(lambda _: {"cents": bonus.value}).write("out", weir.ConsoleSink())

    with TestJob(build, flags=SKIP, partitions=4) as job:
        for partition in range(4):
            job.add({}, partition=partition)
        assert job.run_batch().bad_records == 0
        assert job.take("out")["cents"].to_pylist() == [100] * 4
    assert len(threads) == 2 and threading.main_thread() not in threads


def test_for_each_partition_is_told_the_same_place_in_a_replay():
    calls = []

    def build(job):
        sales = job.kafka(format=weir.Json(SALE))
        sales.for_each_partition(lambda rows, place: calls.append((rows.to_pylist(), place)))

    with TestJob(build) as job:
        for sale in SALES:
            job.add(sale)
        job.crash_in_batch()
        time = job.now
        job.run_batch()
    assert calls[0] == calls[1]
    rows, place = calls[0]
    assert (rows, place.batch_id, place.batch_time, place.offsets) == (SALES, 1, time, range(10))


def test_a_flag_of_the_job():
    def operators(sales):
        return sales.filter(lambda sale: sale["cents"] >= LEAST.value)

    assert run(operators, flags=["--least_cents", "5"])[1] == SALES[9:]
    assert run(operators)[1] == SALES[5:]
    assert "expected a whole number" in failure(
        operators, flags=["--least_cents=x"], kind=ValueError
    )
    assert "--least_cents?" in failure(operators, flags=["--least_cent=1"], kind=ValueError)
    with pytest.raises(ValueError, match="one of Weir's flags"):
        weir.Flag("brokers", "", "")


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"format": weir.Json()}, "schema"),
        ({"format": weir.Json}, "is no format"),
        ({"format": weir.Json(pa.schema([("t", pa.time32("s"))]))}, "column 't' has a type"),
        ({"key_format": weir.Text("shop")}, "two columns are named 'shop'"),
        ({"metadata": ["time"]}, "no metadata 'time'"),
    ],
)
def test_a_mistake_in_an_input_is_refused_at_start(options, why):
    assert why in failure(lambda sales: sales, kind=ValueError, **options)


def test_a_stream_cannot_be_used_once_the_job_is_built():
    streams = []
    run(lambda sales: streams.append(sales) or sales)
    with pytest.raises(RuntimeError, match="until build returns"):
        streams[0].map(json.dumps)
