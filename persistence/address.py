"""How an actor is named."""

from msgspec import Struct

SYSTEM_TENANT = "_system"
SESSION = "session"
"""The one kind of actor that needs a slot. The others run in the background, as soon as they are due."""


class Address(Struct, frozen=True):
    tenant: str
    name: str
    kind: str = SESSION
