"""A query as a whole job for Flink SQL, in the form that FlinkSql.java takes."""

import uuid
from pathlib import Path

from bench.nexmark.answers import rewrite
from bench.nexmark.events import COLUMNS
from bench.nexmark.queries import Query
from bench.nexmark.weir_job import WATERMARK, sink_columns

SETTINGS = {
    # As in Nexmark's own set-up for Flink.
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2s",
    "table.exec.mini-batch.size": "50000",
    "pipeline.object-reuse": "true",
    "execution.checkpointing.interval": "3min",
    # That set-up has RocksDB, which is the slower where state fits in memory. It also splits
    # distinct aggregates, to spread a hot key over many cores, and here that only costs CPU time.
    "state.backend.type": "hashmap",
    "table.optimizer.distinct-agg.split.enabled": "false",
    # These spare it work, and do not change the results.
    "table.exec.deduplicate.mini-batch.compact-changes-enabled": "true",
    "table.exec.sink.upsert-materialize": "NONE",
}
_TYPES = {r"\b(TEXT|VARCHAR)\b": "STRING", r"\bTIMESTAMP\b": "TIMESTAMP(3)"}
_REWRITES = {
    r"TUMBLE\(bid, now\(\)": "TUMBLE(clocked_bid, read_at",
    r"(TUMBLE|HOP)\((\w+), (\w+), (.*?)\)": r"TABLE(\1(TABLE \2, DESCRIPTOR(\3), \4))",
    r"SESSION\((\w+), (\w+), (.*?)\)": (
        r"TABLE(SESSION(TABLE \1 PARTITION BY bidder, DESCRIPTOR(\2), \3))"
    ),
    r"strftime\((\w+), '%Y-%m-%d'\)": r"DATE_FORMAT(\1, 'yyyy-MM-dd')",
    r"strftime\((\w+), '%H:%M'\)": r"DATE_FORMAT(\1, 'HH:mm')",
    r"split_part\((\w+), '/', (\d)\)": r"SPLIT_INDEX(\1, '/', \2 - 1)",
    # Flink's files cannot be looked up in, and a plain join would keep every bid in state.
    r"JOIN side AS s ON (.*) = s.key": r", LATERAL TABLE(side_lookup(\1)) AS s(`value`)",
    r"s\.value": "s.`value`",
}


def _table(name: str, columns: str, options: dict[str, str], partitioning: str = "") -> str:
    settings = ", ".join(f"'{option}' = '{value}'" for option, value in options.items())
    return f"CREATE TABLE {name} ({rewrite(columns, _TYPES)}) {partitioning} WITH ({settings})"


def _source(table: str, topic: str, brokers: str, bounded: bool) -> str:
    """The client's settings are those of Peer.java."""
    options = {
        "connector": "kafka",
        "topic": topic,
        "format": "json",
        "scan.startup.mode": "earliest-offset",
        "scan.bounded.mode": "latest-offset" if bounded else "unbounded",
        "properties.bootstrap.servers": brokers,
        "properties.isolation.level": "read_committed",
        "properties.max.poll.records": "10000",
        "properties.max.partition.fetch.bytes": "2097152",
        "properties.receive.buffer.bytes": "-1",
        "properties.interceptor.classes": "FlinkSql$Reads",
    }
    return _table(table, f"{COLUMNS[table]}, {WATERMARK}", options)


def _sink(query: Query, output: str, brokers: str) -> str:
    columns = sink_columns(query)
    if query.folders:
        options = {"connector": "filesystem", "path": f"file://{output}", "format": "json"}
        return _table("results", columns, options, f"PARTITIONED BY ({query.folders})")
    options = {
        "connector": "kafka",
        "topic": output,
        "value.format": "json",
        "sink.delivery-guarantee": "exactly-once",
        "sink.transactional-id-prefix": str(uuid.uuid4()),
        "sink.transaction-naming-strategy": "POOLING",
        "properties.bootstrap.servers": brokers,
        "properties.transaction.timeout.ms": "900000",
        "properties.linger.ms": "20",
        "properties.batch.size": "524288",
        "properties.send.buffer.bytes": "-1",
        "properties.retry.backoff.ms": "5",
    }
    if query.key:
        columns += f", PRIMARY KEY ({query.key}) NOT ENFORCED"
        options |= {
            "connector": "upsert-kafka",
            "key.format": "json",
            # Like a mini-batch, it writes only the last of a key's changes.
            "sink.buffer-flush.max-rows": "50000",
            "sink.buffer-flush.interval": "2s",
        }
    return _table("results", columns, options)


def script(
    query: Query, topics: dict[str, str], output: str, side: Path, brokers: str, records: int
) -> str:
    """`output` is a topic or a folder, and `records` is how many the topics hold."""
    # At the end of a bounded input, Flink drops the windows by the clock that are still open.
    by_clock = "now()" in query.sql
    settings = SETTINGS | {"peer.side": str(side), "peer.stop_after": str(records * by_clock)}
    statements = [f"SET {name}={value}" for name, value in settings.items()]
    statements += [_source(table, topic, brokers, not by_clock) for table, topic in topics.items()]
    if by_clock:
        statements.append("CREATE VIEW clocked_bid AS SELECT *, PROCTIME() AS read_at FROM bid")
    statements += [
        _sink(query, output, brokers),
        f"INSERT INTO results {rewrite(query.sql, _REWRITES)}",
    ]
    return ";\n".join(statements)
