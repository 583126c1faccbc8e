"""Shows a chat that a turn is at work: a typing sign, and one message that is edited as the answer grows."""

import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from actors.session.core.events import ApprovalRequested, ToolStarted, WatchdogWarned
from actors.session.follower import SessionGone
from actors.session.view.parts import EndingPart, Part, TextChunk
from actors.session.view.reader import view_turn
from gateway.channels.channel import ChannelError, Outgoing, if_possible
from gateway.channels.chat import ChatChannel
from gateway.channels.markup.spans import Span
from gateway.channels.markup.splitting import LONGEST_MESSAGE, split
from gateway.channels.outbound.deliveries import OutboxState, PreviewMessage, Watch
from gateway.channels.platform import OutboundMessage, Platform
from gateway.sessions.plain_text import excerpt
from gateway.sessions.remarks import is_silence
from persistence.address import Address
from persistence.store import Store

TICK_S = 0.25
FIRST_DRAFT_S = 1
"""An answer that is whole by then needs no draft."""
EDIT_INTERVAL_S = 1.5
TYPING_INTERVAL_S = 4
PAUSE_AFTER_ERROR_S = 5
MAX_AGE_TO_FINISH_S = 60
"""An edit notifies nobody, so after a longer wait the answer comes as a new message."""


class Preview:
    """It is kept in the outbox's state, so that the next holder goes on with the same message."""

    def __init__(
        self, channel: ChatChannel, to: str, state: OutboxState, save: Callable[[], Awaitable[None]]
    ) -> None:
        self._channel = channel
        self._to = to
        self._state = state
        self._save = save
        self._watched: _WatchedTurn | None = None
        self._progress: tuple[str, str | None] = ("", None)
        self._composed: OutboundMessage | None = None
        """The draft for that text and activity."""
        self._shown: OutboundMessage | None = None
        self._typing_at = self._draft_at = 0.0
        self._has_typing_sign = True

    async def run(self, store: Store, tenant: str, watch: Watch, until: trio.Event) -> None:
        """Returns at `until`, or when the turn has ended or waits for a person."""
        if not self._watched or self._watched.watch != watch:
            self._watched = _WatchedTurn(watch)
            self._typing_at, self._draft_at = 0, trio.current_time() + FIRST_DRAFT_S
        watched = self._watched
        async with trio.open_nursery() as tasks:
            tasks.start_soon(watched.follow, store, Address(tenant, watch.session))
            while not (until.is_set() or watched.over):
                await self._show(watched)
                with trio.move_on_after(TICK_S):
                    await until.wait()
            tasks.cancel_scope.cancel()
        if watched.over:
            self._state.watch = None

    async def end(self) -> None:
        """For when nothing is at work or waits to be sent."""
        with suppress(ChannelError):
            await self.remove()
        if self._watched:
            with suppress(ChannelError):
                await self._channel.stop_typing(self._to)

    async def finish(self, outgoing: Outgoing, outbound: OutboundMessage) -> str | None:
        """Turns the draft into its answer's first part, and gives its id. Any other draft is removed.

        Left where it is, a draft would go on above what is about to be posted.
        """
        draft = self._state.draft
        is_its_own = draft and not outgoing.file and draft.turn == outgoing.details.get("turn")
        if draft and draft.message and is_its_own and time.time() - draft.posted_at < MAX_AGE_TO_FINISH_S:
            with if_possible():
                await self._channel.edit(self._to, draft.message, outbound)
                self._state.draft = self._shown = None
                return draft.message
        await self.remove()
        return None

    def skip_to(self, remark: int) -> None:
        """That reply is being sent as a message, so the draft must not show it again."""
        self._draft_at = max(self._draft_at, trio.current_time() + FIRST_DRAFT_S)
        if self._watched:
            self._watched.skip_to(remark)

    async def remove(self) -> None:
        if self._state.draft and self._state.draft.message:
            with if_possible():
                await self._channel.delete(self._to, self._state.draft.message)
        self._state.draft = self._shown = None
        self._typing_at = 0

    async def _show(self, watched: "_WatchedTurn") -> None:
        """It never waits for its turn, so that it cannot hold up an answer."""
        now, draft = trio.current_time(), self._state.draft
        if now >= self._typing_at and self._channel.is_free(self._to):
            self._typing_at, self._has_typing_sign = now + TYPING_INTERVAL_S, False
            with suppress(ChannelError):
                self._has_typing_sign = await self._channel.show_typing(self._to)
            if not self._has_typing_sign:
                self._typing_at = math.inf
        if now >= self._draft_at and self._channel.is_free(self._to, editing=bool(draft)):
            self._draft_at = now + EDIT_INTERVAL_S
            try:
                await self._show_draft(watched)
            except ChannelError as error:
                self._draft_at = math.inf if error.final else now + PAUSE_AFTER_ERROR_S

    async def _show_draft(self, watched: "_WatchedTurn") -> None:
        draft, progress = (
            self._state.draft,
            ("" if is_silence(watched.text) else watched.text, watched.activity),
        )
        if progress != self._progress:
            self._composed = await trio.to_thread.run_sync(_compose, self._channel.platform, *progress)
            self._progress = progress
        if not (self._composed or draft) and self._has_typing_sign:
            self._draft_at = 0
            return
        outbound = self._composed or OutboundMessage([Span("Working…", italic=True)])
        if not draft:
            await self._post(watched.watch, outbound)
        elif draft.message and outbound != self._shown:
            await self._channel.edit(self._to, draft.message, outbound)
        self._shown = outbound

    async def _post(self, watch: Watch, outbound: OutboundMessage) -> None:
        """A draft with no id may exist. Then there is no second one."""
        await self._channel.wait_for_turn(self._to)
        self._state.draft = draft = PreviewMessage(watch.turn, time.time())
        await self._save()
        try:
            draft.message = await self._channel.send(self._to, f"{watch.turn}@{draft.posted_at}", outbound)
        except ChannelError as error:
            self._state.draft = draft if error.maybe_sent else None
            raise
        await self._save()


def _compose(platform: Platform, text: str, activity: str | None) -> OutboundMessage | None:
    """As much of the text as fits one message, and below it what the turn is doing."""
    from gateway.channels.markup.reading import read_markdown

    tail = [Span("\n\n"), Span(activity or "…", italic=True)]
    if first := next(split(read_markdown(text), lambda part: platform.fits([*part, *tail])), None):
        return OutboundMessage([*first, *tail])
    return OutboundMessage(tail[1:]) if activity else None


class _WatchedTurn:
    """What there is to show of a turn."""

    def __init__(self, watch: Watch) -> None:
        self.watch = watch
        self.text = ""
        self.activity: str | None = None
        self.over = False
        self._seq = watch.after

    async def follow(self, store: Store, session: Address) -> None:
        with suppress(SessionGone):
            async with view_turn(store, session, self.watch.turn, self._seq) as view:
                while not self.over:
                    for part in await view.receive():
                        self._take(part)
                    self._seq = view.position
        self.over = True

    def skip_to(self, seq: int) -> None:
        if seq > self._seq:
            self._seq, self.text = seq, ""

    def _take(self, part: Part) -> None:
        match part:
            case TextChunk(ends_as="remark" | "interim" | "aborted"):
                self.text = ""
            case TextChunk():
                before = self.text if part.change == "continues" else ""
                self.text, self.activity = (before + part.text)[: 2 * LONGEST_MESSAGE], None
            case ToolStarted():
                self.activity = f"Running {excerpt(part.name)}…"
            case WatchdogWarned():
                self.activity = "There has been no progress for a while. /stop ends the turn."
            case EndingPart() | ApprovalRequested():
                self.over = True
