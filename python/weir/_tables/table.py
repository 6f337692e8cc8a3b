"""What the commit protocol needs of a table's format."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from weir._tables.partitions import Key
from weir._tables.staging import StagedFile, Staging
from weir._tables.statistics import Summary
from weir._tables.store import Store


@dataclass(frozen=True)
class Layout:
    """How an executor writes a table's files."""

    store: Store
    schema: pa.Schema  # Of the files.
    prefix: str = ""  # What comes before a partition's folder.
    # Gives a file's details, from its partition, its number of rows and its columns' summaries.
    details: Callable[[Key, int, Mapping[str, Summary]], dict[str, Any]] | None = None


class Table(ABC):
    """One version of a table, as one output sees it. It is for one thread."""

    staging: Staging

    @abstractmethod
    def refresh(self) -> None:
        """Moves on to the latest version."""

    @abstractmethod
    def batch(self) -> int:
        """The last that the output has committed, or 0."""

    def place(self, batch: int, files: Sequence[StagedFile]) -> None:
        """Moves the files out of the hidden folder. FileNotFoundError says that one is gone."""
        if missing := self.staging.move(files):
            raise FileNotFoundError(missing[0])

    @abstractmethod
    def append(self, batch: int, files: Sequence[StagedFile]) -> bool:
        """Adds the files and records the batch in one step, or returns False.

        It must add nothing if the output has committed since this version. After False, only a
        newer version can tell whether the commit was made.
        """
