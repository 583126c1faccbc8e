"""Finds the secrets, the addresses and the variables in a definition's settings.

It goes by a setting's name. So a new one that is named as usual is protected from its first day.
"""

import re
from collections.abc import Callable, Iterator

from actors.conversation import Json
from gateway.config.convert import variable_in

HIDDEN = "********"
"""Shown in place of a secret. Sent back, it keeps that secret."""
_SECRET = re.compile(r"(oauth\.)?(\w+_)?(key|token|secret)|headers\..*", re.DOTALL)
_ADDRESS = re.compile(r"(oauth\.)?((\w+_)?url|issuer)")


def secrets_in(settings: Json) -> dict[str, str]:
    """By path, such as `headers.Authorization`."""
    return {path: text for path, text in _texts(settings) if text and _SECRET.fullmatch(path)}


def addresses_in(settings: Json) -> dict[str, str]:
    return {path: text for path, text in _texts(settings) if text and _ADDRESS.fullmatch(path)}


def variables_in(settings: Json) -> Iterator[tuple[str, str]]:
    return ((path, variable) for path, text in _texts(settings) if (variable := variable_in(text)))


def with_secrets(settings: Json, change: Callable[[str, str], str], prefix: str = "") -> Json:
    """A copy, in which each secret is what `change` makes of its path and its value."""

    def changed(path: str, value: object) -> object:
        if isinstance(value, dict):
            return with_secrets(value, change, f"{path}.")
        return change(path, value) if value and isinstance(value, str) and _SECRET.fullmatch(path) else value

    return {name: changed(prefix + name, value) for name, value in settings.items()}


def hidden(settings: Json) -> Json:
    return with_secrets(settings, lambda path, secret: HIDDEN)


def _texts(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case str():
            yield path, value
        case dict():
            for name, inner in value.items():
                yield from _texts(inner, f"{path}.{name}" if path else name)
        case list():
            for index, inner in enumerate(value):
                yield from _texts(inner, f"{path}[{index}]")
