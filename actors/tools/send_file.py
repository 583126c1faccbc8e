"""`send_file`, which gives the user a file from the workspace."""

import os
from collections.abc import AsyncIterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import trio

from actors.call_profile import CallProfile
from actors.conversation import Attachment
from actors.files.storage import CHUNK_BYTES, MAX_FILE_BYTES, FileTooLarge, new_file, write_file
from actors.files.uses import holding
from actors.session.core.events import FileSent
from actors.session.core.inputs import Noted
from actors.session.running_turn import RunningTurn
from actors.tools.files import FileArguments
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from actors.tools.workspace import open_file
from persistence.catalog import OWNER
from persistence.errors import StoreUnavailable


class SendArguments(FileArguments):
    """Gives the user a copy of a file in the workspace, of up to 50 MiB. They cannot see the workspace."""


class SendFile(Tool[SendArguments]):
    arguments_type = SendArguments
    schema = schema_of("send_file", SendArguments)

    def is_offered(self, turn: RunningTurn) -> bool:
        """Nobody reads a delegate's session, and its parent has the same workspace."""
        return not turn.settings.ancestors

    def profile(self, arguments: SendArguments, workspace: Path) -> CallProfile:
        return CallProfile("other", "medium")

    async def run(self, arguments: SendArguments, invocation: Invocation) -> Result:
        turn, call = invocation.turn, invocation.context.call_id
        assert call
        try:
            file = await _store(turn, invocation.workspace, arguments.path)
            async with holding(turn.log.store, turn.address, [file.id], call):
                sent = FileSent(turn.state.id, call, file.id, file.name, file.media_type, file.size)
                await turn.report(Noted(sent))
        except (FileTooLarge, StoreUnavailable) as error:
            raise ToolError(f"{arguments.path} was not sent: {error}.") from None
        return Result(f"Sent {file.name} ({file.size} bytes) to the user.")


async def _store(turn: RunningTurn, workspace: Path, path: str) -> Attachment:
    store = turn.log.store
    owner = (await store.head(turn.address)).labels.get(OWNER, "")
    with ExitStack() as stack:
        opened = await trio.to_thread.run_sync(lambda: stack.enter_context(open_file(workspace, path)))
        if os.fstat(opened.fileno()).st_size > MAX_FILE_BYTES:
            raise FileTooLarge
        return await write_file(store, new_file(turn.address.tenant), owner, path, _pieces(opened))


async def _pieces(file: BinaryIO) -> AsyncIterator[bytes]:
    while piece := await trio.to_thread.run_sync(file.read, CHUNK_BYTES):
        yield piece
