"""How the store names an object in a value's place. `redis/lua/_objects.lua` reads the same form."""

from typing import NamedTuple

_MARK = b"\xffobject "  # Neither text nor an image begins so.
_ESCAPE = _MARK + b"= "
MAX_REFERENCE_BYTES = 128
LARGE_BYTES = 128 * 2**10
"""From this size on, a value is an object."""
MAIL_FOLDER = "mail"
"""For the bodies of mail, which may be posted before there is an actor to own a folder."""


class Reference(NamedTuple):
    size: int
    name: str
    """FOLDER/RANDOM, below its tenant's name."""

    def encode(self) -> bytes:
        return _MARK + f"{self.size} {self.name}".encode()


def reference_in(stored: bytes) -> Reference | None:
    if not stored.startswith(_MARK) or stored.startswith(_ESCAPE):
        return None
    size, name = stored[len(_MARK) :].decode().split(" ")
    return Reference(int(size), name)


def size_of(stored: bytes) -> int:
    return reference.size if (reference := reference_in(stored)) else len(stored)


def is_marked(stored: bytes) -> bool:
    return stored.startswith(_MARK)


def escape(value: bytes) -> bytes:
    """So that nobody's bytes can pass for a reference."""
    return _ESCAPE + value if is_marked(value) else value


def unescape(stored: bytes) -> bytes:
    return stored.removeprefix(_ESCAPE)
