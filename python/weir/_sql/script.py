"""The text of a job: its statements, their syntax trees, and where each part stands."""

from __future__ import annotations

import bisect
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, groupby, pairwise

from sqlglot import Dialect, ErrorLevel, ParseError, TokenError, exp
from sqlglot.tokens import Token, TokenType

from weir._sql.errors import SqlError

_DUCKDB = Dialect.get_or_raise("duckdb")
# These have keywords between their arguments, which only sqlglot's own rule for each can read.
_OWN_SYNTAX = {"CAST", "TRY_CAST", "EXTRACT", "OVERLAY", "POSITION", "SUBSTRING", "TRIM"}
_WRONG_QUOTES = re.compile("[`\u2018\u2019\u201c\u201d]")
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER, TokenType.BYTE_STRING, TokenType.HEREDOC_STRING)
_BRACKETS = {
    TokenType.L_PAREN: 1,
    TokenType.L_BRACKET: 1,
    TokenType.R_PAREN: -1,
    TokenType.R_BRACKET: -1,
}
_MOST_KEYWORDS = 40
MAX_BYTES = 1 << 20


def sql_of(node: exp.Expr) -> str:
    return node.sql(
        _DUCKDB, comments=False, normalize_functions=False, unsupported_level=ErrorLevel.RAISE
    )


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def expression(template: str, *parts: exp.Expr) -> exp.Expr:
    """A tree from Weir's own SQL, in which $1 stands for the first part."""

    def fill(node: exp.Expr) -> exp.Expr:
        if not isinstance(node, exp.Placeholder):
            return node
        part = parts[int(node.name) - 1].copy()
        return part if isinstance(part, exp.Column | exp.Literal) else exp.Paren(this=part)

    script = Script(template, "")
    tree = script.parse(script.tokens)
    for node in tree.walk():
        node.meta.clear()
    return tree.transform(fill)


def conjuncts(condition: exp.Expr | None) -> list[exp.Expr]:
    if condition is None:
        return []
    condition = condition.unnest()
    if isinstance(condition, exp.And):
        return conjuncts(condition.left) + conjuncts(condition.right)
    return [condition]


def _tell_subscripts_from_lists(tokens: Sequence[Token]) -> None:
    """sqlglot would take list(x)[1] or t.array[1] for a list with the one item 1."""
    for before, token, following in zip(tokens, tokens[1:], tokens[2:], strict=False):
        kind = token.token_type
        if kind in _QUOTED and following.token_type == TokenType.L_BRACKET:
            if token.text.lower() in ("list", "array"):
                raise SqlError(
                    token, f'write list_extract("{token.text}", index) for this subscript'
                )
        elif kind == TokenType.LIST or (
            kind == TokenType.ARRAY
            and (before.token_type == TokenType.DOT or following.token_type == TokenType.L_PAREN)
        ):
            token.token_type, token.text = TokenType.VAR, token.text + " "


class Script:
    def __init__(self, text: str, name: str) -> None:
        self._text = text
        self._name = name
        with self.locating(0):
            if len(text.encode()) > MAX_BYTES:
                raise SqlError(None, "this SQL is over 1 MiB; move its data into a fixed file")
            self.tokens = self._tokenize()
        self._starts = [token.start for token in self.tokens]

    def _tokenize(self) -> list[Token]:
        tokenizer = _DUCKDB.tokenizer()
        try:
            tokens = tokenizer.tokenize(self._text)
        except TokenError:
            done = tokenizer.tokens[-1].end + 1 if tokenizer.tokens else 0
            start = len(self._text) - len(self._text[done:].lstrip())
            raise SqlError(start, "a quote or a comment starts here, and is never closed") from None
        for token in tokens:
            if token.token_type in (TokenType.SESSION, TokenType.APPLY):  # Functions, here.
                token.token_type = TokenType.VAR
            if token.token_type not in _QUOTED and (mark := _WRONG_QUOTES.search(token.text)):
                raise SqlError(
                    token, f"{mark[0]} is not one of SQL's quotes; use ' for text and \" for names"
                )
        # sqlglot would rewrite the functions that it knows. Every call must reach DuckDB as typed,
        # so each is marked as unknown, and a name with a rule of its own is disguised by a space.
        with_rules = _DUCKDB.parser_class.FUNCTION_PARSERS.keys() - _OWN_SYNTAX
        for token, following in pairwise(tokens):
            if following.token_type == TokenType.R_PAREN:
                following.comments = [exp.SQLGLOT_ANONYMOUS]
            is_call = (
                following.token_type == TokenType.L_PAREN and token.token_type == TokenType.VAR
            )
            if is_call and token.text.upper() in with_rules:
                token.text += " "
            if is_call and token.text.upper() == "DESCRIPTOR":
                raise SqlError(
                    token,
                    "a window needs no TABLE or DESCRIPTOR; write FROM TUMBLE(table, time, size)",
                )
        _tell_subscripts_from_lists(tokens)
        return tokens

    def statements(self) -> list[list[Token]]:
        runs = groupby(self.tokens, lambda token: token.token_type == TokenType.SEMICOLON)
        return [list(tokens) for is_end, tokens in runs if not is_end]

    def parse(self, tokens: Sequence[Token], into: type[exp.Expr] | None = None) -> exp.Expr:
        parser = _DUCKDB.parser()
        try:
            if into is None:
                tree = parser.parse(list(tokens), self._text)[0]
            else:
                tree = parser.parse_into(into, list(tokens), self._text)[0]
        except ParseError as error:
            place = (error.errors[0]["line"], error.errors[0]["col"]) if error.errors else None
            token = next((it for it in tokens if (it.line, it.col) == place), tokens[0])
            raise SqlError(
                token,
                f"syntax error at {self.text_of([token])}; look for a missing or a stray comma,"
                ' bracket or semicolon, and put a name that is a keyword in "double quotes"',
            ) from None
        assert tree is not None
        for node in tree.find_all(exp.Anonymous, exp.Identifier):
            if isinstance(node.this, str) and not node.args.get("quoted"):
                node.set("this", node.this.rstrip())
        for part in tree.walk():
            part.meta["shape"] = hash(part)  # As it was typed, which binding will change.
        return tree

    def text_of(self, tokens: Sequence[Token]) -> str:
        return self._text[tokens[0].start : tokens[-1].end + 1]

    def fingerprint(self, tree: exp.Expr) -> str:
        """What a checkpoint knows a bound expression by: its own text, in one spelling.

        It must not change with the parser's version, so the tree only says where the text is.
        """
        if "known_as" in tree.meta:
            return str(tree.meta["known_as"])
        if isinstance(tree, exp.Paren):
            return self.fingerprint(tree.this)
        kinds = (exp.Anonymous, exp.Identifier, exp.Literal)
        leaves = {
            node.meta["start"]: node.meta
            for node in tree.walk(prune=lambda node: "known_as" in node.meta)
            if "start" in node.meta and ("known_as" in node.meta or isinstance(node, kinds))
        }
        if not leaves:
            return "a constant"
        text, done = "", -1
        for token in self._typed(tree, min(leaves), leaves[max(leaves)]["end"]):
            if token.start <= done:
                continue
            word = self.text_of([token])
            word = word if token.token_type in _QUOTED else word.lower()
            if "known_as" in (leaf := leaves.get(token.start, {})):
                word, done = leaf["known_as"], leaf["end"]
            is_tight = word in ("(", ")", ",", ".") or text.endswith(("(", ".")) or not text
            text += word if is_tight else " " + word
        return text

    def _typed(self, tree: exp.Expr, start: int, end: int) -> list[Token]:
        """The tokens of an expression whose names and literals lie from `start` to `end`.

        sqlglot notes no place for the rest, such as the ends of NOT ok or x IS NULL. So these are
        the fewest tokens round those that parse to the same tree, or else that close all brackets.
        """
        first, after = bisect.bisect_left(self._starts, start), bisect.bisect(self._starts, end)
        closed = None
        for more in range(_MOST_KEYWORDS):
            for before in range(min(more, first) + 1):
                tokens = self.tokens[first - before : after + more - before]
                depths = list(accumulate(_BRACKETS.get(it.token_type, 0) for it in tokens))
                if min(depths) < 0 or depths[-1] > 0:
                    continue
                closed = closed or tokens
                with suppress(SqlError):
                    if self.parse(tokens, exp.Condition).meta["shape"] == tree.meta.get("shape"):
                        return tokens
        return closed or self.tokens[first:after]

    def place(self, offset: int) -> str:
        line = self._text.count("\n", 0, offset) + 1
        return f"{self._name}, line {line}"

    @contextmanager
    def locating(self, fallback: int) -> Iterator[None]:
        """Gives errors their lines. That of `fallback` is for those that know none."""
        try:
            yield
        except (ValueError, RecursionError) as error:
            offset = getattr(error, "offset", None)
            why = "this nests too deeply" if isinstance(error, RecursionError) else error
            raise SqlError(None, f"{self.place(offset or fallback)}: {why}") from None
