"""The table sinks on a folder, called as the engine calls them, and read back by other programs."""

import errno
import itertools
import json
import math
import os
import re
import shutil
import socket
import subprocess
import sys
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyiceberg.catalog.sql import SqlCatalog
from pyiceberg.exceptions import CommitFailedException
from sql_jobs import kafka_table, rows_of, sql_job

import weir
from harness import PYTHON_PACKAGE, ROOT
from harness.tables import KINDS, Lake
from weir._tables import buffer, writer
from weir._tables.store import Store
from weir.testing import TestJob

OUTPUT = ("job", "out")
SALE = pa.schema([("id", pa.int64()), ("shop", pa.string())])
SECRET = "never-to-be-shown"

each_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture(autouse=True)
def _no_other_s3(monkeypatch):
    """S3 is a port of ours on which nothing listens, unless a test has a server."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for name in [it for it in os.environ if it.startswith(("AWS_", "PYICEBERG_"))]:
            monkeypatch.delenv(name)
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{closed.getsockname()[1]}")
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("AWS_ACCESS_KEY_ID", "weir")
        monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
        monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        yield


@pytest.fixture
def lake(tmp_path):
    return Lake(str(tmp_path), tmp_path)


def sink_of(lake, kind, partition_by=()):
    if kind == "iceberg":
        return weir.IcebergSink("lake.rows", catalog=lake.catalog, partition_by=partition_by)
    sink = weir.DeltaSink if kind == "delta" else weir.ParquetSink
    return sink(lake.path(kind), partition_by=partition_by)


def started(lake, kind, schema=SALE, partition_by=()):
    target = sink_of(lake, kind, partition_by)._target(schema)
    target.describe(*OUTPUT)
    return target


def sales(ids):
    return pa.record_batch([list(ids), [f"shop {id % 2}" for id in ids]], schema=SALE)


def chunks(target, rows):
    assert not target.screen(rows, False).rejected
    return [bytes(target.encode(rows))]


def stage(target, first_batch, rows, output=OUTPUT):
    lane = target.open(*output, first_batch)
    lane.write(chunks(target, rows))
    return lane.stage()


def commit(target, batch, rows, output=OUTPUT):
    target.commit(*output, batch, [stage(target, batch, rows, output)])


def ids_in(lake, kind, read=Lake.read):
    return sorted(read(lake, kind)["id"].to_pylist())


def by_id(rows):
    return sorted(rows.to_pylist(), key=lambda row: row["id"])


def data_files(lake, kind):
    return [it for it in lake.files(kind) if it.endswith(".parquet") and not it.startswith("_")]


def compact(lake, kind):
    """Rewrites the committed rows, and deletes their old files and all history."""
    old = [Path(lake.path(kind), it) for it in data_files(lake, kind)]
    if kind == "delta":
        lake.delta().optimize.compact()
        lake.delta().create_checkpoint()
        lake.delta().vacuum(0, dry_run=False, enforce_retention_duration=False, full=True)
        return
    if kind == "iceberg":
        table = lake.iceberg()
        table.overwrite(table.scan().to_arrow())
        table.maintenance.expire_snapshots().older_than(datetime(3000, 1, 1)).commit()
    else:
        for folder, files in itertools.groupby(old, lambda it: it.parent):
            rows = pa.concat_tables(pq.ParquetFile(it).read() for it in files)
            pq.write_table(rows, folder / f"compacted-{len(rows)}.parquet")
    for file in old:
        file.unlink()


def write_as_another(lake, kind, rows):
    if kind == "delta":
        write_deltalake(lake.path(kind), rows, mode="append")
    elif kind == "iceberg":
        lake.iceberg().append(pa.table(rows))
    else:
        pq.write_table(pa.table(rows), f"{lake.path(kind)}/other-{rows['id'][0]}.parquet")


class Crash(BaseException):
    pass


@contextmanager
def at_step(step, action):
    """Runs `action` once, before or after a call by which a commit sees or changes things.

    It yields a list that is empty if the commit had fewer steps.
    """
    count, ran = itertools.count(), []

    def tick():
        if next(count) == step:
            ran.append(step)
            action()

    def watched(method, changes):
        def call(*arguments, **options):
            tick()
            result = method(*arguments, **options)
            if changes:
                tick()
            return result

        return call

    with pytest.MonkeyPatch.context() as patch:
        # Each file's move starts by making its folder.
        for name in ("read", "names", "exists", "_make_parent", "delete"):
            patch.setattr(Store, name, watched(getattr(Store, name), changes=False))
        patch.setattr(Store, "move", watched(Store.move, changes=True))
        for owner, name in [(DeltaTable, "create_write_transaction"), (SqlCatalog, "commit_table")]:
            patch.setattr(owner, name, watched(getattr(owner, name), changes=True))
        # This one is between the catalog's check of a commit's requirements and its swap.
        write = staticmethod(watched(SqlCatalog._write_metadata, changes=False))
        patch.setattr(SqlCatalog, "_write_metadata", write)
        yield ran


def lakes_in(folder):
    for step in itertools.count():
        (folder / str(step)).mkdir()
        yield step, Lake(str(folder / str(step)), folder / str(step))


@each_kind
def test_rows_are_hidden_until_one_commit_shows_all_lanes(lake, kind):
    target = started(lake, kind, partition_by="shop")
    assert target.committed_batch(*OUTPUT) == 0
    commit(target, 1, sales([0]))
    staged = [stage(target, 2, sales(range(1, 5))), stage(target, 3, sales(range(5, 9)))]
    assert max(map(len, staged)) < 100
    assert ids_in(lake, kind) == ids_in(lake, kind, Lake.read_with_duckdb) == [0]

    target.commit(*OUTPUT, 7, staged)
    assert by_id(lake.read(kind)) == by_id(lake.read_with_duckdb(kind)) == by_id(sales(range(9)))
    assert len(data_files(lake, kind)) == 5
    assert lake.staged(kind) == []
    assert target.committed_batch(*OUTPUT) == 7
    assert target.committed_batch("job", "other") == target.committed_batch("other", "out") == 0
    if kind == "delta":
        assert lake.delta().version() == 2
    elif kind == "iceberg":
        assert len(lake.iceberg().snapshots()) == 2


@each_kind
def test_version_1_of_the_stored_layout_is_read_and_written(lake, kind):
    target = started(lake, kind, partition_by="shop")
    path = f"{'data/' * (kind == 'iceberg')}shop=shop 1/job-out-000000000007-ab.parquet"
    hidden = Path(lake.path(kind), "_weir/job-out")
    stage(target, 7, sales([1]))
    file, manifest = sorted(hidden.iterdir(), key=lambda it: it.suffix)
    manifest.unlink()
    size = file.rename(hidden / "000000000007-ab").stat().st_size
    details = {}
    if kind == "delta":
        details = {"partition": {"shop": "shop 1"}, "stats": '{"numRecords":1}'}
    elif kind == "iceberg":
        details = {
            "spec": 0,
            "partition": ["shop 1"],
            "columns": {"1": [0, *["01" + "00" * 7] * 2]},
        }
        details["table"] = str(lake.iceberg().metadata.table_uuid)
    entry = {"name": "000000000007-ab", "path": path, "rows": 1, "bytes": size, "details": details}
    text = json.dumps({"version": 1, "files": [entry]}).encode()
    (hidden / "000000000007-cd.manifest").write_bytes(text)
    target.commit(*OUTPUT, 9, [b"000000000007-cd.manifest %08x" % zlib.crc32(text)])

    assert by_id(lake.read(kind)) == by_id(sales([1]))
    if kind == "delta":
        assert lake.delta().transaction_version("weir-job-out") == 9
    elif kind == "iceberg":
        assert lake.iceberg().properties["weir.batch.job-out"] == "9"
    else:
        columns = {"id": "int64", "shop": "string"}
        schema = json.dumps({"version": 1, "partition_by": ["shop"], "columns": columns}).encode()
        marks = ["_weir/job-out/committed-000000000009", f"_weir/schema-{zlib.crc32(schema):08x}"]
        assert lake.files(kind) == [*marks, path]


@each_kind
def test_a_commit_with_no_rows_records_its_batch(lake, kind):
    target = started(lake, kind)
    target.commit(*OUTPUT, 3, [])
    target.commit(*OUTPUT, 4, [target.open(*OUTPUT, 4).stage()])
    target.commit(*OUTPUT, 3, [])
    assert target.committed_batch(*OUTPUT) == 4
    commit(target, 5, sales([1]))
    assert ids_in(lake, kind) == [1]


@each_kind
def test_a_commit_is_finished_after_a_crash_at_any_step(tmp_path, kind):
    def crash():
        raise Crash

    for step, lake in lakes_in(tmp_path):
        target = started(lake, kind, partition_by="shop")
        staged = [stage(target, 1, sales([0, 1])), stage(target, 1, sales([2]))]
        with at_step(step, crash) as ran, suppress(Crash):
            target.commit(*OUTPUT, 5, staged)
        started(lake, kind, partition_by="shop").commit(*OUTPUT, 5, staged)
        assert ids_in(lake, kind) == [0, 1, 2], step
        assert (target.committed_batch(*OUTPUT), lake.staged(kind)) == (5, [])
        if not ran:
            break
    assert step > 8


@each_kind
@pytest.mark.parametrize("goes_on", [False, True], ids=["same_batch", "later_batches"])
def test_a_driver_that_froze_at_any_step_does_no_harm(tmp_path, kind, goes_on):
    def check(step, lake):
        old, new = started(lake, kind), started(lake, kind)
        staged = [stage(old, 1, sales([0])), stage(old, 1, sales([1]))]
        waiting = []

        def take_over():
            new.commit(*OUTPUT, 5, staged)
            if goes_on:
                commit(new, 6, sales([2]))
                compact(lake, kind)
            waiting.append(stage(new, 7, sales([3])))

        with at_step(step, take_over) as ran:
            old.commit(*OUTPUT, 5, staged)
        if ran:
            assert new.committed_batch(*OUTPUT) == 5 + goes_on, step
            new.commit(*OUTPUT, 7, waiting)
            assert ids_in(lake, kind) == [0, 1, *[2] * goes_on, 3], step
            assert lake.staged(kind) == []
        return ran

    assert next(step for step, lake in lakes_in(tmp_path) if not check(step, lake)) > 7


@each_kind
def test_two_drivers_commit_one_batch_at_once(lake, kind):
    targets = [started(lake, kind, partition_by="shop") for _ in range(2)]
    together = threading.Barrier(2)

    def run(target, batch, staged):
        together.wait()
        target.commit(*OUTPUT, batch, staged)

    with ThreadPoolExecutor(2) as pool:
        for batch in range(1, 7):
            staged = [stage(targets[0], batch, sales([2 * batch, 2 * batch + 1]))]
            list(pool.map(run, targets, [batch] * 2, [staged] * 2))
    assert ids_in(lake, kind) == list(range(2, 14))
    if kind == "delta":  # Its readers would not notice the same file twice.
        assert lake.delta().version() == 6


@each_kind
def test_another_writer_may_come_at_any_step(tmp_path, kind):
    def check(step, lake):
        target = started(lake, kind)
        staged = [stage(target, 1, sales([0]))]

        def others():
            write_as_another(lake, kind, sales([1]))
            commit(target, 9, sales([2]), ("other job", "out"))

        with at_step(step, others) as ran:
            target.commit(*OUTPUT, 5, staged)
        assert ids_in(lake, kind) == ([0, 1, 2] if ran else [0]), step
        assert target.committed_batch(*OUTPUT) == 5
        if kind == "iceberg":  # An attempt that lost leaves no manifest.
            snapshots = len(lake.iceberg().snapshots())
            assert sum(it.endswith(".avro") for it in lake.files(kind)) == 2 * snapshots
        return ran

    assert next(step for step, lake in lakes_in(tmp_path) if not check(step, lake)) > 5


@each_kind
def test_compaction_spares_staged_files_and_the_batch(lake, kind):
    target = started(lake, kind, partition_by="shop")
    commit(target, 1, sales([0, 1]))
    first = [stage(target, 2, sales([2, 3]))]
    target.commit(*OUTPUT, 2, first)
    second = [stage(target, 3, sales([4]))]
    compact(lake, kind)
    target.commit(*OUTPUT, 2, first)
    target.commit(*OUTPUT, 3, second)
    assert ids_in(lake, kind) == [0, 1, 2, 3, 4]


def test_a_folder_may_be_compacted_in_the_midst_of_a_commit(lake, monkeypatch):
    target = started(lake, "parquet")
    staged = [stage(target, 1, sales([0])), stage(target, 1, sales([1]))]
    move = Store.move
    with monkeypatch.context() as patch, pytest.raises(weir.TaskError, match="ZeroDivisionError"):
        patch.setattr(Store, "move", lambda store, moves: [move(store, moves[:1]), 1 / 0])
        target.commit(*OUTPUT, 1, staged)
    compact(lake, "parquet")
    target.commit(*OUTPUT, 1, staged)
    assert ids_in(lake, "parquet") == [0, 1]


def test_an_iceberg_commit_that_is_made_and_then_refused_counts_once(lake, monkeypatch):
    """As when a proxy sends the request again."""
    target = started(lake, "iceberg")
    commit_table = SqlCatalog.commit_table

    def twice(*arguments):
        commit_table(*arguments)
        with pytest.raises(CommitFailedException) as refusal:
            commit_table(*arguments)
        raise refusal.value

    monkeypatch.setattr(SqlCatalog, "commit_table", twice)
    commit(target, 1, sales([0]))
    assert ids_in(lake, "iceberg") == [0]


@each_kind
def test_a_commit_clears_up_after_lost_writers_only(lake, kind):
    target = started(lake, kind)
    stage(target, 1, sales([10]))
    stage(target, 5, sales([11]))
    later = stage(target, 6, sales([1]))
    others = stage(target, 1, sales([2]), ("job", "out-2"))
    commit(target, 5, sales([0]))
    assert len(lake.staged(kind)) == 4
    target.commit(*OUTPUT, 6, [later])
    target.commit("job", "out-2", 1, [others])
    assert (ids_in(lake, kind), lake.staged(kind)) == ([0, 1, 2], [])
    assert len(data_files(lake, kind)) == 3


@each_kind
@pytest.mark.parametrize("harm", ["no file", "no manifest", "damaged manifest"])
def test_harm_to_staged_files_is_reported(lake, kind, harm):
    target = started(lake, kind)
    staged = [stage(target, 1, sales([0]))]
    names = lake.staged(kind)
    (name,) = (it for it in names if it.endswith(".manifest") == harm.endswith("manifest"))
    file = Path(lake.path(kind), name)
    if harm.startswith("no"):
        file.unlink()
    else:
        file.write_text(file.read_text().replace('"rows": 1', '"rows": 2'))
    with pytest.raises(weir.TaskError, match=r"was deleted before its commit|is damaged"):
        target.commit(*OUTPUT, 1, staged)
    assert target.committed_batch(*OUTPUT) == 0


def test_writes_and_stages_that_fail_are_repeated_with_no_harm(lake, monkeypatch, rng):
    monkeypatch.setattr(buffer, "MEMORY_BYTES", 2_000)
    monkeypatch.setattr(writer, "FLUSH_BYTES", 9_000)
    target = started(lake, "parquet", partition_by="shop")
    failures = []

    def flaky(function):
        def call(*arguments):
            result = function(*arguments)
            if rng.random() < 0.3:
                failures.append(function)
                raise OSError(errno.ENOSPC, "No space left on device")
            return result

        return call

    def insist(call, *arguments):
        while True:
            with suppress(weir.TaskError):
                return call(*arguments)

    with monkeypatch.context() as patch:
        write = os.pwrite
        patch.setattr(os, "pwrite", flaky(lambda file, data, at: write(file, data[:500], at)))
        patch.setattr(Store, "sync", flaky(lambda store, paths: None))
        lane = target.open(*OUTPUT, 1)
        for start in range(0, 4000, 40):
            parts = (sales(range(at, at + 20)) for at in (start, start + 20))
            insist(lane.write, [chunk for it in parts for chunk in chunks(target, it)])
        staged = insist(lane.stage)
    target.commit(*OUTPUT, 1, [staged])
    assert len(set(failures)) == 2
    assert (ids_in(lake, "parquet"), lake.staged("parquet")) == (list(range(4000)), [])
    for name in data_files(lake, "parquet"):
        ids = pq.ParquetFile(f"{lake.path('parquet')}/{name}").read()["id"].to_pylist()
        assert ids == sorted(ids)


def test_thousands_of_partitions_take_bounded_memory_and_one_descriptor(lake, monkeypatch):
    monkeypatch.setattr(buffer, "MEMORY_BYTES", 4 << 20)
    monkeypatch.setattr(os, "fsync", lambda descriptor: None)  # It only takes time.
    schema = pa.schema([("part", pa.int64()), ("load", pa.binary())])
    target = started(lake, "parquet", schema, "part")
    (chunk,) = chunks(target, pa.record_batch([range(2000), [bytes(500)] * 2000], schema=schema))
    descriptors = len(os.listdir("/proc/self/fd"))
    before, most = pa.total_allocated_bytes(), 0
    lane = target.open(*OUTPUT, 1)
    for _ in range(40):
        lane.write([chunk])
        most = max(most, pa.total_allocated_bytes() - before + sum(map(len, lane._buffer._chunks)))
    assert most < 6 << 20
    assert len(os.listdir("/proc/self/fd")) <= descriptors + 1
    target.commit(*OUTPUT, 1, [lane.stage()])
    files = data_files(lake, "parquet")
    assert len(files) == 2000
    assert {pq.read_metadata(f"{lake.path('parquet')}/{it}").num_rows for it in files} == {40}


def test_a_dropped_writer_frees_its_file(lake, monkeypatch):
    monkeypatch.setattr(buffer, "MEMORY_BYTES", 1)
    target = started(lake, "parquet")
    lane = target.open(*OUTPUT, 1)
    lane.write(chunks(target, sales([0])))
    lane.write(chunks(target, sales([1])))
    file = lane._buffer._file
    assert os.fstat(file.fileno()).st_nlink == 0
    del lane
    assert file.closed


def test_too_many_files_fail_the_job(lake, monkeypatch):
    monkeypatch.setattr(writer, "MAX_FILES", 3)
    target = started(lake, "parquet", partition_by="id")
    with pytest.raises(weir.TaskError, match="over 3 files in one commit"):
        stage(target, 1, sales(range(4)))


@each_kind
def test_awkward_partition_values_come_back(lake, kind):
    shops = ["New York", "../a:b", "a=b/c", "100%", "%2F", "a+b", "é☃", "?#&;", "\n\t\\", "'\"{[*^"]
    shops += [".", "..", " ", None, ""]
    schema = pa.schema([("id", pa.int64()), ("the shop", pa.string())])
    rows = pa.record_batch([range(len(shops)), shops], schema=schema)
    commit(started(lake, kind, schema, "the shop"), 1, rows)
    expected = shops if kind == "iceberg" else [*shops[:-1], None]
    assert [it["the shop"] for it in by_id(lake.read(kind))] == expected
    if kind == "parquet":
        assert [it["the shop"] for it in by_id(lake.read_with_duckdb(kind))] == expected
        folders = {it.partition("/")[0].removeprefix("the shop=") for it in data_files(lake, kind)}
        assert {"New York", "..%2Fa%3Ab", "__HIVE_DEFAULT_PARTITION__"} < folders
    if kind == "delta":
        compact(lake, kind)
        assert [it["the shop"] for it in by_id(lake.read(kind))] == expected


@each_kind
def test_each_type_of_partition_column(lake, kind):
    columns = {
        "small": pa.array([-1, 7, None], pa.int32()),
        "yes": pa.array([True, False, None]),
        "day": pa.array([date(1969, 12, 31), date(2026, 12, 27), None]),
        "at": pa.array([datetime(1969, 1, 1, 1, 1, 1, 5), datetime(2026, 12, 27), None]),
    }
    if kind != "parquet":  # Its readers cannot be told that a folder's time is in UTC.
        columns["utc"] = columns["at"].cast(pa.timestamp("us", "UTC"))
    rows = pa.record_batch({"id": [0, 1, 2], **columns})
    commit(started(lake, kind, rows.schema, list(columns)), 1, rows)
    assert by_id(lake.read(kind, list(rows.schema)[1:])) == by_id(rows)


@pytest.mark.parametrize(
    ("transform", "folder", "values"),
    [
        ("year", "2026", [-1, 56]),
        ("month", "2026-12", [-1, 683]),
        ("day", "2026-12-27", [-1, 20814]),
        ("hour", "2026-12-27-09", [-1, 499545]),
    ],
)
def test_iceberg_partitions_by_time(lake, transform, folder, values):
    times = [
        datetime(1969, 12, 31, 23, 59),
        datetime(2026, 12, 27, 9),
        datetime(2026, 12, 27, 9, 5),
    ]
    rows = pa.record_batch({"id": range(4), "at": pa.array([*times, None], pa.timestamp("ms"))})
    commit(started(lake, "iceberg", rows.schema, f"{transform}(at)"), 1, rows)
    table = lake.iceberg()
    assert [it.file.partition[0] for it in table.scan().plan_files()] == [*values, None]
    assert any(f"/at_{transform}={folder}/" in it for it in data_files(lake, "iceberg"))
    assert table.scan("at >= '2026-12-27T09:01:00'").to_arrow()["id"].to_pylist() == [2]


def test_iceberg_files_keep_their_partitioning_when_the_table_gets_another(lake):
    target = started(lake, "iceberg", partition_by="shop")
    staged = [stage(target, 1, sales([0]))]
    with lake.iceberg().update_spec() as update:
        update.add_identity("id")
    target.commit(*OUTPUT, 1, staged)
    commit(target, 2, sales([1]))
    assert lake.iceberg().spec().spec_id == 1
    assert [it.file.spec_id for it in lake.iceberg().scan().plan_files()] == [0, 0]
    assert by_id(lake.iceberg().scan("shop = 'shop 1'").to_arrow()) == by_id(sales([1]))


@each_kind
def test_every_type_comes_back(lake, kind):
    at = datetime(2026, 12, 27, 9, 30, 5)
    nested = pa.struct([("at", pa.timestamp("s")), pa.field("n", pa.list_(pa.uint8()), False)])
    values = {
        pa.bool_(): [False, True],
        **{
            pa.type_for_alias(f"int{n}"): [-(2 ** (n - 1)), 2 ** (n - 1) - 1]
            for n in (8, 16, 32, 64)
        },
        **{pa.type_for_alias(f"uint{n}"): [0, 2**n - 1] for n in (8, 16, 32, 64)},
        pa.float32(): [-0.5, math.inf],
        pa.float64(): [-0.0, 1e300],
        pa.decimal128(5, 2): [Decimal("-999.99"), Decimal("0.01")],
        pa.decimal128(38, 1): [Decimal("-" + "9" * 37 + ".9"), Decimal(1)],
        pa.string(): ["", "☃" * 100],
        pa.binary(): [b"", b"\xff\x00"],
        pa.date32(): [date.min, date.max],
        **{pa.timestamp(unit): [datetime(1900, 1, 1), at] for unit in ("s", "ms", "us", "ns")},
        pa.timestamp("ms", "UTC"): [at.replace(tzinfo=UTC)] * 2,
        pa.list_(pa.string()): [[], ["a", None]],
        pa.map_(pa.string(), pa.uint32()): [[], [("a", 1), ("b", None)]],
        nested: [{"at": at, "n": [255]}, {"at": None, "n": []}],
        pa.list_(nested): [[None], [{"at": at, "n": [None]}]],
    }
    columns = {f"c.{i}": pa.array([*it, None], type) for i, (type, it) in enumerate(values.items())}
    rows = pa.record_batch({"id": [0, 1, 2], **columns})
    commit(started(lake, kind, rows.schema), 1, rows)
    found, expected = by_id(lake.read(kind)), by_id(rows)
    last = rows.schema.names[-1]
    assert by_id(lake.read_with_duckdb(kind).select(["id", last]))[2][last] is None
    if kind == "iceberg":  # pyiceberg reads any null list of structs as an empty one.
        expected[2][last] = []
    assert found == expected
    assert "new" not in started(lake, kind, rows.schema).describe(*OUTPUT)
    if kind == "iceberg":
        file = pq.ParquetFile(f"{lake.path(kind)}/{data_files(lake, kind)[0]}")
        assert str(file.schema).count("field_id=-1") == 6  # The root, and what repeats.


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_statistics_skip_files_and_never_a_row(lake, kind):
    schema = pa.schema(
        [("id", pa.int64()), ("text", pa.string()), ("x", pa.float64()), ("at", pa.timestamp("us"))]
    )
    target = started(lake, kind, schema)
    long, at = "z" * 40, datetime(2026, 1, 1, 0, 0, 0, 999)
    commit(target, 1, pa.record_batch([[0, 1], ["a", long], [1, 2], [at, None]], schema=schema))
    commit(target, 2, pa.record_batch([[2, 3], ["b", "c"], [math.nan, 5], [0, 0]], schema=schema))
    commit(target, 3, pa.record_batch([[4], [None], [None], [2**62]], schema=schema))

    def matching(condition):
        if kind == "iceberg":
            rows = lake.iceberg().scan(condition, selected_fields=("id",)).to_arrow()
        else:
            query = QueryBuilder().register("t", lake.delta())
            rows = pa.table(query.execute(f"SELECT id FROM t WHERE {condition}").read_all())
        return sorted(rows["id"].to_pylist())

    assert matching(f"text = '{long}'") == [1]
    assert matching("x = 5") == [3]
    assert matching("x is null") == [4]
    assert matching(f"at >= '{at.isoformat()}'") == [0, 4]
    if kind == "iceberg":
        assert len(list(lake.iceberg().scan("id = 3").plan_files())) == 1
    else:
        assert len(lake.delta().file_uris(file_pruning_predicate="id = 3")) == 1


@pytest.mark.parametrize(
    ("field", "good", "bad", "reason"),
    [
        (pa.field("c", pa.timestamp("ns")), 1000, 1001, "would lose data"),
        (pa.field("c", pa.list_(pa.timestamp("s"))), [1], [2**62], "out of bounds"),
        (pa.field("c", pa.int64(), False), 1, None, "not nullable"),
        (pa.field("part", pa.string()), "x" * 250, "/" * 84, "too long for a folder"),
        (pa.field("part", pa.string(), False), "x", "", "empty partition value"),
        (pa.field("part", pa.date32()), 0, 3_000_000, "years 1 to 9999"),
    ],
)
def test_a_value_that_a_table_cannot_hold_is_a_bad_row(lake, field, good, bad, reason):
    schema = pa.schema([("id", pa.int64()), field])
    rows = pa.record_batch([range(4), [good, good, bad, good]], schema=schema)
    target = started(lake, "delta", schema, ["part"] * (field.name == "part"))
    assert target.may_refuse_rows
    assert target.screen(rows, False).batches == []
    outcome = target.screen(rows, True)
    assert (list(outcome.rejected), outcome.origins) == ([2], [0, 1, 3])
    assert reason in outcome.rejected[2] and f"'{field.name}'" in outcome.rejected[2]
    commit(target, 1, *outcome.batches)
    assert ids_in(lake, "delta") == [0, 1, 3]


def test_the_engine_skips_such_a_row_as_a_bad_record(lake):
    target = sink_of(lake, "parquet", "shop")._target(SALE)

    def build(job):
        screened = job.kafka(format=weir.Json(SALE))._native.call("write", target.screen, SALE)
        weir.Stream(job, screened, SALE).write("out", weir.ConsoleSink())

    with TestJob(build, flags=["--on_bad_record=skip"]) as job:
        job.add({"id": 0, "shop": "x" * 300})
        job.add({"id": 1, "shop": "x"})
        assert job.run_batch().bad_records == 1
        assert rows_of(job, "out") == [(1, "x")]


def test_rows_that_cannot_be_bad_are_not_screened(lake):
    assert not sink_of(lake, "delta", "id")._target(SALE).may_refuse_rows


@each_kind
def test_a_new_nullable_column_is_added(lake, kind):
    old = sink_of(lake, kind)._target(SALE)
    assert old.describe(*OUTPUT).endswith(", which is new")
    staged = [stage(old, 1, sales([0]))]
    rows = pa.record_batch({"at": [datetime(2026, 1, 1)], "shop": ["a"], "id": [1], "l": [[1]]})
    new = sink_of(lake, kind)._target(rows.schema)
    assert new.describe(*OUTPUT).endswith(", with the new columns at, l")
    new.commit(*OUTPUT, 1, staged)
    commit(new, 2, rows)
    commit(old, 1, sales([2]), ("still running", "out"))
    first, last = ({"at": None, "l": None, **it} for it in sales([0, 2]).to_pylist())
    read = Lake.read_with_duckdb if kind == "parquet" else Lake.read
    assert by_id(read(lake, kind)) == [first, *rows.to_pylist(), last]


@each_kind
def test_a_job_that_started_in_an_outage_fits_the_table_later(lake, kind):
    def undescribed(schema):
        return sink_of(lake, kind)._target(schema)

    assert undescribed(SALE).committed_batch(*OUTPUT) == 0
    wider = sales([0]).append_column("n", pa.array([1]))
    undescribed(wider.schema).commit(*OUTPUT, 1, [stage(undescribed(wider.schema), 1, wider)])
    assert lake.read(kind).to_pylist() == wider.to_pylist()
    misfit = pa.record_batch({"id": ["one"]})
    with pytest.raises(weir.TaskError, match="'id' is int64 in the table"):
        stage(undescribed(misfit.schema), 2, misfit)
    assert lake.staged(kind) == []


@each_kind
def test_any_other_mismatch_is_refused_by_name(lake, kind):
    started(lake, kind)
    for schema, partition_by, reason in [
        (SALE.set(0, pa.field("id", pa.int32())), (), "'id' is int64 in the table.* int32"),
        (SALE.remove(1), (), "'shop' is in the table, and the job lacks it"),
        (SALE.append(pa.field("n", pa.int64(), False)), (), "'n' is new.* make it nullable"),
        (SALE, "shop", "partitioned by nothing, and the job by shop"),
    ]:
        with pytest.raises(ValueError, match=reason):
            started(lake, kind, schema, partition_by)
    started(lake, kind, SALE.set(0, pa.field("id", pa.int64(), False)))


@pytest.mark.parametrize("kind", ["delta", "iceberg"])
def test_a_required_column_takes_no_nullable_one(lake, kind):
    started(lake, kind, SALE.set(0, pa.field("id", pa.int64(), False)))
    with pytest.raises(ValueError, match="'id' is required in the table"):
        started(lake, kind)


def test_a_folder_of_another_programs_files_is_checked_too(lake):
    pq.write_to_dataset(pa.table(sales([0])), lake.path("parquet"), partition_cols=["shop"])
    with pytest.raises(ValueError, match="partitioned by shop, and the job by nothing"):
        started(lake, "parquet")
    with pytest.raises(ValueError, match="'id' is int64 in the table"):
        started(lake, "parquet", SALE.set(0, pa.field("id", pa.string())), "shop")
    commit(started(lake, "parquet", SALE, "shop"), 1, sales([1]))
    assert by_id(lake.read("parquet")) == by_id(sales([0, 1]))


def test_a_delta_table_with_rules_for_its_rows_is_refused(tmp_path):
    generated = SALE.field(0).with_metadata({"delta.generationExpression": "length(shop)"})
    mapped = {"delta.columnMapping.mode": "name"}
    cases = [
        (SALE.set(0, generated), None, "column 'id' is generated"),
        (SALE, mapped, "it has column mapping"),
    ]
    for (schema, configuration, reason), (_, lake) in zip(cases, lakes_in(tmp_path), strict=False):
        DeltaTable.create(lake.path("delta"), schema, configuration=configuration)
        with pytest.raises(ValueError, match=reason):
            started(lake, "delta")


def test_a_constraint_that_is_added_meanwhile_stops_the_commit(lake):
    target = started(lake, "delta")
    lake.delta().alter.add_constraint({"positive": "id > 0"})
    with pytest.raises(weir.TaskError, match=r"it has delta\.constraints\.positive"):
        commit(target, 1, sales([0]))


@pytest.mark.parametrize(
    ("sink", "reason"),
    [
        (weir.ParquetSink("gs://bucket/x"), "a folder, or s3://"),
        (weir.ParquetSink("x", partition_by="till"), "no column 'till'"),
        (weir.ParquetSink("x", partition_by=["id", "shop"]), "needs at least one"),
        (weir.DeltaSink("x", partition_by=["id", "id"]), "'id' twice"),
        (weir.DeltaSink("x", partition_by="day(id)"), "only Iceberg"),
        (weir.IcebergSink("rows"), "named as in"),
        (weir.IcebergSink("a.b", partition_by="bucket(8, id)"), r"one in year\(\)"),
        (weir.IcebergSink("a.b", partition_by="day(id)"), "'id' is int64"),
    ],
)
def test_a_mistake_in_the_arguments_is_refused(sink, reason):
    def build(job):
        job.kafka(format=weir.Json(SALE)).write("out", sink)

    with pytest.raises(ValueError, match=reason), TestJob(build) as job:
        job.run_batch()


@contextmanager
def answering(status, body):
    """The URL of a server with one answer to everything."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def answer(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body.encode() * (self.command != "HEAD"))

        do_GET = do_HEAD = do_POST = do_PUT = answer

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def failure_at_start(sink):
    with pytest.raises(weir.TaskError) as failure:
        sink._target(SALE).describe(*OUTPUT)
    assert SECRET not in f"{failure.value} {sink!r}"
    return failure.type


@each_kind
@pytest.mark.parametrize(
    ("status", "code", "error"),
    [
        (0, "", weir.OutageError),
        (503, "SlowDown", weir.OutageError),
        (503, "XMinioServerNotInitialized", weir.OutageError),
        (500, "InternalError", weir.OutageError),
        (403, "InvalidAccessKeyId", weir.TaskError),
        (404, "NoSuchBucket", weir.TaskError),
    ],
)
def test_only_an_outage_of_s3_is_waited_out(tmp_path, monkeypatch, kind, status, code, error):
    body = f"<Error><Code>{code}</Code><Message>{SECRET}</Message></Error>"
    with answering(status, body) as url:
        if status:
            monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        assert failure_at_start(sink_of(Lake("s3://bucket", tmp_path), kind)) is error


@pytest.mark.parametrize(
    ("status", "error"),
    [
        *((status, weir.OutageError) for status in (0, 429, 500, 502, 503)),
        *((status, weir.TaskError) for status in (401, 403)),
    ],
)
def test_only_an_outage_of_a_rest_catalog_is_waited_out(status, error):
    body = f'{{"error": {{"message": "{SECRET}", "type": "Error", "code": {status}}}}}'
    with answering(status, body) as url:
        catalog = {"uri": url if status else os.environ["AWS_ENDPOINT_URL"], "token": SECRET}
        assert failure_at_start(weir.IcebergSink("lake.rows", catalog=catalog)) is error


def test_a_catalog_that_cannot_be_loaded_is_bad_usage_and_shows_no_password():
    sink = weir.IcebergSink("lake.rows", catalog={"uri": f"odd://me:{SECRET}@127.0.0.1/x"})
    with pytest.raises(ValueError, match="properties do not work") as failure:
        sink._target(SALE).describe(*OUTPUT)
    assert SECRET not in str(failure.value)


def test_importing_weir_imports_no_table_library():
    heavy = "{'deltalake', 'pyiceberg', 'pyarrow.parquet', 'pyarrow.fs', 'weir._tables'}"
    script = f"import sys, weir; print({heavy} & set(sys.modules))"
    environment = os.environ | {"PYTHONPATH": str(PYTHON_PACKAGE)}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment) == b"set()\n"


SALES = kafka_table("sales", "id BIGINT, shop TEXT, ts TIMESTAMP")


@each_kind
def test_sql_makes_the_sinks(lake, kind, monkeypatch):
    made, plan = [], weir.tables._TableSink._plan
    monkeypatch.setattr(
        weir.tables._TableSink,
        "_plan",
        lambda sink, schema: made.append(sink) or plan(sink, schema),
    )
    given, meant = ("DAY(TS)", "day(ts)") if kind == "iceberg" else ("TS", "ts")
    text = f"CREATE TABLE t WITH ({lake.sql(kind)}, partition_by = 'Shop, {given}');"
    if kind == "iceberg":
        text = text.replace("table =", "catalog.s3.access-key-id = 'a', 'catalog.B' = 'b', table =")
    with sql_job(SALES + text + "INSERT INTO t FROM sales") as job:
        job.add({"id": 1, "shop": "a"})
        job.run_batch()
        assert rows_of(job, "t") == [(1, "a", None)]
    if kind == "iceberg":
        assert (made[0].catalog.pop("s3.access-key-id"), made[0].catalog.pop("B")) == ("a", "b")
    assert made[0] == sink_of(lake, kind, ["shop", meant])


@pytest.mark.parametrize(
    ("table", "query", "reason"),
    [
        (
            "(id BIGINT PRIMARY KEY) WITH (connector = 'delta', path = 'x')",
            "id",
            "drop the PRIMARY",
        ),
        ("WITH (connector = 'delta', path = 'x')", "max(id) AS id", "use a window"),
        ("WITH (connector = 'delta')", "id", "needs path"),
        ("WITH (connector = 'delta', path = 'x', catalog.uri = 'x')", "id", "catalog.uri"),
        ("WITH (connector = 'delta', path = 'x', partition_by = 'day')", "id", "column 'day'"),
        ("WITH (connector = 'iceberg', table = 'a.b', partition_by = 'day(id)')", "id", "int64"),
    ],
)
def test_sql_refuses_a_mistake(table, query, reason):
    text = f"{SALES}CREATE TABLE t {table}; INSERT INTO t SELECT {query} FROM sales"
    with pytest.raises(ValueError, match=reason), sql_job(text) as job:
        job.run_batch()


def test_the_manuals_sql_runs():
    page = (ROOT / "docs" / "tables.md").read_text()
    first, second = re.findall(r"^```sql\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    with sql_job(
        second.split(";")[0] + ";" + first.split(";", 1)[1] + second.split(";", 1)[1]
    ) as job:
        job.add({"shop": "York", "cents": 5, "ts": "2026-12-27 09:00:00"})
        job.run_batch()
        sale = ("York", 5, datetime(2026, 12, 27, 9))
        assert rows_of(job, "lake") == rows_of(job, "history") == [sale]
        assert rows_of(job, "by_day") == [(*sale, date(2026, 12, 27))]


@pytest.mark.parametrize("kind", ["parquet", "delta"])
def test_a_commit_that_the_first_release_has_left_open(lake, kind):
    """The sample has the ids 1 and 2 as batch 3, and has staged 3 and 4 for batch 7."""
    shutil.copytree(ROOT / "tests/samples/tables-1" / kind, lake.path(kind))
    target = started(lake, kind, partition_by=["shop"])
    assert target.committed_batch(*OUTPUT) == 3 and ids_in(lake, kind) == [1, 2]
    receipt = (ROOT / f"tests/samples/tables-1/{kind}.staged").read_bytes()
    target.commit(*OUTPUT, 7, [receipt])
    assert ids_in(lake, kind) == [1, 2, 3, 4] and not lake.staged(kind)
