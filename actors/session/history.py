"""The conversation as the model sees it, folded from the session's events.

A reply and its tool results are one item, so no cut can part them, and the state machine closes
every call before the model is called again. Together these keep every request valid.
"""

import json
import re
import secrets
from bisect import bisect_left
from collections.abc import Callable, Container, Hashable, Iterable, Sequence
from contextlib import aclosing

from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import (
    NOTICE_HEADING,
    AssistantMessage,
    Image,
    Item,
    Reply,
    ToolCall,
    ToolResult,
    ToolSchema,
    UserMessage,
)
from actors.prompt import Prompt
from actors.session.core import events
from actors.session.core.endings import Error
from actors.session.core.events import Event, Omission
from actors.session.core.state import SessionState
from actors.session.log import SessionLog, hides_its_input
from actors.session.omissions import left_of
from actors.text import BYTES_PER_TOKEN, estimate_tokens

IMAGE_TOKENS = 1500
_ITEM_TOKENS = 4
_SUCCESSES = ("ok", "yielded_to_background")
_PORTABLE_CALL_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SUMMARY_HEADING = "[A summary of the conversation so far]\n"


class Mark(Struct, frozen=True):
    """Where an item came from, and its size."""

    seq: int
    """0 for what a compaction put there."""
    turn: str | None
    tokens: int


class History:
    def __init__(self, log: SessionLog) -> None:
        self._log = log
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
        self._revision = 0
        self._images: dict[str, bytes] = {}
        self._set_items([])

    def _set_items(self, items: Iterable[tuple[Item, int, str | None]]) -> None:
        self.items: list[Item] = []
        self.marks: list[Mark] = []
        self.tokens = 0
        self._measured = (0, 0)
        self._call_ids: set[str] = set()
        self._encodings: dict[Hashable, list[bytes]] = {}
        self._wanted_images: list[Image] = []
        earlier_images, self._images = self._images, {}
        for item, seq, turn in items:
            self._append(item, seq, turn)
        for image in self._wanted_images:
            if image.digest in earlier_images:
                self._images[image.digest] = earlier_images[image.digest]

    def size_bytes(self) -> int:
        """Roughly what it holds: each item once as objects, and once more in each encoding."""
        content = self.tokens * BYTES_PER_TOKEN + sum(map(len, self._images.values()))
        return 2000 + 400 * len(self.items) + content * (1 + len(self._encodings))

    async def catch_up(self, state: Callable[[], SessionState]) -> None:
        """Reads what it has missed. Cancellation leaves it valid, at an earlier position."""
        while (self.seq, self._at) != ((target := state()).seq, target.at):
            if not (position := self.seq):
                visible = await self._read_since_compaction(target.seq)
                if not self.seq:
                    self._load(visible, target)
                continue
            known_at = self._at
            found = await self._log.after(position - 1, max(1, target.seq - position + 1))
            # After a failover, the store's log can differ from the one that this was built from.
            if position > target.seq or not found or found[0].at != known_at:
                self._reset()
            self.extend(found)

    async def _read_since_compaction(self, length: int) -> list[Event]:
        visible: list[Event] = []
        keep_from = 0
        async with aclosing(self._log.visible_before(length + 1)) as newest_first:
            async for event in newest_first:
                if event.seq < keep_from:
                    break
                visible.append(event)
                if isinstance(event, events.HistoryCompacted) and not keep_from:
                    keep_from = event.keep_from
        return visible[::-1]

    def _load(self, visible: Iterable[Event], state: SessionState) -> None:
        self._reset()
        for event in visible:
            self._apply(event)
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
            if isinstance(
                event, events.HistoryUndone | events.TurnRolledBack | events.HistoryCleared
            ) or hides_its_input(event):
                self._reset()
                return
            self._apply(event)
            self.seq, self._at = event.seq, event.at

    async def prompt(self, system: str, tools: Sequence[ToolSchema], effort: str | None, key: str) -> Prompt:
        while self._wanted_images:
            if (image := self._wanted_images[-1]).digest not in self._images:
                self._images[image.digest] = await self._log.image(image)
            self._wanted_images.pop()
        overhead = estimate_tokens(system) + sum(estimate_tokens(repr(tool)) for tool in tools)
        # The provider's count for the last prompt shows how much the estimate falls short.
        reported, estimated = self._measured
        tokens = overhead + self.tokens + max(0, reported - overhead - estimated)
        return Prompt(
            system, self.items, tokens, tools, self._images, effort, key, self._revision, self._encodings
        )

    def items_without(self, omissions: Sequence[Omission], turn: str) -> list[Item]:
        return [item for item, _, _ in self._entries_without(omissions, turn)]

    def last_calls(self) -> Sequence[ToolCall]:
        last = self.items[-1] if self.items else None
        return last.calls if isinstance(last, AssistantMessage) else ()

    def with_unique_call_ids(self, reply: Reply) -> Reply:
        return replace(reply, message=with_unique_ids(reply.message, self._call_ids))

    def _apply(self, event: Event) -> None:
        match event:
            case events.MessageApplied():
                self._append(_as_prompted(event), event.seq, event.turn)
            case events.HistoryImported(item=item):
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
                self._add_result(ToolResult(event.call, event.output, event.status not in _SUCCESSES))
            case events.HistoryCompacted():
                self._compact(event)
            case events.CompactionRequested():
                self.compaction_requested = bool(self.items)
            case events.HistoryOmitted(lasting=True):
                self._omit(event)
            case events.HistoryOmitted():
                self._omitted_for_next_reply = event.omissions
            case events.TurnEnded(exit_reason="context_overflow"):
                self.failure_statuses.add(413)
            case events.TurnEnded(exit_reason="provider_error", error=Error(status=int(status))):
                self.failure_statuses.add(status)
                # A summary that the provider refuses must not be asked for again in every later turn.
                self.compaction_requested &= status not in (400, 415, 422)

    def _append(self, item: Item, seq: int, turn: str | None) -> None:
        if isinstance(item, UserMessage):
            self._wanted_images += [part for part in item.content if isinstance(part, Image)]
        elif item.calls or item.text.strip():
            self._call_ids.update(call.id for call in item.calls)
        else:
            return
        self.items.append(item)
        self.marks.append(Mark(seq, turn, _tokens(item)))
        self.tokens += self.marks[-1].tokens

    def _add_result(self, result: ToolResult) -> None:
        reply, mark = self.items[-1], self.marks[-1]
        assert isinstance(reply, AssistantMessage)
        by_call = {known.call: known for known in (*reply.results, result)}
        results = tuple(by_call[call.id] for call in reply.calls if call.id in by_call)
        added = _ITEM_TOKENS + estimate_tokens(result.output)
        self.items[-1], self.marks[-1] = (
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

    def _entries_without(
        self, omissions: Sequence[Omission], turn: str
    ) -> list[tuple[Item, int, str | None]]:
        return [
            (left, mark.seq, mark.turn)
            for item, mark in zip(self.items, self.marks, strict=True)
            if (left := left_of(item, mark.seq, omissions, is_current=mark.turn == turn))
        ]

    def _compact(self, event: events.HistoryCompacted) -> None:
        cut = bisect_left(self.marks, event.keep_from, key=lambda mark: mark.seq)
        kept = [
            (item, mark.seq, mark.turn) for item, mark in zip(self.items[cut:], self.marks[cut:], strict=True)
        ]
        pinned = [(message, 0, event.turn) for message in event.pinned]
        self.summary, self._revision, self.compaction_requested = event.summary, event.seq, False
        self._set_items([(UserMessage((_SUMMARY_HEADING + event.summary,)), 0, None), *pinned, *kept])


def with_unique_ids(message: AssistantMessage, taken: Container[str]) -> AssistantMessage:
    """Renames calls whose ids are missing, repeated, or not accepted by every provider."""
    calls: dict[str, ToolCall] = {}
    for call in message.calls:
        if call.id in taken or call.id in calls or not _PORTABLE_CALL_ID.fullmatch(call.id):
            call = replace(call, id="call_" + secrets.token_hex(12))
        calls[call.id] = call
    return replace(message, calls=tuple(calls.values()))


def _as_prompted(event: events.MessageApplied) -> UserMessage:
    content = event.content or (event.text,)
    if event.origin in ("process", "policy"):
        return UserMessage((NOTICE_HEADING, *content))
    if event.sender:
        return UserMessage((f"[From {json.dumps(event.sender, ensure_ascii=False)}]", *content))
    return UserMessage(content)


def _tokens(item: Item) -> int:
    if isinstance(item, UserMessage):
        return _ITEM_TOKENS + sum(
            estimate_tokens(p) if isinstance(p, str) else IMAGE_TOKENS for p in item.content
        )
    texts = [
        item.text,
        *(call.name + call.arguments for call in item.calls),
        *(r.output for r in item.results),
    ]
    return sum(_ITEM_TOKENS + estimate_tokens(text) for text in texts)
