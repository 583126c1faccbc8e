"""Brings a file from the store for its upload to a chat."""

import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
from msgspec.structs import replace

from actors.files.storage import NoSuchFile, read_file
from gateway.channels.channel import ChannelError, Outgoing
from persistence.actors import Actors


@asynccontextmanager
async def with_content(store: Actors, tenant: str, outgoing: Outgoing) -> AsyncIterator[Outgoing]:
    """It is whole before the upload begins, so a failure of the store leaves no doubt about the part."""
    if not (file := outgoing.file):
        yield outgoing
        return
    with tempfile.TemporaryFile() as content:
        try:
            async for chunk in read_file(store, tenant, file):
                await trio.to_thread.run_sync(content.write, chunk)
            content.seek(0)
        except NoSuchFile:
            raise ChannelError("the file was deleted", final=True) from None
        except OSError as error:
            raise ChannelError(f"the file could not be buffered: {error.strerror}") from None
        yield replace(outgoing, content=content)
