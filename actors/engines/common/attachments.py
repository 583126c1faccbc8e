"""Puts a conversation's files into the workspace, which on another node or in a fork does not have them."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import structlog
import trio

from actors.conversation import Attachment
from actors.engines.common.agent import Agent
from actors.files.storage import NoSuchFile, read_file
from actors.session.running_turn import RunningTurn
from actors.tools.tool import ToolError
from actors.tools.workspace import replace_file
from persistence.errors import ObjectLost

# These threads wait for the store, so they must not be those that everything else needs.
_threads = trio.CapacityLimiter(16)


async def put_in_workspace(turn: RunningTurn, agent: Agent) -> None:
    """What is in a file's place already stays, since the agent may have changed it."""
    for file in turn.history.attachments:
        if file.path and file.id not in turn.files_in_workspace:
            copy = partial(_copy, turn, agent.workspace(turn.address, turn.settings), file)
            try:
                await turn.read(partial(trio.to_thread.run_sync, copy, limiter=_threads))
            except (NoSuchFile, ObjectLost, ToolError) as error:  # Or every later turn would fail too.
                structlog.get_logger().warning("file.not_in_workspace", file=file.id, cause=str(error))
            turn.files_in_workspace.add(file.id)


def _copy(turn: RunningTurn, workspace: Path, file: Attachment) -> None:
    chunks = read_file(turn.log.store, turn.address.tenant, file)

    async def next_chunk() -> bytes:
        return await anext(chunks, b"")

    def pieces() -> Iterator[bytes]:
        while piece := trio.from_thread.run(next_chunk):
            yield piece

    if not os.path.lexists(workspace / file.path):
        replace_file(workspace, file.path, pieces())
