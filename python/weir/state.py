"""What the functions of process_by_key know of their key: its state, its timers and the time."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, MutableMapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import pyarrow as pa

from weir import _native
from weir._calls import NOT_A_ROWS_FAULT, columns_of, describe
from weir._rows import Row, dicts_of, row_copier, rows_in
from weir._times import from_datetime, to_datetime

_encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode


def _to_json(value: object) -> str:
    """Refuses what would come back changed, such as a tuple or a dict with numbers as keys."""
    try:
        text = _encode(value)
        if json.loads(text) == value:
            return text
    except TypeError:
        pass
    raise _native.TaskError(
        f"state cannot hold {value!r:.200}; it is stored as JSON, so use only None, bool, int,"
        " float, str, list, and dict with str keys"
    )


@dataclass(frozen=True)
class Timer:
    """A key has each timer once, however often it is set. Its time is to the millisecond.

    It fires in the first batch whose watermark has reached `time`, or with the domain "batch_time",
    whose own time has.
    """

    time: datetime
    domain: Literal["event_time", "batch_time"] = "event_time"

    def __post_init__(self) -> None:
        if self.domain not in ("event_time", "batch_time"):
            raise _native.TaskError(
                f"a domain is 'event_time' or 'batch_time', not '{self.domain}'"
            )


class ListState:
    """A key's list. Only iterating and clearing cost more for a longer one. Items are copies."""

    def __init__(self, cells: _native.Cells) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return self._cells.list_size()

    def __getitem__(self, index: int) -> Any:
        return json.loads(self._cells.item(range(len(self))[index]))

    def __iter__(self) -> Iterator[Any]:
        return iter([self[index] for index in range(len(self))])

    def append(self, item: object) -> None:
        self._cells.append(_to_json(item))

    def popleft(self) -> Any:
        item = self[0]
        self._cells.pop_front()
        return item

    def clear(self) -> None:
        self._cells.clear_list()


class MapState(MutableMapping[str, Any]):
    """A key's map from str. Only iterating and clearing cost more for a larger one.

    Values are copies, so after changing one, assign it again.
    """

    def __init__(self, cells: _native.Cells) -> None:
        self._cells = cells

    def __len__(self) -> int:
        return self._cells.map_size()

    def __getitem__(self, key: str) -> Any:
        text = self._cells.find(key)
        if text is None:
            raise KeyError(key)
        return json.loads(text)

    def __setitem__(self, key: str, value: object) -> None:
        self._cells.insert(key, _to_json(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._cells.remove(key)

    def __iter__(self) -> Iterator[str]:
        return iter([self._cells.map_key(index) for index in range(len(self))])

    def clear(self) -> None:
        self._cells.clear_map()


class KeyContext:
    """One key's state and timers. It is valid only during the call that received it.

    State holds what JSON can: None, bool, int, float, str, list, and dict with str keys.
    """

    def __init__(self, cells: _native.Cells) -> None:
        self._cells = cells
        self._state: dict[str, Any] | None = None
        self._list = ListState(cells)
        self._map = MapState(cells)

    @property
    def key(self) -> Any:
        """A str or an int, or a tuple of them if the key has several columns."""
        return self._cells.key()

    @property
    def state(self) -> dict[str, Any]:
        """A dict that starts empty, and is stored whole after each call that uses it."""
        if self._state is None:
            self._state = json.loads(self._cells.value() or "{}")
        return self._state

    @state.setter
    def state(self, state: dict[str, Any]) -> None:
        self._state = dict(state)

    @property
    def list(self) -> ListState:
        return self._list

    @property
    def map(self) -> MapState:
        return self._map

    @property
    def event_time(self) -> datetime:
        """The row's or the timer's, in UTC. It needs with_event_time."""
        return to_datetime(self._cells.event_time())

    @property
    def batch_time(self) -> datetime:
        return to_datetime(self._cells.batch_time())

    def set_timer(self, timer: Timer) -> None:
        self._cells.set_timer(from_datetime(timer.time), timer.domain == "event_time")

    def delete_timer(self, timer: Timer) -> None:
        self._cells.delete_timer(from_datetime(timer.time), timer.domain == "event_time")

    def _store(self) -> None:
        if self._state:
            self._cells.set_value(_to_json(self._state))
        elif self._state is not None:
            self._cells.clear_value()


OnRow = Callable[[Row, KeyContext], Iterable[Row] | None]
OnTimer = Callable[[Timer, KeyContext], Iterable[Row] | None]


@dataclass
class KeyedOutcome:
    batches: list[pa.RecordBatch] = field(default_factory=list)
    # The key, the index of the row or else a text for it, and why.
    rejected: list[tuple[str, int | str, str]] = field(default_factory=list)


def call_by_key(
    on_row: OnRow,
    on_timer: OnTimer | None,
    schema: pa.Schema,
    cells: _native.Cells,
    rows: pa.RecordBatch | None,
    skip: bool,
) -> KeyedOutcome:
    """Takes some of a lane's rows through its state, or with none, fires its timers."""
    outcome = KeyedOutcome()
    context = KeyContext(cells)
    copy = row_copier(schema)
    results: list[Row] = []
    keys: list[object] = []

    def call(function: OnRow | OnTimer, cause: Any, shown: int | str) -> None:
        if outcome.rejected and not skip:
            return
        context._state = None
        try:
            if isinstance(cause, Exception):
                raise cause
            made = rows_in(function(cause, context), copy)
            context._store()
        except NOT_A_ROWS_FAULT:
            raise
        except BaseException as error:
            cells.undo()
            outcome.rejected.append((str(cells.key()), shown, describe(error)))
        else:
            results.extend(made)
            keys.extend([cells.key()] * len(made))

    def fire(ms: int, in_event_time: bool) -> None:
        if on_timer is None:
            raise _native.TaskError("a timer is due, and there is no on_timer to call")
        timer = Timer(to_datetime(ms), "event_time" if in_event_time else "batch_time")
        call(on_timer, timer, f"the timer of {ms}")

    if rows is None:
        cells.end_batch(fire)
    else:
        for index, row in enumerate(dicts_of(rows)):
            cells.begin_row(index)
            call(on_row, row, index)
    outcome.batches, misfits = columns_of(results, schema, skip)
    outcome.rejected += [(str(keys[i]), repr(results[i]), why) for i, why in misfits.items()]
    return outcome
