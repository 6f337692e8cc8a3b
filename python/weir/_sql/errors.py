"""The error for a mistake in SQL. It is apart so that a job with no SQL imports no parser."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sqlglot import exp
    from sqlglot.tokens import Token


def offset_of(where: exp.Expr | Token | int) -> int | None:
    """Of its first character in the text. Only some nodes know theirs, so others ask around."""
    if isinstance(where, int):
        return where
    if not hasattr(where, "walk"):
        return where.start
    node: exp.Expr | None = where  # type: ignore[assignment]
    while node is not None:
        if starts := [part.meta["start"] for part in node.walk() if "start" in part.meta]:
            return int(min(starts))
        node = node.parent
    return None


class SqlError(ValueError):
    """Script.locating() puts the line in front of its message."""

    def __init__(self, where: exp.Expr | Token | int | None, message: str) -> None:
        super().__init__(message)
        self.offset = None if where is None else offset_of(where)
