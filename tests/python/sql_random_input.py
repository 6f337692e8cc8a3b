"""Random input for test_sql_random.py: as records for Weir, and as whole tables for DuckDB.

Times are microseconds since 1970. Each record is *sent* at some time, and is dated from then to its
table's delay later. So the watermark never passes the time of sending, and no row is late. Many
rows are at either end of that range, which is where a window that closes 1 ms early loses one.
"""

import json
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

# For each column of a stream: its type, its kind in sql_random_queries.py, and its values.
COLUMNS = {
    "k": ("INTEGER", "int", [0, 1, 2]),
    "n": ("BIGINT", "int", range(-3, 9)),
    "price": ("DECIMAL(9,2)", "decimal", ["-1.25", "0.00", "1.00", "2.00", "19.99"]),
    "x": ("DOUBLE", "double", [-1.5, 0.0, 0.25, 2.0, 1024.5]),  # Their sums are exact.
    "s": ("TEXT", "text", ["", "a", "ab", "B", "é, longer than twelve bytes"]),
    "ok": ("BOOLEAN", "bool", [True, True, False]),
    "born": ("DATE", "date", ["1969-12-31", "2024-02-29", "2026-03-01"]),
    "items": ("INTEGER[]", "list", [[], [1], [1, 2], [2, None, 0], [1, 1]]),
    "pair": (
        "STRUCT(a INTEGER, b TEXT)",
        "struct",
        [{"a": 1, "b": "a"}, {"a": 2, "b": ""}, {"a": None, "b": "a"}, {"a": None, "b": None}],
    ),
    "opens": ("TIME", "time", ["00:00:00", "09:30:00", "09:30:00.25", "23:59:59"]),
    "tag": ("UUID", "uuid", [f"{it}0000000-0000-4000-8000-000000000001" for it in "07f"]),
}
STREAMS = ("a", "b")
# The changing tables. All of `settled` is there from the start, so its latest rows are known.
CHANGING = ("changing", "settled")
LOOKED_UP = ("k", "n", "s", "price")  # The columns of those, with k as the key, and of the file.
_SPAN = 30  # In units.


@dataclass
class Record:
    table: str
    partition: int
    sent: int
    time: int
    row: dict
    is_tombstone: bool = False

    def add_to(self, job, input):
        job.add(
            None if self.is_tombstone else self.row,
            key={"k": self.row["k"]},
            timestamp=_datetime(max(self.time, 0)),
            partition=self.partition,
            input=input,
        )


def _datetime(us):
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=us)


def _declared(names):
    return ", ".join(f"{name} {COLUMNS[name][0]}" for name in names)


class Input:
    """`steps` has the records that are added between one batch and the next."""

    def __init__(self, rng):
        self._rng = rng
        self.unit = rng.choice([1000, 1000, 1_000_000])  # Of windows, bounds and delays.
        self.start = rng.choice([-_SPAN // 2, 1_772_366_400_000_000 // self.unit]) * self.unit
        self.start += rng.randrange(5) * self.unit
        self.time_type = rng.choice(["TIMESTAMP", "TIMESTAMP", "TIMESTAMPTZ"])
        self.partitions = rng.randint(1, 3)
        self._jitters = [0, 0, 0, *rng.choice([[], [-1000, 1000], [-1, 1, 500]])]
        self._delays = {name: rng.choice([0, 1, 2, 5]) * self.unit for name in STREAMS}
        self._null_share = rng.choice([0.05, 0.15, 0.3])
        self._ids = iter(range(10**6))
        self._file = [self._values(LOOKED_UP) for _ in range(5)]

        records = [self._event(name, self._moment()) for name in STREAMS for _ in range(40)]
        records += rng.sample(records, 8)  # As a producer that tries again sends them.
        records += [self._change("changing", self._moment() - 3 * self.unit) for _ in range(16)]
        # Rows that take each partition's watermark as far as it can go, and end a step.
        ends = []
        for sent in sorted(self._moment() for _ in range(rng.randint(3, 7))):
            last = [
                self._event(name, sent, partition, ahead=self._delays[name])
                for name in STREAMS
                for partition in range(self.partitions)
            ]
            records[:0] = last
            ends.append(last[-1])
            records += [self._event(name, sent, ahead=0) for name in STREAMS]
        records.sort(key=lambda record: record.sent)
        ends += rng.sample(records, 2)
        self.steps = [[self._change("settled", self._moment()) for _ in range(8)]]
        for record in records:
            self.steps[-1].append(record)
            if any(record is end for end in ends):
                self.steps.append([])

    def _moment(self):
        return self.start + self._rng.randrange(_SPAN) * self.unit + self._rng.choice(self._jitters)

    def _values(self, names):
        rng = self._rng
        return {
            name: None if rng.random() < self._null_share else rng.choice(COLUMNS[name][2])
            for name in names
        }

    def _event(self, table, sent, partition=None, ahead=None):
        rng = self._rng
        if ahead is None:
            ahead = rng.randrange(0, self._delays[table] + 1, self.unit)
        if partition is None:
            partition = rng.randrange(self.partitions)
        row = {"id": next(self._ids), "ts": _datetime(sent + ahead).isoformat()}
        return Record(table, partition, sent, sent + ahead, row | self._values(COLUMNS))

    def _change(self, table, sent):
        rng = self._rng
        time, key = sent + rng.randrange(3) * self.unit, rng.randrange(3)
        row = self._values(LOOKED_UP) | {"k": key, "ts": _datetime(time).isoformat()}
        # A tombstone has only Kafka's timestamp, which cannot be negative.
        return Record(table, key % self.partitions, sent, time, row, rng.random() < 0.25 < time)

    def declare(self, folder):
        """Weir's CREATE TABLEs. It writes the fixed file into that folder."""
        path = folder / "fixed.json"
        path.write_text("".join(json.dumps(row) + "\n" for row in self._file))
        text = (
            f"CREATE TABLE fixed ({_declared(LOOKED_UP)})"
            f" WITH (connector = 'files', path = '{path}');\n"
        )
        for name, delay in self._delays.items():
            text += (
                f"CREATE TABLE {name} (id BIGINT, {_declared(COLUMNS)}, ts {self.time_type},"
                f" WATERMARK FOR ts AS ts - INTERVAL '{delay // 1000} milliseconds')"
                f" WITH (connector = 'kafka', topic = '{name}', idle_after = '1 hour');\n"
            )
        for name in CHANGING:
            text += (
                f"CREATE TABLE {name} ({_declared(LOOKED_UP)}, ts {self.time_type},"
                " PRIMARY KEY (k), WATERMARK FOR ts AS ts)"
                f" WITH (connector = 'kafka', topic = '{name}');\n"
            )
        return text

    def load(self, database):
        """A topic's rows also get `part`, `place` for their order in it, and `is_tombstone`."""

        def create(table, columns, rows):
            database.execute(
                f"CREATE OR REPLACE TABLE {table} AS"
                f" SELECT unnest(CAST(CAST(? AS JSON) AS STRUCT({columns})[]), max_depth := 2)",
                [json.dumps(rows)],
            )

        create("fixed", _declared(LOOKED_UP), self._file)
        records = [record for step in self.steps for record in step]
        for table in (*STREAMS, *CHANGING):
            own = f"id BIGINT, {_declared(COLUMNS)}" if table in STREAMS else _declared(LOOKED_UP)
            create(
                table,
                f"{own}, ts {self.time_type}, part INT, place INT, is_tombstone BOOLEAN",
                [
                    it.row | {"part": it.partition, "place": i, "is_tombstone": it.is_tombstone}
                    for i, it in enumerate(records)
                    if it.table == table
                ],
            )
