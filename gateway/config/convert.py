"""Turns parsed TOML into typed tables. Every error names its key, and none repeats a secret."""

import difflib
import os
import re
from collections.abc import Collection
from datetime import date
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec

from gateway.config.durations import Duration
from gateway.config.table import BadSetting, Table

T = TypeVar("T", bound=Table)
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_VARIABLE = re.compile(r"\$(\$?)\{([^{}\n]{1,200})\}")


class ConfigError(Exception):
    pass


def convert_table(
    values: object, table: type[T], folder: Path, prefix: str = "", skip: Collection[str] = ()
) -> T:
    """The keys in `skip` are allowed, and left for the caller to read."""
    values = {key: value for key, value in _require_table(values, prefix).items() if key not in skip}
    fields = {field.name: field for field in msgspec.structs.fields(table) if not field.name.startswith("_")}
    for key in (key for key in values if key not in fields):
        raise ConfigError(f"{prefix}{key}: unknown setting{did_you_mean(key, [*fields, *skip])}")
    for key in (name for name, field in fields.items() if field.required and name not in values):
        raise ConfigError(f"{prefix}{key}: this setting is required")
    try:
        return table(
            **{
                key: convert_value(value, fields[key].type, folder, prefix + key)
                for key, value in values.items()
            }
        )
    except BadSetting as error:
        raise ConfigError(f"{prefix}{error}") from None


def did_you_mean(word: str, known: list[str]) -> str:
    if close := difflib.get_close_matches(word, known, n=1) or difflib.get_close_matches(
        word.lower(), known, n=1
    ):
        return f". Did you mean {close[0]!r}?"
    return f". Known: {', '.join(known) or 'none'}"


def convert_value(value: object, kind: Any, folder: Path, key: str) -> object:
    if _is_table(kind):
        return convert_table(value, kind, folder, f"{key}.")
    if get_origin(kind) is dict and _is_table(inner := get_args(kind)[1]):
        return {
            name: convert_table(table, inner, folder, f"{key}.{name}.")
            for name, table in named_tables(value, key).items()
        }

    if type(None) in get_args(kind) and _is_table(get_args(kind)[0]):
        return convert_table(value, get_args(kind)[0], folder, f"{key}.")

    def build(custom: type, raw: Any) -> object:
        if custom is Duration:
            return Duration.parse(raw)
        if "\0" in (path := msgspec.convert(raw, str)):
            raise ValueError("A path cannot hold a NUL")
        try:
            return folder / Path(path).expanduser()
        except RuntimeError:
            raise ValueError("There is no such user's home folder") from None

    try:
        # Not strict, because a number from the environment arrives as a string.
        return msgspec.convert(expand(value, key), kind, strict=False, dec_hook=build)
    except msgspec.ValidationError as error:
        words = [
            word for one in (kind, *get_args(kind)) if get_origin(one) is Literal for word in get_args(one)
        ]
        choices = f". Choose from: {', '.join(words)}" if words else ""
        raise ConfigError(f"{key}: {error}{choices}") from None


def named_tables(value: object, key: str) -> dict[str, dict[str, Any]]:
    """The tables `[key.NAME]`, as they were written."""
    tables = _require_table(value, key)
    for name, table in tables.items():
        if not NAME.fullmatch(name):
            raise ConfigError(f"{key}.{name}: a name is 1 to 64 letters, digits, '.', '_' and '-'")
        _require_table(table, f"{key}.{name}")
    return tables


def _is_table(kind: object) -> bool:
    return isinstance(kind, type) and issubclass(kind, Table)


def _require_table(value: object, key: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ConfigError(f"{key.rstrip('.')}: must be a table, written as [{key.rstrip('.')}]")
    return value


def variable_in(text: str) -> str | None:
    """The first `${NAME}` that would be read from the environment."""
    return next((found[0] for found in _VARIABLE.finditer(text) if not found[1]), None)


def escape_variables(text: str) -> str:
    """The text that `expand` turns into this one."""
    return _VARIABLE.sub(lambda found: f"${found[0]}", text)


def expand(value: object, key: str) -> object:
    def lookup(match: re.Match[str]) -> str:
        escaped, name = match.groups()
        if escaped:
            return match[0][1:]
        if name not in os.environ:
            raise ConfigError(f"{key}: the environment variable {name} is not set")
        return os.environ[name]

    match value:
        case str():
            return _VARIABLE.sub(lookup, value)
        case date():  # TOML has times of its own, written without quotes.
            return value.isoformat()
        case list():
            return [expand(inner, key) for inner in value]
        case dict():
            return {name: expand(inner, f"{key}.{name}") for name, inner in value.items()}
    return value
