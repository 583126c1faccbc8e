"""AG-UI's one way to take something back, or to bring a page up to date: a snapshot of all its messages.

A client leaves the messages that it knows where they are, and puts the others at the end. So results keep
the ids that the page gave them, and a page that lacks a message is first cut back to that place.
"""

from collections.abc import Iterable, Sequence

import msgspec

from actors.conversation import Json
from actors.session.log import SessionLog
from gateway.http.shapes import MAX_PAGE
from gateway.protocols.ag_ui.messages import ACTIVITY_TYPES, messages_of
from gateway.protocols.ag_ui.request import Message
from gateway.protocols.pages.transcript import read_page

_COMPARED = 2
"""The new message and the one before it. Their turns are read whole."""
_OUR_ACTIVITIES = {"@ag-ui/client": {"authoritativeActivityTypes": ACTIVITY_TYPES}}
"""Without this, a snapshot removes either no activity or also those that are the page's own."""


class PagesThread:
    """Enough of a request's messages to tell whether they are ours. The request itself may be large."""

    def __init__(self, log: SessionLog, messages: Sequence[Message]) -> None:
        self._log = log
        self._marks = list(_marks(messages).values())
        self.results = {message.tool_call_id: message.id for message in messages if message.role == "tool"}
        self.reasoning = {message.id for message in messages if message.role == "reasoning"}

    async def snapshot(self, position: int, unstored: Iterable[Json] = ()) -> Json:
        return _snapshot([*await self._read(position, MAX_PAGE), *unstored])

    async def corrections(self, position: int) -> list[Json]:
        """The events after which the page has our thread as far as this. None if it ends as ours does.

        The end is enough, since whatever changes a thread's past hides all that followed.
        """
        theirs, self._marks = self._marks, []
        ours = list(_our_marks(await self._read(position, _COMPARED)).values())
        if theirs and ours[-len(theirs) :] == theirs[-max(len(ours), _COMPARED) :]:
            return []
        thread = await self._read(position, MAX_PAGE)
        for (index, mark), other in zip(_our_marks(thread).items(), theirs, strict=False):
            if mark != other:
                return [_snapshot(thread[:index]), _snapshot(thread)]
        return [_snapshot(thread)] if thread or theirs else []

    async def _read(self, position: int, limit: int) -> list[Json]:
        thread = (await read_page(self._log, messages_of, position + 1, limit)).messages
        for message in thread:
            if message["role"] == "tool":
                message["id"] = self.results.get(message["toolCallId"], message["id"])
        return thread


def _marks(messages: Sequence[Message]) -> dict[int, int]:
    """For each spoken message, by its index: a hash of what it says, and of which calls have a result."""
    closed = {message.tool_call_id for message in messages if message.role == "tool"}
    return {
        index: hash((message.id, message.text, *((call, call in closed) for call in message.calls())))
        for index, message in enumerate(messages)
        if message.is_spoken
    }


def _our_marks(thread: list[Json]) -> dict[int, int]:
    return _marks(msgspec.convert(thread, list[Message]))


def _snapshot(messages: Sequence[Json]) -> Json:
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages, "metadata": _OUR_ACTIVITIES}
