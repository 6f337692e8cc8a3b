"""Writes ad events to a folder of Parquet files."""

import pyarrow as pa

import weir

OUTPUT_DIR = weir.Flag("output_dir", "", "The folder to write.")

TEXTS = ("user_id", "page_id", "ad_id", "ad_type", "event_type", "ip_address")
EVENT = pa.schema([*((name, pa.string()) for name in TEXTS), ("event_time", pa.int64())])


def build(job: weir.Job) -> None:
    job.kafka(format=weir.Json(EVENT)).write("events", weir.ParquetSink(OUTPUT_DIR.value))


if __name__ == "__main__":
    weir.main(build)
