"""The object store: a folder or S3, through obstore."""

import math
import os
import re
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar
from urllib.parse import unquote

import trio
from prometheus_client import Counter

from persistence.address import SYSTEM_TENANT, Address
from persistence.errors import ObjectLost, ObjectsUnavailable
from persistence.references import Reference

if TYPE_CHECKING:
    from obstore.store import LocalStore, S3Store

T = TypeVar("T")
TIMEOUT_S = 5
SLOWEST_BYTES_PER_S = 2**20
"""A transfer gets `TIMEOUT_S`, and the time that its size takes at this rate."""
PAUSE_AFTER_TIMEOUT_S = 2
"""Calls fail at once for this long, or each caller would wait out a timeout of its own."""
MAX_CALLS_AT_ONCE = 64
_PROBE = b"probe"

_CALLS = Counter("turnkeeper_object_calls", "Calls to the object store.", ["operation", "outcome"])


class Bucket:
    def __init__(self, url: str | None) -> None:
        """Without a URL every call fails, so that a reference never reads as an empty value."""
        self.url = url
        self._folder = Path(unquote(url.removeprefix("file://"))) if url and url.startswith("file:") else None
        self._threads = trio.CapacityLimiter(MAX_CALLS_AT_ONCE)
        self._paused_until = -math.inf
        self._has_made_folder = False

    def make_folder(self) -> None:
        """Only once. If it is gone later its disk is away, and would hide a new one on its return."""
        if self._folder and not self._has_made_folder:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            self._has_made_folder = True

    async def put(self, tenant: str, name: str, value: bytes) -> None:
        """Returns once it is durable."""
        await self._call("put", len(value), self._put, _path(tenant, name), value)

    async def get(self, owner: Address, reference: Reference) -> bytes:
        value = await self._call("get", reference.size, self._get, _path(owner.tenant, reference.name))
        if value is None or len(value) != reference.size:
            raise lost(owner, reference, "lost" if value is None else "damaged")
        return value

    async def delete(self, tenant: str, name: str) -> bool:
        """An object, or part of a folder. False if more of that folder is left."""
        return await self._call("delete", 0, self._delete, _path(tenant, name))

    async def probe(self) -> None:
        """Tries each right that is needed: to write, read, list and delete."""
        owner, folder = Address(SYSTEM_TENANT, "doctor", "check"), f"{secrets.token_hex(8)}/"
        await self.put(owner.tenant, name := f"{folder}probe", _PROBE)
        await self.get(owner, Reference(len(_PROBE), name))
        await self.delete(owner.tenant, folder)

    async def _call(self, operation: str, size: int, work: Callable[..., T], *arguments: object) -> T:
        if not self.url:
            raise ObjectsUnavailable("this is in the object store, but store.objects is not set")
        cause = "it does not answer in time"
        if trio.current_time() >= self._paused_until:
            try:
                with trio.fail_after(TIMEOUT_S + size / SLOWEST_BYTES_PER_S):
                    result = await trio.to_thread.run_sync(
                        self._perform,
                        partial(work, *arguments),
                        abandon_on_cancel=True,
                        limiter=self._threads,
                    )
            except trio.TooSlowError:
                self._paused_until = trio.current_time() + PAUSE_AFTER_TIMEOUT_S
            except Exception as error:
                cause = _cause(error)
            else:
                _CALLS.labels(operation, "ok").inc()
                return result
        _CALLS.labels(operation, "failed").inc()
        raise ObjectsUnavailable(f"the object store failed to {operation}: {cause}")

    # On a thread

    def _perform(self, work: Callable[[], T]) -> T:
        self.make_folder()
        if self._folder and not self._folder.is_dir():
            raise NotADirectoryError(f"the folder {self._folder} is gone")
        return work()

    @cached_property
    def _client(self) -> "LocalStore | S3Store":
        from obstore.store import LocalStore, S3Store  # Only those who store an object pay for the import.

        assert self.url
        if self._folder:
            return LocalStore(self._folder, automatic_cleanup=True)
        brief = timedelta(seconds=TIMEOUT_S)
        return S3Store.from_url(
            self.url,
            # Only an endpoint that the operator has spelled with http:// is reached so.
            client_options={"allow_http": True, "connect_timeout": brief, "timeout": timedelta(minutes=1)},
            retry_config={"max_retries": 2, "retry_timeout": brief},
        )

    def _put(self, path: str, value: bytes) -> None:
        # In one request, since the parts of an upload that was cut short are beyond the collector's reach.
        self._client.put(path, value, use_multipart=False)
        if self._folder:  # obstore does not flush.
            _flush([self._folder / part for part in (Path(path), *Path(path).parents)])

    def _get(self, path: str) -> bytes | None:
        with self._unless_absent():
            return bytes(self._client.get(path).bytes())
        return None

    def _delete(self, path: str) -> bool:
        page_size, paths = 500, [path]
        if path.endswith("/"):
            paths = [found["path"] for found in next(self._client.list(path, chunk_size=page_size), ())]
        elif self._folder:  # What obstore had written of it when its process was killed.
            (self._folder / f"{path}#1").unlink(missing_ok=True)
        with self._unless_absent():
            self._client.delete(paths)
            return len(paths) < page_size
        return not path.endswith("/")

    @contextmanager
    def _unless_absent(self) -> Iterator[None]:
        """A 404 that is about the bucket, or comes from a proxy, says nothing of the object."""
        try:
            yield
        except FileNotFoundError as error:
            if not self._folder and "NoSuchKey" not in str(error):
                raise


def lost(owner: Address, reference: Reference, fault: Literal["lost", "damaged"]) -> ObjectLost:
    _CALLS.labels("get", "lost").inc()
    path = _path(owner.tenant, reference.name)
    return ObjectLost(f"the object store has {fault} {path}, a part of the {owner.kind} {owner.name!r}")


def _cause(error: Exception) -> str:
    """Of S3's answer only the code, since the rest can quote a session token."""
    summary, _, answer = str(error).partition("\n\nDebug source")[0].partition("<")
    code = re.search(r"Code>(\w+)", answer)
    return summary + code[1] if code else summary


def _path(tenant: str, name: str) -> str:
    return f"{tenant}/{name}"


def _flush(paths: Sequence[Path]) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
