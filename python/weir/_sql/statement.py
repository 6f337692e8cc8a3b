"""Running one statement on a batch of rows, in a task."""

from __future__ import annotations

import itertools
import threading
from array import array
from collections.abc import Sequence
from functools import cache, partial

import duckdb
import pyarrow as pa

from weir._calls import Outcome, call_on_batch, describe, failure_of
from weir._native import OutageError, TaskError
from weir._sql.database import Database, reason_of

# Stands for the table that a statement reads. No SQL that DuckDB takes has this character.
INPUT = "\0"
# That table's last two columns.
ROW = "#row"
NOW = "#now"
_A_ROWS_FAULT = (duckdb.DataError, duckdb.InvalidInputException, duckdb.NotImplementedException)
# The reason for a bad row costs a statement, so the others in a batch are told only the expression.
_MOST_REASONS = 10
_names = (f"input_{number}" for number in itertools.count())


@cache
def _numbers(bits: int) -> pa.Buffer:
    return pa.py_buffer(array("i", range(1 << bits)))


class _Input:
    """What DuckDB scans. Its rows change, so that the view over it need not."""

    rows: pa.RecordBatch

    def __arrow_c_schema__(self) -> object:
        return self.rows.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.rows.__arrow_c_stream__()


class Query:
    """SQL that any thread may run."""

    def __init__(self, database: Database, sql: str) -> None:
        self._database = database
        self._name = next(_names)
        self._sql = sql.replace(INPUT, self._name)
        self._thread = threading.local()

    def run(self, rows: pa.RecordBatch) -> pa.Table:
        """Raises ValueError for what a row may have caused."""
        own = self._thread
        try:
            if not hasattr(own, "relation"):
                own.input = _Input()
                own.input.rows = rows
                own.relation = (
                    self._database.cursor().register(self._name, own.input).sql(self._sql)
                )
            own.input.rows = rows
            return own.relation.to_arrow_table()
        except duckdb.Error as error:
            self._database.raise_if_fatal()
            kind = ValueError if isinstance(error, _A_ROWS_FAULT) else TaskError
            raise kind(reason_of(error)) from None
        finally:
            own.input.rows = None


class Statement:
    """What the engine's `evaluate` calls.

    `probe` gives the number of each row that `query` would fail on, and the index of the one among
    `expressions` that does. Any that it misses are found by halving, at a statement for each try.
    """

    def __init__(
        self, query: Query, schema: pa.Schema, probe: Query, expressions: Sequence[str]
    ) -> None:
        self._query = query
        self._schema = schema
        self._probe = probe
        self._expressions = expressions

    def __call__(self, batches: list[pa.RecordBatch], now_ms: int, skip: bool) -> Outcome:
        rows = batches[0] if len(batches) == 1 else pa.concat_batches(batches)
        count = len(rows)
        numbers = pa.Array.from_buffers(pa.int32(), count, [None, _numbers(count.bit_length())])
        times = pa.py_buffer(array("q", [now_ms * 1000]) * count)
        now = pa.Array.from_buffers(pa.timestamp("us", "UTC"), count, [None, times])
        rows = rows.append_column(ROW, numbers).append_column(NOW, now)
        try:
            return Outcome(self._query.run(rows).combine_chunks().to_batches())
        except ValueError:
            rejected = self._probed(rows) if skip else {}
        outcome = Outcome()
        if rest := [index for index in range(count) if index not in rejected]:
            outcome = call_on_batch(self._run, self._schema, rows.take(rest), skip)
        rejected |= {rest[index]: why for index, why in outcome.rejected.items()}
        outcome.rejected = {row: why.removeprefix("ValueError: ") for row, why in rejected.items()}
        return outcome

    def _run(self, rows: pa.RecordBatch) -> pa.Table:
        return self._query.run(rows).combine_chunks()

    def _probed(self, rows: pa.RecordBatch) -> dict[int, str]:
        try:
            found = self._probe.run(rows)
        except OutageError:
            raise
        except (ValueError, TaskError):
            return {}  # TRY cannot hold every expression, nor catch every error.
        culprits = dict(zip(*found.to_pydict().values(), strict=True))
        rejected = {row: f"{self._expressions[i]} fails on it" for row, i in culprits.items()}
        for row in sorted(rejected)[:_MOST_REASONS]:
            if error := failure_of(partial(self._run, rows[row : row + 1])):
                rejected[row] = describe(error)
        return rejected
