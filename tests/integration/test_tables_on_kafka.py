"""One SQL job with state, a Kafka sink and all three table sinks, as real processes."""

import json
from collections import Counter
from contextlib import suppress

import pytest
from deltalake.exceptions import TableNotFoundError

from harness import wait_for
from harness.minio import start_minio
from harness.tables import KINDS, Lake

pytestmark = pytest.mark.release

JOB = """
CREATE TABLE sales (
  id BIGINT, shop TEXT, ts TIMESTAMP, WATERMARK FOR ts AS ts - INTERVAL '1' SECOND
) WITH (connector = 'kafka', topic = '{sales}');
CREATE TABLE counts WITH (connector = 'kafka', topic = '{counts}');
CREATE TABLE to_parquet WITH ({parquet}, partition_by = 'shop');
CREATE TABLE to_delta WITH ({delta}, partition_by = 'shop');
CREATE TABLE to_iceberg WITH ({iceberg}, partition_by = 'day(window_start)');

CREATE VIEW minutes AS
SELECT shop, window_start, count(*) AS n FROM TUMBLE(sales, ts, INTERVAL '1' MINUTE) GROUP BY ALL;

INSERT INTO counts FROM minutes;
INSERT INTO to_parquet FROM sales;
INSERT INTO to_delta FROM sales;
INSERT INTO to_iceberg FROM minutes;
"""
ROUND = 600


@pytest.fixture(params=["folder", pytest.param("minio", marks=pytest.mark.conda)])
def place(request, jobs, tmp_path, monkeypatch):
    """The tables, and the server that has them, if any."""
    if request.param == "folder":
        yield Lake(str(tmp_path / "lake"), tmp_path), None
        return
    with start_minio() as minio:
        for name, value in minio.environment.items():
            if value:
                monkeypatch.setenv(name, value)
            else:
                monkeypatch.delenv(name)
        yield Lake(f"s3://{minio.bucket()}/lake", tmp_path), minio


@pytest.mark.long
def test_each_row_is_in_each_table_once_through_kills(kafka, jobs, place, tmp_path, rng):
    lake, minio = place
    topic, counts = kafka.topic(2), kafka.topic()
    tables = {kind: lake.sql(kind) for kind in KINDS}
    (tmp_path / "job.sql").write_text(JOB.format(sales=topic, counts=counts, **tables))
    jobs.use_sql(tmp_path / "job.sql")
    flags = [f"--checkpoint={tmp_path}/c", "--lanes=2", "--batch_interval=200ms"]
    sales = []

    def send():
        for id in range(len(sales), len(sales) + ROUND):
            ts = f"2026-12-27 {id // 3600:02}:{id // 60 % 60:02}:{id % 60:02}"
            sales.append({"id": id, "shop": f"shop {rng.randrange(3)}", "ts": ts})
        kafka.send(topic, map(json.dumps, sales[-ROUND:]))

    def is_committed():
        with suppress(TableNotFoundError):
            return lake.delta().count() >= len(sales)

    # Commits, and in their midst the loss of an executor and of the store.
    driver = jobs.driver(*flags, "--snapshot_interval=1s")
    executors = [jobs.executor(), jobs.executor()]
    send()
    driver.await_records(ROUND)
    wait_for(is_committed, "a commit", pause=0.5)
    send()
    driver.await_records(2 * ROUND)
    executors.pop(rng.randrange(2)).kill()
    if minio:
        minio.kill()
        send()
        # The outage meets the executor as it stages rows, or the driver as it commits them.
        error, processes = "AWS Error NETWORK_CONNECTION", [driver, *executors]
        wait_for(lambda: any(error in process.log() for process in processes), error, pause=0.2)
        minio.start()
    wait_for(lambda: is_committed() or not driver.running(), "the next commit", pause=0.5)
    assert driver.running()
    send()
    driver.await_records(len(sales))
    driver.kill()

    # Rows that Kafka has, and that were only in a writer's memory when all was lost.
    send()
    driver = jobs.driver(*flags, "--snapshot_interval=1h")
    driver.await_records(ROUND)
    driver.kill()
    executors.pop().kill()
    assert not is_committed()
    send()
    jobs.drain(*flags, "--executors=1", "--close_windows")

    rows = [(it["id"], it["shop"]) for it in sales]
    minutes = Counter((it["shop"], it["ts"][11:16]) for it in sales)
    windows = sorted((*key, n) for key, n in minutes.items())
    for read in [Lake.read] if minio else [Lake.read, Lake.read_with_duckdb]:
        for kind in ("parquet", "delta"):
            assert sorted((it["id"], it["shop"]) for it in read(lake, kind).to_pylist()) == rows
        found = read(lake, "iceberg").to_pylist()
        assert windows == sorted(
            (it["shop"], f"{it['window_start']:%H:%M}", it["n"]) for it in found
        )
    found = [json.loads(record.value()) for record in kafka.read(counts)]
    assert windows == sorted((it["shop"], it["window_start"][11:16], it["n"]) for it in found)
    assert [name for kind in KINDS for name in lake.staged(kind)] == []
