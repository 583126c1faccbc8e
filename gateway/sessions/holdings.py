"""How a leaf hands over what it holds for a tenant or a person, and how it erases a person's.

Erasing a tenant needs no leaf: all of its actors and documents go.
"""

from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import NamedTuple

from msgspec import Struct

from actors.session.core.mail import Destination
from actors.session.log import END


class ExportLine(NamedTuple):
    type: str
    fields: Struct | Mapping[str, object]
    """No secret is among them, and none is named `type`."""


class Person(Struct, kw_only=True, omit_defaults=True):
    """Someone, and where their data is. It is filled in as that is found."""

    tenant: str
    ids: set[str]
    """The sender's stable id, and those of the chats that are linked with it."""
    until_ms: int = END
    """By the store's clock. An actor that was made later does not count."""
    names: set[str] = set()
    """Their `sender` in chats."""
    sessions: set[str] = set()
    """Those that are theirs."""
    private_sessions: set[str] = set()
    """Those among them in which nobody else has a part."""
    visited_sessions: set[str] = set()
    """Those that they wrote in, and that are not theirs."""
    possible_sessions: set[str] = set()
    """Those that they may have written in, although their `Audience` does not show it."""
    direct_chats: set[Destination] = set()
    group_chats: set[Destination] = set()
    files: set[str] = set()
    jobs: set[str] = set()

    def is_called(self, sender: str | None) -> bool:
        return sender in self.ids or sender in self.names


ExportTenant = Callable[[str], AsyncIterator[ExportLine]]
"""Reads a page at a time, and holds no lock or cancel scope while it yields: the reader may take hours."""
TracePerson = Callable[[Person], Awaitable[None]]
"""Adds what the leaf knows of them. It is called before their sessions are searched, and after."""
ExportPerson = Callable[[Person], AsyncIterator[ExportLine]]
ErasePerson = Callable[[Person], Awaitable[None]]
"""Their sessions have been stopped, and go afterwards. It may be cut short, and is then called again."""
