"""Reading CREATE TABLE and CREATE FUNCTION.

No one dialect of sqlglot has all of their clauses. So this splits them at their keywords and
commas, and has sqlglot read the types and the expressions.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlglot import exp
from sqlglot.tokens import Token, TokenType

from weir._sql.database import Database, blaming
from weir._sql.errors import SqlError
from weir._sql.names import no_such
from weir._sql.script import Script, sql_of
from weir._sql.settings import Settings
from weir._sql.types import Type

_OPENS = (TokenType.L_PAREN, TokenType.L_BRACKET, TokenType.L_BRACE)
_CLOSES = (TokenType.R_PAREN, TokenType.R_BRACKET, TokenType.R_BRACE)
_QUOTED = (TokenType.STRING, TokenType.IDENTIFIER)
_AFTER_A_TYPE = ("NOT", "NULL", "PRIMARY KEY", "METADATA", "AS", "LANGUAGE", "DEFAULT", "COMMENT")


@dataclass
class ColumnDefinition:
    name: str
    where: Token
    type: Type | None = None  # Only a computed column may have none.
    value: exp.Expr | None = None  # If it is computed.
    metadata: str = ""
    is_required: bool = False


@dataclass(frozen=True)
class Watermark:
    column: Token
    value: exp.Expr
    text: str


@dataclass
class Table:
    name: str
    where: Token
    settings: Settings
    columns: list[ColumnDefinition] = field(default_factory=list)
    key: list[Token] = field(default_factory=list)
    watermark: Watermark | None = None

    def column(self, name: str, where: Token) -> ColumnDefinition:
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        raise SqlError(where, no_such("column", name, (column.name for column in self.columns)))


@dataclass(frozen=True)
class Function:
    name: Token
    parameters: Sequence[Type]
    result: Type
    source: str  # As "module.function", or empty.


class Tokens:
    """Reads from the front of some tokens. `form` shows what they should be."""

    def __init__(self, script: Script, tokens: Sequence[Token], form: str, before: Token) -> None:
        self._script, self._form, self._last = script, form, before
        self._rest = list(reversed(tokens))

    def __bool__(self) -> bool:
        return bool(self._rest)

    def error(self) -> SqlError:
        token = self._rest[-1] if self._rest else self._last
        place = f"{'at' if self._rest else 'after'} {self._script.text_of([token])}"
        return SqlError(token, f"syntax error {place}; write {self._form}")

    def is_at(self, *words: str) -> bool:
        ahead = self._rest[: -len(words) - 1 : -1]
        return words == tuple(it.text.upper() for it in ahead if it.token_type not in _QUOTED)

    def skip(self, *words: str) -> bool:
        if found := self.is_at(*words):
            for _ in words:
                self.next()
        return found

    def expect(self, *words: str) -> None:
        if not self.skip(*words):
            raise self.error()

    def end(self) -> None:
        if self._rest:
            raise self.error()

    def next(self) -> Token:
        if not self._rest:
            raise self.error()
        self._last = self._rest.pop()
        return self._last

    def name(self) -> Token:
        is_bare = bool(self._rest) and self._rest[-1].token_type != TokenType.IDENTIFIER
        if is_bare and not self._rest[-1].text.strip().isidentifier():
            raise self.error()
        token = self.next()
        token.text = token.text.strip() if is_bare else token.text
        return token

    def until(self, *words: str, angles: bool = False) -> list[Token]:
        """Up to one of those outside brackets. With `angles`, < and > are brackets too."""
        taken: list[Token] = []
        depth = 0
        while self._rest and (depth > 0 or not any(map(self.is_at, words))):
            angles &= depth > 0 or not self.is_at("AS")
            taken.append(token := self.next())
            depth += (token.token_type in _OPENS) - (token.token_type in _CLOSES)
            if angles:
                depth += (token.token_type == TokenType.LT) - (token.token_type == TokenType.GT)
        return taken

    def items(self, form: str) -> list[Tokens]:
        """Those of a list in parentheses."""
        self.expect("(")
        items = []
        while not self.skip(")"):
            before = self._last
            items.append(Tokens(self._script, self.until(",", ")", angles=True), form, before))
            if not self.is_at(")"):
                self.expect(",")
        return items

    def expression(self) -> exp.Expr:
        if not self._rest:
            raise self.error()
        return self._script.parse(self.until(), exp.Condition)

    def type(self, database: Database) -> Type:
        tokens = self.until(*_AFTER_A_TYPE, angles=True)
        if not tokens:
            raise self.error()
        text = sql_of(self._script.parse(tokens, exp.DataType))
        with blaming(tokens[0]):
            return database.query(f"SELECT CAST(NULL AS {text})").types[0]


_TABLE = "CREATE TABLE name (column TYPE, ...) WITH (connector = 'kafka', ...);"
_COLUMN = (
    "columns apart by commas, each as name TYPE [NOT NULL], name TYPE METADATA [FROM 'what'] or"
    " name AS expression, and then WATERMARK FOR name AS name - INTERVAL ... or PRIMARY KEY"
    " (name, ...)"
)
_SETTING = "each setting as name = 'value', with commas between them"
_FUNCTION = "CREATE FUNCTION name(TYPE, ...) RETURNS TYPE AS 'module.function';"


def read_table(script: Script, database: Database, statement: Sequence[Token]) -> Table:
    """The first token is the word TABLE."""
    tokens = Tokens(script, statement[1:], _TABLE, statement[0])
    tokens.skip("IF", "NOT", "EXISTS")
    name = tokens.name()
    table = Table(name.text, name, Settings(name))
    for item in tokens.items(_COLUMN) if tokens.is_at("(") else []:
        if item.skip("WATERMARK", "FOR"):
            _read_watermark(item, table)
        elif item.skip("PRIMARY KEY"):
            _set_key(table, [_only_name(it) for it in item.items(_COLUMN)])
            item.skip("NOT", "ENFORCED")
        else:
            _read_column(database, item, table)
        item.end()
    tokens.expect("WITH")
    for item in tokens.items(_SETTING):
        setting = item.next()
        if item.is_at("."):  # As in catalog.s3.access-key-id.
            setting.text += "".join(it.text for it in item.until("="))
        item.expect("=")
        table.settings.add(setting, item.next().text)
        item.end()
    tokens.end()
    return table


def _only_name(tokens: Tokens) -> Token:
    name = tokens.name()
    tokens.end()
    return name


def _set_key(table: Table, names: list[Token]) -> None:
    if table.key or not names:
        raise SqlError(table.where, "a table has one key; write it as PRIMARY KEY (a, b)")
    table.key = names


def _read_watermark(item: Tokens, table: Table) -> None:
    column = item.name()
    if table.watermark is not None:
        raise SqlError(column, "a table can have only one WATERMARK; keep the one that windows use")
    item.expect("AS")
    value = item.expression()
    table.watermark = Watermark(column, value, f"WATERMARK FOR {column.text} AS {sql_of(value)}")


def _read_column(database: Database, item: Tokens, table: Table) -> None:
    name = item.name()
    if any(it.name.lower() == name.text.lower() for it in table.columns):
        raise SqlError(name, f"there are two columns '{name.text}'; case does not tell names apart")
    column = ColumnDefinition(name.text, name, None if item.is_at("AS") else item.type(database))
    table.columns.append(column)
    while item:
        if item.skip("AS"):
            column.value = item.expression()
        elif item.skip("NOT", "NULL"):
            column.is_required = True
        elif item.skip("PRIMARY KEY"):
            _set_key(table, [name])
            item.skip("NOT", "ENFORCED")
        elif item.skip("METADATA"):
            column.metadata = (item.next() if item.skip("FROM") else name).text.lower()
            item.skip("VIRTUAL")
        elif item.skip("COMMENT"):
            item.next()
        elif not item.skip("NULL"):
            raise item.error()


def read_function(script: Script, database: Database, statement: Sequence[Token]) -> Function:
    """The first token is the word FUNCTION."""
    tokens = Tokens(script, statement[1:], _FUNCTION, statement[0])
    name = tokens.name()
    parameters = [item.type(database) for item in tokens.items(_FUNCTION)]
    if not parameters:
        raise SqlError(name, "a Python function takes columns, so give it at least one")
    tokens.expect("RETURNS")
    result = tokens.type(database)
    tokens.skip("LANGUAGE", "PYTHON")
    source = tokens.next().text if tokens.skip("AS") else ""
    tokens.skip("LANGUAGE", "PYTHON")
    tokens.end()
    return Function(name, parameters, result, source)
