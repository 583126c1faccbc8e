"""A turn's answer, with what the model wrote beside its tool calls on the way."""

from contextlib import aclosing

from actors.session.core.events import TurnEnded
from actors.session.log import SessionLog
from gateway.sessions.outbox_mail import remark_in


async def all_that_was_said(log: SessionLog, ended: TurnEnded) -> str:
    said = [ended.text]
    async with aclosing(log.before(ended.seq)) as newest_first:
        async for event in newest_first:
            if event.seq < ended.first_seq:
                break
            said.append(remark_in(event))
    return "\n\n".join(filter(None, reversed(said)))
