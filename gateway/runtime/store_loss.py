"""Notices that the store has lost what it had acknowledged: it is empty, or has gone back in time.

All nodes keep raising one count in it. A node that finds the count gone, or lower than it left it, starts
a new one under a new identity, and that tells the others.
"""

import secrets

import msgspec
from msgspec import Struct

from persistence.address import SYSTEM_TENANT
from persistence.documents import NODES, DocumentKey, Documents, change_document

MARK = DocumentKey(SYSTEM_TENANT, NODES, "*store")
"""Among the nodes' reports, since it too is about one store, and no part of a backup."""


class _Mark(Struct, frozen=True):
    identity: str
    count: int = 0


class LossDetector:
    def __init__(self, store: Documents) -> None:
        self._store = store
        self._left: _Mark | None = None

    async def has_lost_data(self) -> bool:
        """Since the last call that returned."""
        left, marks = self._left, []

        def advance(stored: bytes | None) -> bytes:
            found = msgspec.json.decode(stored, type=_Mark) if stored else None
            if not found or (left and found.identity == left.identity and found.count < left.count):
                found = _Mark(secrets.token_hex(8))
            marks.append(_Mark(found.identity, found.count + 1))
            return msgspec.json.encode(marks[-1])

        await change_document(self._store, MARK, advance)
        self._left = marks[-1]
        return left is not None and left.identity != marks[-1].identity
