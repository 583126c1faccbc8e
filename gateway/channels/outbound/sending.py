"""One attempt at a delivery. Each part gets a stored receipt, so no part is sent twice."""

import time
from collections.abc import Awaitable, Callable
from typing import Any

import trio

from gateway.channels.channel import Channel, ChannelError, Outgoing, if_possible
from gateway.channels.chat import ChatChannel
from gateway.channels.outbound.deliveries import UNKNOWN, UNSENT, Delivery, OutboxState
from gateway.channels.outbound.preview import Preview

NOTICE_REPEAT_WINDOW_S = 600


async def send_parts(
    channel: Channel[Any],
    preview: Preview | None,
    outgoing: Outgoing,
    delivery: Delivery,
    send: Callable[[str, Any], Awaitable[str]],
    save: Callable[[], Awaitable[None]],
) -> None:
    parts = await trio.to_thread.run_sync(channel.split, outgoing)
    receipts = delivery.receipts = (delivery.receipts + [UNSENT] * len(parts))[: len(parts)]
    # A notice is how a chat learns of a loss, so it had better come twice than never.
    is_notice = not (delivery.request.turn or delivery.request.run)
    repeat_window_s = max(channel.repeat_window_s, NOTICE_REPEAT_WINDOW_S * is_notice)
    for number in [number for number, receipt in enumerate(receipts) if receipt == UNSENT]:
        doubted_at = delivery.doubted_at
        if doubted_at and time.time() - doubted_at >= repeat_window_s:
            receipts[number] = UNKNOWN
        elif preview and (draft := await preview.finish(outgoing, parts[number])):
            receipts[number] = draft
        else:
            await channel.wait_for_turn(outgoing.to or "")
            delivery.doubted_at = doubted_at or time.time()
            await save()
            try:
                receipts[number] = await send(f"{delivery.key}_{number}", parts[number])
            except ChannelError as error:
                if not error.maybe_sent:
                    delivery.doubted_at = doubted_at
                raise
        delivery.doubted_at = None
        if UNSENT in receipts:
            await save()


async def close_question(channel: ChatChannel, state: OutboxState, outgoing: Outgoing, approval: str) -> None:
    """Puts what came of an approval in the place of its buttons."""
    if message := state.questions.get(approval):
        with if_possible():
            await channel.edit(outgoing.to or "", message, channel.messages(outgoing)[-1])
        del state.questions[approval]
