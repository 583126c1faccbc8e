"""How a leaf hands over what it holds for a tenant or a person, and how it erases a person's.

Erasing a tenant needs no leaf: all of its actors and documents go.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import NamedTuple

from msgspec import Struct


class Entry(NamedTuple):
    """One line of an export."""

    type: str
    fields: Struct | Mapping[str, object]
    """No secret is among them, and none is named `type`."""


class Person(Struct, frozen=True):
    tenant: str
    sender: str


ExportTenant = Callable[[str], AsyncIterator[Entry]]
"""Reads a page at a time, and holds no lock or cancel scope while it yields: the reader may take hours."""
ExportPerson = Callable[[Person], AsyncIterator[Entry]]
ErasePerson = Callable[[Person], Awaitable[None]]
"""It may be cut short anywhere, and is then called again."""
