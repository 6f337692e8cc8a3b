"""The DuckDB of one job in one process. It types expressions at start, and later evaluates them."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from inspect import Parameter, Signature
from typing import Any

import duckdb
import pyarrow as pa
from duckdb.func import FunctionNullHandling, PythonUDFType
from sqlglot import exp
from sqlglot.tokens import Token

from weir._calls import NOT_A_ROWS_FAULT, describe
from weir._sql.errors import SqlError
from weir._sql.types import Type

_CONFIG: dict[str, Any] = {
    "threads": 1,
    "async_threads": 0,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "memory_limit": "2GiB",
    "temp_directory": "",
    # It could run a cast before the filter that guards it, and would hand filters to pyarrow.
    "disabled_optimizers": "filter_pushdown",
}
# These read the clock, although DuckDB does not call them volatile.
_OF_THE_CLOCK = ("pg_conf_load_time", "pg_postmaster_start_time")


def reason_of(error: duckdb.Error) -> str:
    """Without the statement, which is not the user's, or the numbers in its columns' names."""
    return re.sub(r"#\d+", "", str(error).split("\n\nLINE ")[0]).strip()


@contextmanager
def blaming(where: exp.Expr | Token | int | None, prefix: str = "") -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        lines = reason_of(error).split("\n")
        raise SqlError(
            where, prefix + ("\n".join(lines[:8]).partition(" Error: ")[2] or lines[0])
        ) from None


class Database:
    def __init__(self) -> None:
        self._connection = duckdb.connect(config=_CONFIG)
        self._connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
        self._thread = threading.local()

    def cursor(self) -> duckdb.DuckDBPyConnection:
        """The calling thread's own."""
        if not hasattr(self._thread, "cursor"):
            self._thread.cursor = self._connection.cursor()
        cursor: duckdb.DuckDBPyConnection = self._thread.cursor
        return cursor

    def query(self, sql: str) -> duckdb.DuckDBPyRelation:
        """Binds it. It runs once its rows are fetched."""
        return self._connection.sql(sql)

    def types_of(self, schema: pa.Schema) -> list[Type]:
        return self._connection.from_arrow(pa.Table.from_batches([], schema)).types

    @cached_property
    def _kinds(self) -> dict[str, str]:
        listed = self.query(
            "SELECT lower(function_name), CASE WHEN stability = 'VOLATILE' THEN 'volatile'"
            " ELSE function_type END AS kind, macro_definition FROM duckdb_functions()"
            " WHERE kind IN ('volatile', 'aggregate', 'macro')"
        ).fetchall()
        kinds = {name: kind for name, kind, _ in listed if kind != "macro" and name != "error"}
        for name, kind, body in listed:
            if kind == "macro" and "SELECT" not in body:
                called = (kinds[it] for it in re.findall(r'(\w+)"?\(', body) if it in kinds)
                kinds[name] = next(called, "")
        return kinds | dict.fromkeys(_OF_THE_CLOCK, "volatile")

    def is_aggregate(self, function: str) -> bool:
        return self._kinds.get(function.lower()) == "aggregate"

    def is_volatile(self, function: str) -> bool:
        return self._kinds.get(function.lower()) == "volatile"

    def add_function(
        self, name: str, function: Callable[..., Any], parameters: Sequence[Type], result: Type
    ) -> None:
        def call(*columns: pa.ChunkedArray) -> Any:
            try:
                return function(*columns)
            except BaseException as error:
                # DuckDB keeps only the text of an exception.
                self._thread.fatal = error if isinstance(error, NOT_A_ROWS_FAULT) else None
                raise ValueError(f"in {name}(): {describe(error)}") from None

        # DuckDB counts a function's parameters, and would take `*columns` for one.
        call.__signature__ = Signature(  # type: ignore[attr-defined]
            [Parameter(f"p{i}", Parameter.POSITIONAL_ONLY) for i in range(len(parameters))]
        )
        self._connection.create_function(
            name,
            call,
            list(parameters),
            result,
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )

    def raise_if_fatal(self) -> None:
        """Raises what a Python function last raised on this thread, unless a row can cause that."""
        if (fatal := vars(self._thread).pop("fatal", None)) is not None:
            raise fatal
