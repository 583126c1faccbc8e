"""Turns a file into what a model can be shown: text, an image, or the reason why it is neither.

A document can take any time and memory, or crash its parser. So each is read by a process of its own.
"""

import subprocess
import sys
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import msgspec
import structlog
import trio
from msgspec import Struct

from actors.conversation import Attachment, Image
from actors.extras import Extra
from actors.files.storage import FILE, NoSuchFile, read_file
from persistence.address import Address
from persistence.errors import UnknownActor
from persistence.store import Store

MAX_TEXT_BYTES = 200_000
MAX_IMAGE_BYTES = 3_500_000
"""A larger one is scaled down. Some providers take 5 MB, and count its base64."""
TIMEOUT_S: float = 20
MAX_MEMORY_BYTES = 2**30
MAX_WORKERS, MAX_WORKERS_PER_TENANT = 4, 2
DOCUMENTS = Extra(
    "documents",
    "reading PDF and Office files and large images",
    ("docx2python", "openpyxl", "PIL", "pptx", "pypdfium2"),
)
_RECORD = "reading"
_WORKER = str(Path(__file__).with_name("worker.py"))

log = structlog.get_logger()


class FileContent(Struct, frozen=True, omit_defaults=True):
    text: str = ""
    """Of more than `MAX_TEXT_BYTES`, only the start, which is a little longer than that."""
    image: bytes = b""
    problem: str = ""


class _NodeCannotRead(Exception):
    """Another node, or this one later, may succeed. So the problem is not kept with the file."""


class Readers:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._places = trio.Semaphore(MAX_WORKERS)
        self._tenants_places = defaultdict[str, trio.Semaphore](
            lambda: trio.Semaphore(MAX_WORKERS_PER_TENANT)
        )

    async def read(self, tenant: str, file: Attachment) -> FileContent:
        """What a worker has found is kept with the file."""
        try:
            return await self._read(Address(tenant, file.id, FILE), file)
        except UnknownActor:
            raise NoSuchFile(file.id) from None
        except _NodeCannotRead as problem:
            return FileContent(problem=str(problem))

    async def _read(self, address: Address, file: Attachment) -> FileContent:
        if not file.size:
            return FileContent(problem="it is empty")
        if kept := await self._store.read_record(address, _RECORD):
            return msgspec.msgpack.decode(kept, type=FileContent)
        chunks = read_file(self._store, address.tenant, file)
        first = await anext(chunks)
        if (is_image := Image.of(first) is not None) and file.size <= MAX_IMAGE_BYTES:
            return FileContent(image=b"".join([first, *[chunk async for chunk in chunks]]))
        async with self._tenants_places[address.tenant], self._places:
            reading = await _ask_worker("image" if is_image else "document", first, chunks)
        await self._store.load_parts(address, (), {_RECORD: msgspec.msgpack.encode(reading)})
        return reading


async def _ask_worker(kind: str, first: bytes, rest: AsyncIterator[bytes]) -> FileContent:
    limits = map(str, (MAX_TEXT_BYTES, int(TIMEOUT_S) + 1, MAX_MEMORY_BYTES))
    worker = await trio.lowlevel.open_process(
        [sys.executable, "-P", _WORKER, kind, *limits],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,  # A parser's warnings quote the document.
        start_new_session=True,  # A Ctrl-C is for the daemon, which still has requests to finish.
    )
    assert worker.stdin and worker.stdout
    try:
        with suppress(trio.BrokenResourceError):
            await worker.stdin.send_all(first)
            async for chunk in rest:
                await worker.stdin.send_all(chunk)
        await worker.stdin.aclose()
        with trio.move_on_after(TIMEOUT_S):
            output = b"".join([piece async for piece in worker.stdout])
            if await worker.wait() == 0:
                return _parse(output)
        log.warning("file.reader_failed", exit_code=worker.returncode)
        raise _NodeCannotRead("reading it takes too much time or memory")
    finally:
        worker.kill()
        with trio.CancelScope(shield=True):
            await worker.stdin.aclose()
            await worker.stdout.aclose()
            await worker.wait()


def _parse(output: bytes) -> FileContent:
    result, _, body = output.partition(b"\n")
    if result == b"not installed":
        log.warning("file.reader_failed", cause=DOCUMENTS.how_to_install)
        raise _NodeCannotRead(DOCUMENTS.how_to_install)
    if result == b"image":
        return FileContent(image=body)
    text = body.decode(errors="ignore")
    return FileContent(text=text) if result == b"text" else FileContent(problem=text)
