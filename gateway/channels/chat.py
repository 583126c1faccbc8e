"""A chat platform as a channel: its adapter, with the splitting and pacing that all of them share."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import structlog

from gateway.channels.channel import ChannelError, Outgoing, TokenRefused
from gateway.channels.chat_settings import ChatSettings
from gateway.channels.markup.spans import Span
from gateway.channels.markup.splitting import split
from gateway.channels.pacing import EVERYTHING
from gateway.channels.platform import Button, OutboundFile, OutboundMessage, Platform

MAX_ANSWER_CHARACTERS = 100_000
APPROVE, DENY = "approve", "deny"


class ChatChannel:
    longest_backoff_s: float = 30

    def __init__(self, name: str, settings: ChatSettings, platform: Platform) -> None:
        self.name = name
        self.settings = settings
        self.platform = platform
        self.repeat_window_s = platform.repeat_window_s
        self.refusal: str | None = None
        """Why the platform refused the token. It is not asked again, since it may ban those who do."""

    def session_of(self, to: str) -> str:
        return f"{self.name}:{to}"

    def split(self, outgoing: Outgoing) -> Sequence[OutboundMessage | OutboundFile]:
        if (file := outgoing.file) and outgoing.content:
            return [OutboundFile(file.name, file.media_type, file.size, outgoing.content)]
        return self.messages(outgoing)

    def messages(self, outgoing: Outgoing) -> Sequence[OutboundMessage]:
        from gateway.channels.markup.reading import read_markdown

        answer, notices = outgoing.answer[:MAX_ANSWER_CHARACTERS], [outgoing.notice]
        if left_out := len(outgoing.answer) - len(answer):
            notices.insert(0, f"The last {left_out} characters are not shown: it is too long for a chat.")
        spans = read_markdown(answer)
        for notice in filter(None, notices):
            spans += [Span("\n\n")] * bool(spans) + [Span(notice, italic=True)]
        # Markdown such as a lone "#" shows nothing, and a reply must never be silence.
        *first, last = list(split(spans, self.platform.fits)) or [[Span(answer.strip()[:1000] or "…")]]
        choices = (APPROVE, DENY) if outgoing.approval else ()
        buttons = [Button(choice.capitalize(), f"{choice}:{outgoing.approval}") for choice in choices]
        return [*map(OutboundMessage, first), OutboundMessage(last, buttons)]

    def is_free(self, to: str, *, editing: bool = False) -> bool:
        return not self.platform.pacer.delay_s(self.platform.pace(to, editing=editing))

    async def wait_for_turn(self, to: str, *, editing: bool = False) -> None:
        await self.platform.pacer.take(self.platform.pace(to, editing=editing))

    async def send(self, to: str, part_id: str, part: OutboundMessage | OutboundFile) -> str:
        with self.calling(to):
            if isinstance(part, OutboundFile):
                return await self.platform.post_file(to, part, part_id)
            return await self.platform.post(to, part, part_id)

    async def edit(self, to: str, message: str, outbound: OutboundMessage) -> None:
        await self.wait_for_turn(to, editing=True)
        with self.calling(to, editing=True):
            await self.platform.edit(to, message, outbound)

    async def delete(self, to: str, message: str) -> None:
        await self.platform.pacer.take(dict.fromkeys(self.platform.pace(to, editing=False), 0))
        with self.calling(to):
            await self.platform.delete(to, message)

    async def show_typing(self, to: str) -> bool:
        await self.platform.pacer.take({EVERYTHING: self.platform.pace(to, editing=False)[EVERYTHING]})
        with self.calling(to):
            return await self.platform.show_typing(to)

    async def stop_typing(self, to: str) -> None:
        with self.calling(to):
            await self.platform.stop_typing(to)

    def refused(self, error: TokenRefused) -> None:
        if not self.refusal:
            self.refusal = str(error)
            then = "save it again" if self.platform.wire.reach else "send SIGHUP"
            advice = f"Correct channels.{self.name} and {then}. Until then its replies wait."
            structlog.get_logger().error(
                "channel.refused", channel=self.name, cause=self.refusal, notice=advice
            )

    @contextmanager
    def calling(self, to: str, *, editing: bool = False) -> Iterator[None]:
        """Learns from a refusal, on behalf of all who call."""
        if self.refusal:
            raise TokenRefused(self.refusal)
        try:
            yield
        except TokenRefused as error:
            self.refused(error)
            raise
        except ChannelError as error:
            for lane in self.platform.pace(to, editing=editing).keys() - {EVERYTHING}:
                self.platform.pacer.hold(lane, error.retry_after_s or 0)
            raise
