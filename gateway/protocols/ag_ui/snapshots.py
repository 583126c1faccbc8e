"""AG-UI's one way to take something back, or to bring a page up to date: a snapshot of all its messages.

A client leaves the messages that it knows where they are, and puts the others at the end. So results keep
the ids that the page gave them, and a page that lacks a message is first cut back to that place.
"""

from collections.abc import Iterable, Sequence

import msgspec

from actors.conversation import Json
from actors.session.log import SessionLog
from gateway.http.shapes import MAX_PAGE
from gateway.protocols.ag_ui.messages import messages_of
from gateway.protocols.ag_ui.request import Message
from gateway.protocols.pages.transcript import read_page


class PagesThread:
    """Enough of a request's messages to tell whether they are ours. The request itself may be large."""

    def __init__(self, log: SessionLog, messages: Sequence[Message]) -> None:
        self._log = log
        self._marks = [_mark(message) for message in messages if message.is_spoken]
        self.results = {message.tool_call_id: message.id for message in messages if message.role == "tool"}
        self.reasoning = {message.id for message in messages if message.role == "reasoning"}

    async def snapshot(self, position: int, unstored: Iterable[Json] = ()) -> Json:
        return _snapshot([*await self._read(position), *unstored])

    async def corrections(self, position: int) -> list[Json]:
        """The events after which the page has our thread as far as this. None if it has that already."""
        thread, marks, self._marks = await self._read(position), self._marks, []
        read = (msgspec.convert(message, Message) for message in thread)
        ours = [(index, _mark(message)) for index, message in enumerate(read) if message.is_spoken]
        for (index, mark), theirs in zip(ours, marks, strict=False):
            if mark != theirs:
                return [_snapshot(thread[:index]), _snapshot(thread)]
        return [] if len(ours) == len(marks) else [_snapshot(thread)]

    async def _read(self, position: int) -> list[Json]:
        thread = (await read_page(self._log, messages_of, position + 1, MAX_PAGE)).messages
        for message in thread:
            if message["role"] == "tool":
                message["id"] = self.results.get(message["toolCallId"], message["id"])
        return thread


def _mark(message: Message) -> int:
    return hash((message.id, message.text, *message.calls()))


def _snapshot(messages: Sequence[Json]) -> Json:
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}
