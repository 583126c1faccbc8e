"""AG-UI's one way to take something back, or to bring a page up to date: a snapshot of all its messages."""

from collections.abc import Iterable, Sequence

import msgspec

from actors.conversation import Json
from actors.session.log import SessionLog
from gateway.http.shapes import MAX_PAGE
from gateway.protocols.ag_ui.messages import messages_of
from gateway.protocols.ag_ui.request import Message
from gateway.protocols.pages.transcript import read_page

Outline = list[int]
"""Enough of a page's messages to tell whether they are ours."""


def outline_of(messages: Iterable[Message]) -> Outline:
    return [_mark(message) for message in messages if message.role in ("user", "assistant")]


def _mark(message: Message) -> int:
    return hash((message.id, message.text, *message.calls()))


async def read_thread(log: SessionLog, position: int) -> list[Json]:
    return (await read_page(log, messages_of, position + 1, MAX_PAGE)).messages


def snapshot(messages: Sequence[Json]) -> Json:
    return {"type": "MESSAGES_SNAPSHOT", "messages": messages}


def corrections(shown: Outline, thread: list[Json]) -> list[Json]:
    """The events after which a page that shows this has the thread. None if it has it already."""
    ours = [
        (index, _mark(msgspec.convert(message, Message)))
        for index, message in enumerate(thread)
        if message["role"] in ("user", "assistant")
    ]
    for (index, mark), theirs in zip(ours, shown, strict=False):
        if mark != theirs:
            # A client leaves the messages that it knows where they are, and puts the others at the end.
            return [snapshot(thread[:index]), snapshot(thread)]
    return [] if len(ours) == len(shown) else [snapshot(thread)]
