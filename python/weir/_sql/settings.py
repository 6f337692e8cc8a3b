"""The settings after a table's WITH, and the formats that they name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection
from functools import cached_property

import pyarrow as pa
from sqlglot import Token

from weir._sql.errors import SqlError
from weir._sql.names import no_such
from weir.formats import Avro, Bytes, Debezium, Format, Json, Protobuf, SchemaRegistry, Text

_REGISTRY = ("user", "password", "ca_file", "cert_file", "key_file")
_OF_REGISTRY = (
    "schema_registry",
    *(f"schema_registry_{it}" for it in _REGISTRY),
    "subject",
    "message",
)
_KNOWN = {
    "kafka": (
        *("topic", "topic_pattern", "brokers", "group", "idle_after"),
        *("format", "key_format", "key_columns", *_OF_REGISTRY),
    ),
    "postgres": ("table", "connection"),
    "files": ("path", "format", "partition_by", "compression", "roll_bytes", "roll_age"),
    "delta": ("path", "partition_by"),
    "iceberg": ("table", "partition_by", "catalog.*"),
    "console": (),
}
_PLAIN_FORMATS = ("json", "avro", "protobuf", "text", "bytes")
_FORMATS = (*_PLAIN_FORMATS, "debezium-json", "debezium-avro", "debezium-protobuf")
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class Settings:
    """An error never shows a value, which may be a secret, unless it is one of a few choices."""

    def __init__(self, table: Token) -> None:
        self._table = table
        self._given: dict[str, tuple[Token, str]] = {}
        self._used: set[str] = set()

    def add(self, name: Token, value: str) -> None:
        if name.text.lower() in self._given:
            raise SqlError(name, f"{name.text} is set twice; keep one")
        self._given[name.text.lower()] = name, value

    def where(self, name: str) -> Token:
        return self._given[name][0] if name in self._given else self._table

    @cached_property
    def connector(self) -> str:
        """Also checks that it has each of the settings."""
        connector = self.choice("connector", _KNOWN)
        for name, (token, _) in self._given.items():
            if re.sub(r"\..+", ".*", name) not in ("connector", *_KNOWN[connector]):
                raise SqlError(
                    token, f"for {connector}, " + no_such("setting", name, _KNOWN[connector])
                )
        return connector

    def get(self, name: str, default: str | None = "") -> str:
        """With its variables filled in. With no default, it must be given."""
        self._used.add(name)
        if name not in self._given:
            if default is None:
                raise SqlError(self._table, f"{self._table.text} needs {name} = '...' after WITH")
            return default
        token, value = self._given[name]

        def fill(variable: re.Match[str]) -> str:
            found = os.environ.get(variable[1]) or variable[2]
            if found is None:
                raise SqlError(
                    token,
                    f"the variable {variable[1]} is not set; export it for the driver and each"
                    f" executor, or give a default, as in ${{{variable[1]}:-value}}",
                )
            return found

        return _VARIABLE.sub(fill, value)

    def group(self, prefix: str) -> dict[str, str]:
        """The settings whose names start with `prefix`, by the rest of their names as written."""
        names = [name for name in self._given if name.startswith(prefix)]
        return {self.where(name).text[len(prefix) :]: self.get(name) for name in names}

    def names(self, name: str) -> list[str]:
        return [it.strip() for it in self.get(name).split(",") if it.strip()]

    def choice(self, name: str, choices: Collection[str], default: str | None = None) -> str:
        value = self.get(name, default).strip().lower()
        if value not in choices:
            raise SqlError(
                self.where(name), f"{name} is '{value}'; choose from {', '.join(sorted(choices))}"
            )
        return value

    def unused(self) -> list[Token]:
        """Empty for a table that the job does not use at all."""
        is_used = self._used != {"connector"}
        return [
            token for name, (token, _) in self._given.items() if is_used and name not in self._used
        ]

    @property
    def value_format(self) -> str:
        return self.choice("format", _FORMATS, "json")

    def format(self, schema: pa.Schema | None, *, of_key: bool = False) -> Format:
        """A key has its value's format, unless key_format says otherwise."""
        name = self.value_format
        if of_key:
            name = self.choice("key_format", _PLAIN_FORMATS, name.removeprefix("debezium-"))
        if name in ("text", "bytes"):
            kind, raw = ("TEXT", Text) if name == "text" else ("BLOB", Bytes)
            if schema is None or schema.types != raw()._columns("").types:
                part = "key" if of_key else "value"
                raise SqlError(
                    self.where("key_format" if of_key else "format"),
                    f"a {part} in the format {name} is one column, of type {kind}",
                )
            return raw(schema.names[0])
        subject = "" if of_key or name.endswith("json") else self.get("subject")
        format: Json | Avro | Protobuf
        if name.endswith("avro"):
            format = Avro(schema, schema_registry=self._registry, subject=subject)
        elif name.endswith("protobuf"):
            message = "" if of_key else self.get("message")
            format = Protobuf(
                schema, schema_registry=self._registry, subject=subject, message=message
            )
        else:
            format = Json(schema)
        return Debezium(format) if name.startswith("debezium") else format

    @cached_property
    def _registry(self) -> SchemaRegistry:
        more = {name: self.get(f"schema_registry_{name}") for name in _REGISTRY}
        return SchemaRegistry(self.get("schema_registry", None), **more)
