"""The job of scripts/chaos --python. It writes what the test job's "origins" scenario does, but
for the totals and the join. A record's offset is its event time, in milliseconds."""

import os
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

import weir

VERSION = 0
EPOCH, MS = datetime(1970, 1, 1, tzinfo=UTC), timedelta(milliseconds=1)
# Only --close_windows takes the watermark that far.
AT_THE_END = weir.Timer(datetime(2200, 1, 1, tzinfo=UTC))
ORIGIN = pa.schema([("partition", pa.int32()), ("offset", pa.int64())])
LINE = pa.schema([("line", pa.string())])
TIMED = pa.schema([("key", pa.int64()), ("n", pa.int64()), ("at", pa.timestamp("ms", "UTC"))])
RESULT = pa.schema([("output", pa.string()), ("line", pa.string())])
Row = dict[str, Any]


def lines_of(columns: list[str], rows: pa.RecordBatch) -> pa.RecordBatch:
    texts = [rows[name].cast(pa.string()) for name in columns]
    return pa.record_batch([pc.binary_join_element_wise(*texts, "\t")], schema=LINE)


def timed(rows: pa.RecordBatch) -> pa.RecordBatch:
    n = rows["offset"]
    key = pc.subtract(n, pc.multiply(pc.divide(n, 97), 97))
    return pa.record_batch([key, n, n.cast(TIMED.field("at").type)], schema=TIMED)


def only(output: str, rows: pa.RecordBatch) -> pa.RecordBatch:
    return rows.filter(pc.equal(rows["output"], output))


def result(output: str, *numbers: int) -> Row:
    return {"output": output, "line": "\t".join(map(str, numbers))}


def on_row(row: Row, context: weir.KeyContext) -> Iterator[Row]:
    """Counts it in its key's total, in two windows, and among those since the last timer."""
    state = context.state
    for start in (row["n"] // 500 * 500 - back for back in (0, 500)):
        if str(start) not in state:
            context.set_timer(weir.Timer(EPOCH + (start + 1000) * MS))
        state[str(start)] = state.get(str(start), 0) + 1
    if "recent" not in state:
        context.set_timer(weir.Timer(context.batch_time + 1000 * MS, "batch_time"))
        context.set_timer(AT_THE_END)
    state["recent"] = state.get("recent", 0) + 1
    state["total"] = state.get("total", 0) + 1
    yield result("running", context.key, state["total"])


def on_timer(timer: weir.Timer, context: weir.KeyContext) -> Iterator[Row]:
    if timer.domain == "event_time" and timer != AT_THE_END:
        start = (timer.time - EPOCH) // MS - 1000
        yield result("event", context.key, start, start + 1000, context.state.pop(str(start)))
    elif "recent" in context.state:
        yield result("clock", context.key, context.state.pop("recent"))


def build(job: weir.Job) -> None:
    folder, text = os.environ["FOLDER"], weir.Text("line")
    records = job.kafka(format=weir.Bytes(), metadata=["partition", "offset"])
    offsets = records.map_batches(partial(lines_of, ["offset"]), schema=LINE)
    offsets.write("topic", weir.KafkaSink(os.environ["TOPIC"], format=text))
    origins = records.map_batches(lambda rows: rows.select(ORIGIN.names), schema=ORIGIN)
    table = weir.PostgresSink(os.environ["TABLE"], connection=os.environ["DATABASE"])
    origins.write("table", table)
    lines = records.map_batches(partial(lines_of, ORIGIN.names), schema=LINE)
    for name in ["files", "extra"][: 1 + VERSION % 2]:
        lines.write(name, weir.FileSink(f"{folder}/{name}", format=text))

    results = (
        records.map_batches(timed, schema=TIMED)
        .with_event_time("at", max_delay=timedelta(0), idle_after=timedelta(days=1000))
        .process_by_key("counts", "key", on_row, on_timer, schema=RESULT)
    )
    for name in ("running", "event", "clock"):
        sink = weir.FileSink(f"{folder}/states/{name}", format=text)
        results.map_batches(partial(only, name)).write(name, sink)


if __name__ == "__main__":
    weir.main(build)
