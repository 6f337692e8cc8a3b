"""The hidden folder in which one output's files wait for their commit."""

from __future__ import annotations

import json
import re
import secrets
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from weir._native import TaskError
from weir._tables.store import Store

_VERSION = 1
_STAGED = re.compile(r"(\d{12,})-")


@dataclass(frozen=True)
class StagedFile:
    name: str  # In the hidden folder.
    path: str  # Where it belongs, from the table's root.
    rows: int
    bytes: int
    details: dict[str, Any]  # What the table's format records about it.


def owner_of(job_id: str, name: str) -> str:
    """Stands for one output of one job, wherever a table records who wrote."""
    return quote(f"{job_id}-{name}", safe="")


def new_name(first_batch: int) -> str:
    """No name is used twice, so an upload that arrives late replaces nothing."""
    return f"{first_batch:012}-{secrets.token_hex(8)}"


@dataclass(frozen=True)
class Staging:
    store: Store
    owner: str

    @property
    def folder(self) -> str:
        return f"_weir/{self.owner}"

    def path(self, name: str) -> str:
        return f"{self.folder}/{name}"

    def write_manifest(self, first_batch: int, files: Sequence[StagedFile]) -> bytes:
        """Returns its name and its checksum, for the checkpoint's log."""
        name = new_name(first_batch) + ".manifest"
        text = json.dumps({"version": _VERSION, "files": [vars(it) for it in files]}).encode()
        self.store.write(self.path(name), text)
        return f"{name} {zlib.crc32(text):08x}".encode()

    def read_manifest(self, receipt: bytes) -> list[StagedFile]:
        name, checksum = receipt.decode().split()
        text = self.store.read(self.path(name))
        if zlib.crc32(text) != int(checksum, 16):
            raise TaskError(f"{self.path(name)} is damaged; restore it from a backup")
        manifest = json.loads(text)
        if manifest["version"] != _VERSION:
            raise TaskError(f"{self.path(name)} is from a newer Weir; finish its commit with that")
        return [StagedFile(**it) for it in manifest["files"]]

    def move(self, files: Sequence[StagedFile]) -> list[str]:
        """Returns the paths of those that are in neither place."""
        return self.store.move([(self.path(it.name), it.path) for it in files])

    def clear(self, batch: int) -> None:
        """Once the table has `batch`, no commit needs the files of a writer that began by then."""
        names = self.store.names(self.folder)
        starts = ((name, _STAGED.match(name)) for name in names)
        self.store.delete([self.path(name) for name, it in starts if it and int(it[1]) <= batch])
