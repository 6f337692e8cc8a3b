"""The files under a table's root, in a folder or a bucket."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa
from pyarrow import fs

CONNECT_SECONDS = 5
# A store may say nothing while it copies a large file.
REQUEST_SECONDS = 60
_PARALLEL_REQUESTS = 8

_T = TypeVar("_T")


def location_of(path: str) -> str:
    """An absolute path, or s3://BUCKET/PREFIX."""
    if re.fullmatch(r"s3://[\w.-]+(/.*)?", path):
        return path.rstrip("/")
    if not path or "://" in path.removeprefix("file://"):
        raise ValueError("a table's path is a folder, or s3://BUCKET/PREFIX")
    return os.path.abspath(path.removeprefix("file://"))


def s3_endpoint() -> str | None:
    return os.environ.get("AWS_ENDPOINT_URL_S3") or os.environ.get("AWS_ENDPOINT_URL") or None


def s3_region() -> str | None:
    """With none, a library would ask Amazon, even about a bucket that is somewhere else."""
    region = os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")
    return region or ("us-east-1" if s3_endpoint() else None)


def store_at(location: str) -> Store:
    if not location.startswith("s3://"):
        return Store(fs.LocalFileSystem(), location)
    root = location.removeprefix("s3://")
    # It saves two of a small file's three requests.
    options = {"allow_delayed_open": True} if int(pa.__version__.split(".")[0]) >= 22 else {}
    bucket = fs.S3FileSystem(
        endpoint_override=s3_endpoint(),
        region=s3_region() or fs.resolve_s3_region(root.partition("/")[0]),
        connect_timeout=CONNECT_SECONDS,
        request_timeout=REQUEST_SECONDS,
        background_writes=False,
        **options,
    )
    return Store(bucket, root)


@dataclass(frozen=True)
class Store:
    """Paths are relative to the root. What a method has written when it returns is durable."""

    files: fs.FileSystem
    root: str

    @property
    def _is_local(self) -> bool:
        return isinstance(self.files, fs.LocalFileSystem)

    def _full(self, path: str) -> str:
        return f"{self.root}/{path}".rstrip("/")

    @contextmanager
    def create(self, path: str) -> Iterator[pa.NativeFile]:
        """A failure may leave a part of the file."""
        self._make_parent(path)
        with self.files.open_output_stream(self._full(path), compression=None) as file:
            yield file
        self.sync([path])

    def write(self, path: str, data: bytes) -> None:
        with self.create(path) as file:
            file.write(data)

    def open(self, path: str) -> pa.NativeFile:
        return self.files.open_input_file(self._full(path))

    def read(self, path: str) -> bytes:
        with self.open(path) as file:
            return bytes(file.read())

    def exists(self, path: str) -> bool:
        return bool(self.files.get_file_info(self._full(path)).is_file)

    def entries(self, folder: str) -> list[Any]:
        selector = fs.FileSelector(self._full(folder), allow_not_found=True)
        return sorted(self.files.get_file_info(selector), key=lambda it: it.path)

    def names(self, folder: str) -> list[str]:
        return [it.base_name for it in self.entries(folder) if it.is_file]

    def move(self, moves: Sequence[tuple[str, str]]) -> list[str]:
        """Returns the destinations that have no file, since there was none to move either.

        A move that has been made already, or that another process makes meanwhile, is no error.
        """

        def has_arrived(move: tuple[str, str]) -> bool:
            source, destination = move
            self._make_parent(destination)
            try:
                self.files.move(self._full(source), self._full(destination))
            except OSError:
                if self.exists(source):
                    raise
                return self.exists(destination)
            return True

        arrived = self._each(has_arrived, moves)
        self.sync(os.path.dirname(destination) for _, destination in moves)
        return [to for (_, to), is_there in zip(moves, arrived, strict=True) if not is_there]

    def delete(self, paths: Sequence[str]) -> None:
        def delete(path: str) -> None:
            with suppress(FileNotFoundError):
                self.files.delete_file(self._full(path))

        self._each(delete, paths)

    def sync(self, paths: Iterable[str]) -> None:
        """Flushes local files or folders, and the folders that lead to them from the root's."""
        if not self._is_local:
            return
        wanted = {os.path.dirname(self.root), self.root}
        for path in paths:
            while path.strip("/"):
                wanted.add(self._full(path))
                path = os.path.dirname(path)
        for path in sorted(wanted, reverse=True):
            # Another process may have deleted the file, and the root's parent may be closed to us.
            with suppress(FileNotFoundError, PermissionError):
                descriptor = os.open(path, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)

    def _make_parent(self, path: str) -> None:
        if self._is_local:
            os.makedirs(os.path.dirname(self._full(path)), exist_ok=True)

    def _each(self, function: Callable[[_T], object], items: Sequence[_T]) -> list[object]:
        if self._is_local:
            return list(map(function, items))
        with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
            return list(pool.map(function, items))
