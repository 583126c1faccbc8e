"""Puts the steers that came from outside back into a client's history, which cannot have them."""

from collections import defaultdict
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing

from actors.conversation import AssistantMessage, Item, UserMessage
from actors.session.core.events import MessageApplied, ToolRequested
from actors.session.log import END, SessionLog
from gateway.protocols import held
from persistence.store import Store

MAX_SESSIONS = 8
"""Of those that handed out a history's calls, the latest."""


async def with_unseen_steers(store: Store, tenant: str, items: Sequence[Item]) -> list[Item]:
    """The ids of its calls say which sessions it went through, and where each steer belongs."""
    replies = {
        call.id: index
        for index, item in enumerate(items)
        if isinstance(item, AssistantMessage)
        for call in item.calls
    }
    names = dict.fromkeys(filter(None, map(held.session_of_call, reversed(replies))))
    before: defaultdict[int, list[UserMessage]] = defaultdict(list)
    for name in list(names)[:MAX_SESSIONS]:
        if session := await held.find_session(store, tenant, name):
            async for index, steers in _placed_steers(session.log, replies):
                before[index][:0] = steers
    merged: list[Item] = []
    for index, item in enumerate(items):
        merged += (*before.get(index, ()), item)
    return merged + before[len(items)]


async def _placed_steers(
    log: SessionLog, replies: Mapping[str, int]
) -> AsyncIterator[tuple[int, list[UserMessage]]]:
    """Newest first, each with the index of the item that it goes before.

    A steer follows the call that it followed. If the client has dropped that call, it precedes the next one
    that is left. If none is, the client has gone back to before the steer.
    """
    steers: list[UserMessage] = []
    next_reply = None
    async with aclosing(log.visible_before(END)) as newest_first:
        async for event in newest_first:
            if isinstance(event, MessageApplied) and _is_from_outside(event):
                steers.insert(0, UserMessage((event.text,)))
            elif isinstance(event, ToolRequested):
                if event.call in replies:
                    next_reply = replies[event.call]
                    yield next_reply + 1, steers
                elif next_reply is not None:
                    yield next_reply, steers
                steers = []
    if next_reply is not None:
        yield next_reply, steers


def _is_from_outside(event: MessageApplied) -> bool:
    is_steer = event.applied_as != "turn" and event.origin == "user"
    return is_steer and not event.message.startswith(held.MAIL_ID_PREFIX)
