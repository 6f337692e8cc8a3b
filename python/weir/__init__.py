"""Stream jobs for Kafka, exactly once, with Python called for a batch of columns at a time."""

from weir._native import OutageError, TaskError
from weir.flags import Flag
from weir.formats import Avro, Bytes, Debezium, Format, Json, Protobuf, SchemaRegistry, Text
from weir.job import Counter, Job, Resource
from weir.program import main
from weir.sinks import ConsoleSink, FileSink, KafkaSink, PostgresSink, Sink
from weir.state import KeyContext, ListState, MapState, Timer
from weir.stream import Partition, Stream, TimedStream
from weir.tables import DeltaSink, IcebergSink, ParquetSink

__all__ = [
    "Avro",
    "Bytes",
    "ConsoleSink",
    "Counter",
    "Debezium",
    "DeltaSink",
    "FileSink",
    "Flag",
    "Format",
    "IcebergSink",
    "Job",
    "Json",
    "KafkaSink",
    "KeyContext",
    "ListState",
    "MapState",
    "OutageError",
    "ParquetSink",
    "Partition",
    "PostgresSink",
    "Protobuf",
    "Resource",
    "SchemaRegistry",
    "Sink",
    "Stream",
    "TaskError",
    "Text",
    "TimedStream",
    "Timer",
    "main",
]
