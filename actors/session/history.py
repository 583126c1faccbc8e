"""The conversation as the model sees it, folded from the session's events.

A reply and its tool results are one item, so no cut can part them, and the state machine closes
every call before the model is called again. Together these keep every request valid.
"""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import aclosing
from operator import attrgetter

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.briefing import Briefing
from actors.conversation import (
    NOTICE_HEADING,
    AssistantMessage,
    Attachment,
    Image,
    Item,
    Reply,
    ToolCall,
    ToolResult,
    ToolSchema,
    UserMessage,
)
from actors.files.prompting import shown_to_model
from actors.prompt import Prompt
from actors.session.core import events
from actors.session.core.events import Event, Omission
from actors.session.core.mail import CallerSetup
from actors.session.core.state import SessionState
from actors.session.items import as_prompted, attributed, tokens_of, tokens_of_result, with_unique_ids
from actors.session.log import SessionLog, hides_its_input
from actors.session.omissions import left_of
from actors.text import BYTES_PER_TOKEN, estimate_tokens

_EVENTS_AT_ONCE = 1000
_PARTS_PER_EVENT = 10
"""So many parts of a message take about as long as one more event."""
_GO_ON = UserMessage((NOTICE_HEADING, "Go on from where you stopped."))
_HIDING = events.HistoryRewound | events.HistoryUndone | events.TurnRolledBack | events.HistoryCleared
_NO_OCCASION = object()
_seq_of = attrgetter("seq")
_SUMMARY_HEADING = "[A summary of the conversation so far]\n"


class Mark(Struct, frozen=True):
    """Where an item came from, and its size."""

    seq: int
    """0 for what a compaction put there."""
    turn: str | None
    tokens: int


_Entry = tuple[Item, Mark]


class History:
    def __init__(self, log: SessionLog) -> None:
        self._log = log
        self._setup = "", CallerSetup()
        self.briefing = Briefing()
        self.briefed_for: Hashable = None
        self._has_stale_margins = False
        self._reset()

    def _reset(self) -> None:
        self.seq = 0
        """The log position that this reflects."""
        self._at = ""
        self.summary = ""
        self.compaction_requested = False
        self.answered_seq = 0
        """Where the last whole reply is. No model has yet accepted a request with what follows."""
        self.failure_statuses: set[int] = set()
        """The provider's, for the turns that have failed since then."""
        self.last_omissions: tuple[Omission, ...] = ()
        """What the last reply came without, if that was not made to last."""
        self._omitted_for_next_reply: tuple[Omission, ...] = ()
        self.has_outgrown_model = False
        self.attachments: list[Attachment] = []
        """Of the user's messages that it has read."""
        self._margins: dict[int, tuple[str, bool]] = {}
        """By `seq`, for the items that take a margin: its time, and whether it has one as its last part."""
        self._turn_events: list[Event] = []
        self._revision = 0
        self._images: dict[str, bytes] = {}
        self._set_items([])

    def _set_items(self, items: Iterable[_Entry]) -> None:
        self.items: list[Item] = []
        self.marks: list[Mark] = []
        self.tokens = 0
        self._measured = (0, 0)
        self._call_ids: set[str] = set()
        self._encodings: dict[Hashable, list[bytes]] = {}
        self._wanted_images: list[Image] = []
        earlier_images, self._images = self._images, {}
        for item, mark in items:
            self._keep(item, mark)
        for image in self._wanted_images:
            if image.digest in earlier_images:
                self._images[image.digest] = earlier_images[image.digest]

    def size_bytes(self) -> int:
        """Roughly what it holds: each item once as objects, and once more in each encoding."""
        content = self.tokens * BYTES_PER_TOKEN + sum(map(len, self._images.values()))
        return 2000 + len(self.briefing.text) + 400 * len(self.items) + content * (1 + len(self._encodings))

    async def catch_up(self, state: Callable[[], SessionState]) -> None:
        """Reads what it has missed. Cancellation leaves it valid, at an earlier position."""
        while (self.seq, self._at) != ((target := state()).seq, target.at):
            if not (position := self.seq):
                visible = await self._read_since_compaction(target.seq)
                if not self.seq:
                    await self._load(visible, target)
                continue
            known_at = self._at
            found = await self._log.after(position - 1, max(1, target.seq - position + 1))
            # After a failover, the store's log can differ from the one that this was built from.
            if position > target.seq or not found or found[0].at != known_at:
                self._reset()
            for number, events_at_once in enumerate(_in_slices(found)):
                if number:
                    await trio.lowlevel.checkpoint()
                self.extend(events_at_once)

    async def _read_since_compaction(self, length: int) -> list[Event]:
        visible: list[Event] = []
        keep_from = 0
        async with aclosing(self._log.visible_before(length + 1)) as newest_first:
            async for event in newest_first:
                if event.seq < keep_from:
                    break
                visible.append(event)
                if isinstance(event, events.HistoryCompacted | events.HistoryReplaced) and not keep_from:
                    keep_from = event.keep_from
        return visible[::-1]

    async def _load(self, visible: Iterable[Event], state: SessionState) -> None:
        self._reset()
        for number, events_at_once in enumerate(_in_slices(visible)):
            if number:
                await trio.lowlevel.checkpoint()
            for event in events_at_once:
                self._apply(event)
                self.seq, self._at = event.seq, event.at
        self.seq, self._at = state.seq, state.at

    def check_against(self, state: SessionState) -> None:
        """Must come before `extend` is given the events that follow `state`."""
        if self.seq >= state.seq and (self.seq, self._at) != (state.seq, state.at):
            self._reset()

    def extend(self, new_events: Iterable[Event]) -> None:
        """Takes those events that continue it without a gap."""
        for event in new_events:
            if event.seq != self.seq + 1:
                continue
            # These can hide a compaction and bring back what it replaced, so the log must be read anew.
            if isinstance(event, _HIDING) or hides_its_input(event):
                self._reset()
                return
            self._apply(event)
            self.seq, self._at = event.seq, event.at

    async def brief(self, occasion: Hashable, briefing: Briefing) -> None:
        """If this is cancelled, it is briefed for no occasion, and the next call finishes the work."""
        self._has_stale_margins |= self.briefing.margin != briefing.margin
        self.briefing, self.briefed_for = briefing, _NO_OCCASION
        if self._has_stale_margins:
            self._encodings = {}
            for count, seq in enumerate(list(self._margins), 1):
                if not count % _EVENTS_AT_ONCE:
                    await trio.lowlevel.checkpoint()
                self._rewrite_margin(seq)
        self._has_stale_margins, self.briefed_for = False, occasion

    def _rewrite_margin(self, seq: int) -> None:
        index = bisect_left(self.marks, seq, key=_seq_of)
        if index == len(self.marks) or (mark := self.marks[index]).seq != seq:
            return  # It has been left out.
        item, (at, has_margin) = self.items[index], self._margins[seq]
        assert isinstance(item, UserMessage)
        item = self._with_margin(UserMessage(item.content[:-1]) if has_margin else item, seq, at)
        self.items[index], self.marks[index] = _entry(item, seq, mark.turn)
        self.tokens += self.marks[index].tokens - mark.tokens

    def _with_margin(self, message: UserMessage, seq: int, at: str) -> UserMessage:
        margin = self.briefing.margin
        self._margins[seq] = at, margin is not None
        return UserMessage((*message.content, margin(at))) if margin else message

    async def prompt(self, system: str, tools: Sequence[ToolSchema], effort: str | None, key: str) -> Prompt:
        while self._wanted_images:  # They can change during a read, so each round looks anew.
            if (image := self._wanted_images[-1]).digest in self._images:
                self._wanted_images.pop()
            else:
                self._images[image.digest] = await self._log.image(image)
        overhead = estimate_tokens(system) + len(msgspec.json.encode(tools)) // BYTES_PER_TOKEN
        # The provider's count for the last prompt shows how much the estimate falls short.
        reported, estimated = self._measured
        tokens = overhead + self.tokens + max(0, reported - overhead - estimated)
        return Prompt(
            system, self.items, tokens, tools, self._images, effort, key, self._revision, self._encodings
        )

    @property
    def turn_events_at_hand(self) -> Sequence[Event]:
        return self._turn_events

    async def turn_events(self, first_seq: int) -> list[Event]:
        """Those of the open turn. They are kept, since a client's turn is run anew at each step."""
        while not (kept := self._turn_events) or (kept[0].seq, kept[-1].seq) != (first_seq, self.seq):
            # After a rollback there is nothing to read, and only this lets the turn be cancelled.
            await trio.lowlevel.checkpoint()
            self._turn_events = await self._log.between(first_seq, self.seq)
        return kept

    async def caller_setup(self, digest: str) -> CallerSetup:
        if digest != self._setup[0]:
            self._setup = digest, await self._log.caller_setup(digest) if digest else CallerSetup()
        return self._setup[1]

    def items_without(self, omissions: Sequence[Omission], turn: str) -> list[Item]:
        return [item for item, _ in self._entries_without(omissions, turn)]

    def last_calls(self) -> Sequence[ToolCall]:
        last = self.items[-1] if self.items else None
        return last.calls if isinstance(last, AssistantMessage) else ()

    def with_unique_call_ids(self, reply: Reply, prefix: str = "") -> Reply:
        return replace(reply, message=with_unique_ids(reply.message, self._call_ids, prefix))

    def _apply(self, event: Event) -> None:
        self._keep_for_turn(event)
        match event:
            case events.MessageApplied():
                self._add_message(event)
            case events.HistoryImported(UserMessage(content)):
                self.attachments += event.files
                content = (*content, *shown_to_model(event.files))
                self._append(attributed(content, event.origin, event.sender), event.seq, None)
            case events.HistoryImported(item):
                self._append(item, event.seq, None)
            case events.ModelResponded():
                if event.finish != "aborted":
                    self.answered_seq, self.failure_statuses = event.seq, set()
                    self.last_omissions, self._omitted_for_next_reply = self._omitted_for_next_reply, ()
                if not event.usage.estimated:
                    self._measured = (event.usage.input, self.tokens)
                self._append(
                    AssistantMessage(event.text, event.calls, (), event.replay), event.seq, event.turn
                )
            case events.ToolFinished():
                self._add_result(event.result)
            case events.HistoryCompacted():
                self._compact(event)
            case events.HistoryReplaced():
                self.summary = ""
                self._replace_before(
                    event.keep_from, [_entry(item, 0, None) for item in event.items], event.seq
                )
            case events.CompactionRequested():
                self.compaction_requested = bool(self.items)
            case events.HistoryOmitted(lasting=True):
                self._omit(event)
            case events.HistoryOmitted():
                self._omitted_for_next_reply = event.omissions
            case events.TurnEnded(status="failed"):
                self._note_failure(event)

    def _add_message(self, message: events.MessageApplied) -> None:
        last = self.items[-1] if self.items else None
        if message.text or message.content or message.files or message.schema is not None:
            self.attachments += message.files
            self._append(
                self._with_margin(as_prompted(message), message.seq, message.at), message.seq, message.turn
            )
        elif isinstance(last, AssistantMessage) and not last.calls:
            # An empty one asks for another try, and some models take no request that ends in their own words.
            self._append(_GO_ON, message.seq, message.turn)

    def _note_failure(self, ended: events.TurnEnded) -> None:
        if ended.exit_reason == "context_overflow":
            self.failure_statuses.add(413)
        elif ended.error and (status := ended.error.status):
            self.failure_statuses.add(status)
            # A summary that the provider refuses must not be asked for again in every later turn.
            self.compaction_requested &= status not in (400, 415, 422)

    def _keep_for_turn(self, event: Event) -> None:
        if isinstance(event, events.TurnStarted):
            self._turn_events = [event]
        elif isinstance(event, events.TurnEnded):
            self._turn_events = []
        elif self._turn_events and self._turn_events[-1].seq + 1 == event.seq:
            self._turn_events.append(event)

    def _append(self, item: Item, seq: int, turn: str | None) -> None:
        self._keep(item, Mark(seq, turn, tokens_of(item)))

    def _keep(self, item: Item, mark: Mark) -> None:
        if isinstance(item, UserMessage):
            self._wanted_images += item.images
        elif item.calls:
            self._call_ids.update(call.id for call in item.calls)
            self._wanted_images += item.images
        elif not item.text.strip():
            return
        self.items.append(item)
        self.marks.append(mark)
        self.tokens += mark.tokens

    def _add_result(self, result: ToolResult) -> None:
        index = len(self.items) - 1
        # An external agent may say more while its call is open.
        while index and not _makes_call(self.items[index], result.call):
            index -= 1
        reply, mark = self.items[index], self.marks[index]
        assert isinstance(reply, AssistantMessage)
        by_call = {known.call: known for known in (*reply.results, result)}
        results = tuple(by_call[call.id] for call in reply.calls if call.id in by_call)
        added = tokens_of_result(result)
        self._wanted_images += result.images
        self.items[index], self.marks[index] = (
            replace(reply, results=results),
            replace(mark, tokens=mark.tokens + added),
        )
        self.tokens += added

    def _omit(self, event: events.HistoryOmitted) -> None:
        kept = self._entries_without(event.omissions, event.turn)
        if not kept or kept[0][0] != self.items[0]:
            self.summary = ""
        self._revision = event.seq
        self.has_outgrown_model |= any(omission.what == "earlier" for omission in event.omissions)
        self._set_items(kept)

    def _entries_without(self, omissions: Sequence[Omission], turn: str) -> list[_Entry]:
        return [
            (left, mark) if left is item else _entry(left, mark.seq, mark.turn)
            for item, mark in zip(self.items, self.marks, strict=True)
            if (left := left_of(item, mark.seq, omissions, is_current=mark.turn == turn))
        ]

    def _compact(self, event: events.HistoryCompacted) -> None:
        self.summary, self.compaction_requested = event.summary, False
        summary = UserMessage((_SUMMARY_HEADING + event.summary,))
        pinned = (_entry(message, 0, event.turn) for message in event.pinned)
        self._replace_before(event.keep_from, [_entry(summary, 0, None), *pinned], event.seq)

    def _replace_before(self, keep_from: int, entries: Sequence[_Entry], revision: int) -> None:
        cut = bisect_left(self.marks, keep_from, key=_seq_of)
        kept = zip(self.items[cut:], self.marks[cut:], strict=True)
        self._revision = revision
        self._margins = {seq: margin for seq, margin in self._margins.items() if seq >= keep_from}
        self._set_items([*entries, *kept])


def _entry(item: Item, seq: int, turn: str | None) -> _Entry:
    return item, Mark(seq, turn, tokens_of(item))


def _in_slices(all_events: Iterable[Event]) -> Iterator[list[Event]]:
    """Each is little enough to apply before other tasks have had their turn."""
    events_at_once: list[Event] = []
    weight = 0
    for event in all_events:
        events_at_once.append(event)
        weight += 1 + (
            len(event.content) // _PARTS_PER_EVENT if isinstance(event, events.MessageApplied) else 0
        )
        if weight >= _EVENTS_AT_ONCE:
            yield events_at_once
            events_at_once, weight = [], 0
    if events_at_once:
        yield events_at_once


def _makes_call(item: Item, call_id: str) -> bool:
    return isinstance(item, AssistantMessage) and any(call.id == call_id for call in item.calls)
