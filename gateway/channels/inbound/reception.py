"""Turns what people do in a chat into durable mail. The same event again changes nothing more."""

import time
from contextlib import suppress

import structlog
import trio
from msgspec.structs import replace

from actors.session.core.mail import ApprovalAnswer, Destination, Message, decode_item
from actors.session.core.state import decode_state
from gateway.channels.access import PAIRING_LIFETIME, Access
from gateway.channels.channel import ChannelError
from gateway.channels.chat import APPROVE, ChatChannel
from gateway.channels.inbound.arrival import Arrival, joined
from gateway.channels.inbound.history import ChatHistory
from gateway.channels.inbound.linking import Linking
from gateway.channels.inbound.submission import build_submission, name_of
from gateway.channels.links import Link, Links, hide_codes
from gateway.channels.outbound.deliveries import queue
from gateway.channels.platform import ButtonPress, InboundMessage
from gateway.channels.reply_address import keep_reply_address
from gateway.ingress import Ingress, UnusableAgent
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.commands import is_command, run_command
from gateway.sessions.outbox_mail import DeliveryRequest
from gateway.submission import Submission
from persistence.address import Address
from persistence.errors import ActorBusy, MailboxFull, RateLimited, StoreUnavailable, UnknownActor
from persistence.store import Store

CLOCK_TOLERANCE_S = 2
LONGEST_UNEXPLAINED_WAIT_S = 4

_REFUSALS: dict[type[Exception], str] = {
    ActorBusy: "the agent is busy. Send it again when it has answered, or /stop it",
    MailboxFull: "too many messages are waiting. Send it again later, or /stop to drop them",
    RateLimited: "too many messages came in the last minute. Send it again shortly",
    UnusableAgent: "this channel's agent is not available. Tell the operator",
}


class Reception:
    def __init__(self, store: Store, ingress: Ingress, channel: ChatChannel, links: Links) -> None:
        self._store = store
        self._ingress = ingress
        self._channel = channel
        self._tenant = channel.settings.tenant
        self._access = Access(store, self._tenant, channel.name)
        self._history = ChatHistory(store, channel)
        self._links = links
        self._linking = Linking(store, links, channel)

    async def receive(self, arrival: Arrival) -> str | None:
        """Gives what to show to the sender alone, if anything."""
        if isinstance(event := arrival.event, ButtonPress):
            return await self._take_press(event)
        if not (event.addressed or is_command(self._command_in(event))):
            return None
        if event.reply_address:
            chat = Destination(self._channel.name, event.chat)
            await keep_reply_address(self._store, self._tenant, chat, event.reply_address)
        if not await self._is_allowed(event.sender):
            await self._refuse(event)
            if event.addressed:
                await self._offer_pairing(event)
        elif parts := await self._history.new_parts(event):
            await self._take_parts(parts, arrival)
        return None

    async def stops_all_before_it(self, event: InboundMessage | ButtonPress) -> bool:
        """Whether it is a /stop or a /new that will be obeyed."""
        return (
            isinstance(event, InboundMessage)
            and self._command_in(event) in ("stop", "new")
            and await self._is_allowed(event.sender)
            and bool(await self._history.new_parts(event))
            and not await self._history.was_obeyed(event)
        )

    async def follow_up(self, message: InboundMessage) -> None:
        """A session tells its chat of a wait itself, unless no node has room to take it up."""
        await trio.sleep(LONGEST_UNEXPLAINED_WAIT_S)
        with suppress(UnknownActor, StoreUnavailable):
            session = self._session(message, link := await self._link_of(message))
            receipt = await self._ingress.receipt(session, self._id_in_session(message, link))
            if receipt and receipt.state == "pending":
                state = decode_state((await self._store.head(session)).state)
                if state.turn and (state.turn.is_at_work or state.approvals):
                    return
                waiting = (decode_item(mail.payload) for mail in await self._store.read_mail(session))
                is_late = any(isinstance(item, Message) and item.has_late_files for item in waiting)
                cause = "a recording is transcribed" if is_late else "the agent has room for another turn"
                notice = f"Received. It waits until {cause}."
                await self._tell(message, DeliveryRequest(notice=notice), f"{message.id} waits")

    async def apologise(self, event: InboundMessage | ButtonPress, notice: str) -> None:
        await self._tell(event, DeliveryRequest(notice=notice), event.id)

    async def _is_allowed(self, sender: str) -> bool:
        return self._channel.settings.allows(sender) or sender in (await self._access.read()).senders

    async def _predates_pairing(self, message: InboundMessage) -> bool:
        if self._channel.settings.allows(message.sender):
            return False
        return message.sent_at + CLOCK_TOLERANCE_S < (await self._access.read()).approved_at.get(
            message.sender, 0
        )

    def _command_in(self, message: InboundMessage) -> str | None:
        command = parse_command(joined(message.parts, self._channel.platform.longest_message).text)
        return command[0] if command else None

    async def _refuse(self, message: InboundMessage) -> None:
        for part in message.parts:
            await self._history.note_refused(part)

    async def _take_press(self, pressed: ButtonPress) -> str | None:
        if not await self._is_allowed(pressed.sender):
            return "You are not allowed to answer this."
        choice, _, approval = pressed.value.partition(":")
        answer = ApprovalAnswer(approval, approved=choice == APPROVE)
        # A guest's own session may still have had a turn, or a reminder.
        for link in dict.fromkeys((await self._link_of(pressed), None)):
            with suppress(UnknownActor):
                session, press = self._session(pressed, link), self._id_in_session(pressed, link)
                if await self._ingress.answer(session, answer, press):
                    return None
        return "This was already decided, has expired, or its turn has ended."

    async def _take_parts(self, parts: list[InboundMessage], arrival: Arrival) -> None:
        message = joined(parts, self._channel.platform.longest_message)
        if await self._predates_pairing(parts[0]):
            notice = "A message from before you were let in was not passed on. Send it again."
            await self._tell(message, DeliveryRequest(notice=notice), message.id)
            return await self._refuse(message)
        command = parse_command(message.text)
        if command and command[0] in ("link", "unlink"):
            return await self._tell(message, await self._linking.obey(message, *command), message.id)
        # A bare command needs nothing from the platform, and keeps its place in the order.
        is_bare = bool(command and not command[1])
        try:
            with trio.CancelScope() if is_bare else arrival.until_overtaken() as gathering:
                typed, left_out = await self._gather(
                    replace(message, attachments=(), quotes=(), reply_address=None) if is_bare else message
                )
        except ChannelError as error:
            notice = f"Your message was not accepted: {error}. Send it again."
            return await self._tell(message, DeliveryRequest(notice=notice), message.id)
        if gathering.cancel_called:
            notice = "Dropped a message, unread: it was still being received when you stopped the agent."
            await self._tell(message, DeliveryRequest(notice=notice), message.id)
        elif link := await self._link_of(message):
            await self._take_from_guest(message, typed, left_out, link)
        else:
            await self._take_message(message, self._session(message, None), typed, left_out)
        for part in parts[:-1]:
            await self._history.note_taken(part)
        return None

    async def _gather(self, message: InboundMessage) -> tuple[Submission, str | None]:
        """Also says what was left out, and why."""
        agent, unread = self._channel.settings.agent, None
        agent = self._ingress.default_agent(self._tenant) if agent == "default" else agent
        try:
            # What a guest said before the link is its own.
            if not (parse_command(message.text) or await self._link_of(message)):
                message = replace(
                    message, quotes=[*await self._history.unseen_posts(message), *message.quotes]
                )
        except ChannelError as error:
            unread = f"The agent did not get this thread's earlier posts ({error})."
            await self._tell(message, DeliveryRequest(notice=unread), "unread thread")  # So only once.
        typed, left_out = await build_submission(self._ingress, self._channel, message, agent)
        if unread and (typed.content or typed.files):
            typed = replace(typed, content=(*typed.content, f"[{unread}]"))
        return typed, left_out

    async def _take_from_guest(
        self, message: InboundMessage, typed: Submission, left_out: str | None, link: Link
    ) -> None:
        """It is noted with the chat, since it may come again when the link has ended."""
        if not await self._history.was_obeyed(message):  # Before the link.
            typed = replace(typed, id=self._id_in_session(message, link), person=link.home.person)
            await self._take_message(message, self._session(message, link), typed, left_out)
        await self._history.note_taken(message)

    async def _take_message(
        self, message: InboundMessage, session: Address, typed: Submission, left_out: str | None
    ) -> None:
        reply, notice, quoted, turn = None, left_out, None, None
        try:
            with suppress(UnknownActor):
                head = await self._store.head(session)
                quoted, turn = head.name, decode_state(head.state).turn
                if head.agent != typed.agent:
                    await self._ingress.configure(session, typed.agent, {})
            if parse_command(message.text):
                done = await run_command(self._store, self._ingress, session, hide_codes(message.text), typed)
                reply = done.reply
                if turn and turn.chats and typed.reply_to not in turn.chats and not (reply or done.message):
                    reply = "Done. That turn is shown in your other chat."
            elif typed.content or typed.files:
                await self._ingress.post(session, typed)
            elif not left_out:
                reply = "Write your message after the mention, or /help."
        except (ActorBusy, MailboxFull, RateLimited, UnusableAgent) as refusal:
            notice = f"Your message was not accepted: {_REFUSALS[type(refusal)]}."
        if reply or notice:
            await self._tell(message, DeliveryRequest(quoted, reply=reply, notice=notice), message.id)

    async def _offer_pairing(self, message: InboundMessage) -> None:
        name = await name_of(self._channel.platform, message)
        pairing = await self._access.offer_pairing(message.sender, name, message.chat)
        if not pairing:
            structlog.get_logger().warning(
                "pairing.refused", sender=message.sender, cause="too many codes wait"
            )
            return
        reply = (
            "You may not talk to this agent yet, so your message was not passed on."
            f" Your id is `{message.sender}`. Within {PAIRING_LIFETIME.seconds // 60} minutes,"
            f" its operator can let you in with:\n\n```\nturnkeeper channels approve {pairing.code}\n```"
        )
        # Once a minute at most, so that a stranger cannot make the bot flood a chat.
        await self._tell(message, DeliveryRequest(reply=reply), f"{pairing.code}-{time.time() // 60:.0f}")

    async def _link_of(self, event: InboundMessage | ButtonPress) -> Link | None:
        """By which this chat is a guest. One that the operator has put out of force is explained, once."""
        if isinstance(event, InboundMessage) and not event.direct:
            return None
        link = await self._links.joined_by(Destination(self._channel.name, event.chat))
        if link and (objection := await self._links.objection_to(link)):
            notice = f"This chat has its own conversation again, since {objection}."
            await self._tell(event, DeliveryRequest(notice=notice), f"{link.guest.message} out of force")
            return None
        return link

    def _session(self, event: InboundMessage | ButtonPress, link: Link | None) -> Address:
        return Address(self._tenant, link.home.session if link else self._channel.session_of(event.chat))

    def _id_in_session(self, event: InboundMessage | ButtonPress, link: Link | None) -> str:
        """A platform's ids need differ only within a chat."""
        return f"{link.guest.session}:{event.id}" if link else event.id

    async def _tell(self, event: InboundMessage | ButtonPress, request: DeliveryRequest, key: str) -> None:
        await queue(self._store, self._tenant, Destination(self._channel.name, event.chat), request, key)
