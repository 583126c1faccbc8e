"""Tells which earlier request an SDK's retry repeats, so that its message is not run twice.

OpenAI's SDKs retry after a timeout, a broken connection or a 5xx. They send no idempotency key: only a
count of retries sets the request apart from a deliberate repeat. So a request is stored with
a fingerprint and its time, and a retry looks that up, from any node.
"""

import hashlib
import secrets
import time
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import NoReturn, Self

import trio
from msgspec import Struct

from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

DEFAULT_TIMEOUT_S = 600
LONGEST_PAUSE_S = 60
"""Between two tries, when `Retry-After` asks for it."""
ANNOUNCE_INTERVAL_S = 0.5
MAX_REFUSED = 10_000


class Attempt(Struct, frozen=True):
    """One try of a request from an SDK that retries."""

    fingerprint: str
    retries: int
    timeout_s: int

    @classmethod
    def of(cls, headers: Mapping[str, str], key_digest: str, body: bytes) -> Self | None:
        if (retries := _number(headers.get("x-stainless-retry-count", ""))) is None:
            return None
        scope = [key_digest, headers.get("x-session-id"), headers.get("idempotency-key")]
        digest = hashlib.sha256(repr(scope).encode())
        digest.update(body)
        timeout_s = _number(headers.get("x-stainless-read-timeout", ""))
        return cls(digest.hexdigest()[:20], retries, DEFAULT_TIMEOUT_S if timeout_s is None else timeout_s)

    @property
    def record(self) -> str:
        """In a named session: holds the id of the latest message with this fingerprint."""
        return f"request:{self.fingerprint}"

    @property
    def next_try_within_s(self) -> float:
        """The SDKs pause for 0.5 s, and double that up to 8 s. The rest is for connecting and sending."""
        return 0.5 * 2.0 ** min(self.retries, 4) + 3

    def new_message_id(self) -> str:
        return self._id_at(time.time()) + secrets.token_hex(4)

    def oldest_id(self) -> str:
        """The first try's id sorts after this."""
        return self._id_at(self.first_try_since)

    @property
    def first_try_since(self) -> float:
        return max(0, time.time() - self.retries * (self.timeout_s + LONGEST_PAUSE_S))

    def _id_at(self, seconds: float) -> str:
        return f"m_{self.fingerprint}_{int(seconds * 1000):012x}"


class Retries:
    """Adds what only this node knows, to tell identical requests apart."""

    def __init__(self) -> None:
        self._awaited: Counter[str] = Counter()
        self._refused: Counter[str] = Counter()

    def note_refusal(self, attempt: Attempt) -> None:
        """Nothing was stored, so its retry repeats no earlier request, however alike."""
        self._refused[attempt.fingerprint] += 1
        if len(self._refused) > MAX_REFUSED:
            del self._refused[next(iter(self._refused))]

    @contextmanager
    def awaiting(self, message: str) -> Iterator[None]:
        self._awaited[message] += 1
        try:
            yield
        finally:
            _take_one(self._awaited, message)

    def is_awaited(self, request_key: str) -> bool:
        return request_key in self._awaited

    def was_refused(self, attempt: Attempt) -> bool:
        return attempt.fingerprint in self._refused

    def may_repeat_something(self, attempt: Attempt) -> bool:
        """Uses up the note of a refusal, if there is one."""
        return bool(attempt.retries) and not _take_one(self._refused, attempt.fingerprint)

    async def original(self, store: Store, session: Address, attempt: Attempt) -> str | None:
        """The id of the message that an earlier try of this request stored in a named session."""
        if self.may_repeat_something(attempt):
            with suppress(UnknownActor):
                message = (await store.read_record(session, attempt.record) or b"").decode()
                return message if message > attempt.oldest_id() else None
        return None


def keyed_message(headers: Mapping[str, str]) -> str | None:
    """The id that an `Idempotency-Key` gives its message."""
    key = headers.get("idempotency-key")
    return "k_" + hashlib.blake2b(key.encode(), digest_size=12).hexdigest() if key else None


async def announce_retry(store: Store, address: Address) -> NoReturn:
    """Tells whoever served the earlier try, on any node, that someone waits for the answer again."""
    while True:
        store.publish(_topic(address), b"retry")
        await trio.sleep(ANNOUNCE_INTERVAL_S)


async def is_retried(store: Store, address: Address, within_s: float) -> bool:
    with trio.move_on_after(within_s):
        async with store.subscribe(_topic(address)) as announcements:
            while b"retry" not in await announcements.receive():
                pass
            return True
    return False


def _topic(address: Address) -> Address:
    return Address(address.tenant, address.name, "retry")


def _take_one(counts: Counter[str], key: str) -> bool:
    if (count := counts.pop(key, 0)) > 1:
        counts[key] = count - 1
    return count > 0


def _number(text: str) -> int | None:
    whole = text.partition(".")[0]
    return int(whole) if whole.isascii() and whole.isdigit() and len(whole) < 10 else None
