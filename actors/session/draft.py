"""The output of a model call that is still in flight."""

from collections import deque
from collections.abc import Callable
from typing import Literal, Protocol

import trio

from actors.conversation import Usage
from actors.prices import Price, priced
from actors.session.core.events import Delta
from actors.session.core.inputs import ModelCall
from actors.session.core.state import Turn
from actors.session.metrics import first_token_seconds
from actors.session.watchdog_clocks import WatchdogClocks
from actors.text import BYTES_PER_TOKEN

SLICE = 4096
"""The most that a filter is given before other tasks have had their turn."""


class TextFilter(Protocol):
    def feed(self, text: str) -> str: ...

    def finish(self) -> str: ...

    def break_off(self) -> str: ...


class _Track:
    """One kind of output: what has been published, and what has not yet."""

    def __init__(self, kind: Literal["text.delta", "reasoning.delta"]) -> None:
        self.kind = kind
        self.published: list[str] = []
        self.published_length = 0
        self.fresh: list[str] = []


class Draft:
    def __init__(self, turn: Turn, clocks: WatchdogClocks, on_output: Callable[[], None]) -> None:
        self.withheld = False
        """Nothing is shown until `release`, and reasoning never."""
        self.has_begun_call = False
        """Set for an external agent, whose call no redirect may cut."""
        self._new_filter: Callable[[], TextFilter] | None = None
        self._filter: TextFilter | None = None
        self._unfiltered: deque[str] = deque()
        self._allowance = SLICE
        self._attempt = turn.attempt
        self._reported = Usage()
        """What came after that report is estimated."""
        self._price: Price | None = None
        self._turn = turn
        self._clocks = clocks
        self._on_output = on_output
        self._text = _Track("text.delta")
        self._reasoning = _Track("reasoning.delta")
        self._model = ""
        self._prompt_tokens = 0
        self._characters = 0
        self._shown = True
        self._silent_since: float | None = None

    def filter_text(self, new_filter: Callable[[], TextFilter]) -> None:
        self._new_filter, self._filter = new_filter, new_filter()

    def begin(self, model: str, prompt_tokens: int, price: Price | None, *, shown: bool = True) -> None:
        self._model, self._prompt_tokens, self._price, self._shown = model, prompt_tokens, price, shown
        self._silent_since = trio.current_time()

    def finish(self, usage: Usage) -> None:
        self._clocks.progressed()
        self.on_usage(usage)

    async def break_off(self) -> None:
        """The call has failed."""
        self._clocks.alive()
        if not self._characters:
            self._prompt_tokens = 0  # A refusal costs nothing.
        await self._filter_all()
        if self._filter:
            self._end_filter(self._filter.break_off())

    async def release(self, text: str) -> str:
        """Shows what is left of the finished reply, whose text is `text`. Returns all that was shown."""
        if self.withheld:
            self._show(self._text, text)
        await self._filter_all()
        if self._filter:
            self._end_filter(self._filter.finish())
        return "".join(self._text.published + self._text.fresh)

    def snapshot(self) -> ModelCall:
        output = -(-self._characters // BYTES_PER_TOKEN)
        usage = self._reported
        if self._prompt_tokens or output:
            usage += priced(Usage(self._prompt_tokens, 0, output, estimated=True), self._price)
        text = "".join(self._text.published)
        return ModelCall(self._model, text, usage, self._attempt, self.has_begun_call)

    def deltas(self, *, from_start: bool) -> list[Delta]:
        """What has come since the last call, or all of it."""
        self._allowance = SLICE  # The actor asks, so the loop has turned.
        self._filter_some()
        deltas = []
        for track in (self._reasoning, self._text):
            fresh, offset = "".join(track.fresh), track.published_length
            if fresh:
                track.fresh.clear()
                track.published.append(fresh)
                track.published_length += len(fresh)
            if from_start:
                fresh, offset = "".join(track.published), 0
            if fresh:
                deltas.append(Delta(track.kind, self._turn.id, self._turn.step, self._attempt, offset, fresh))
        return deltas

    def on_bytes(self) -> None:
        self._clocks.alive()

    def on_text(self, text: str) -> None:
        self._add(self._text, text)

    def on_text_taken_back(self) -> None:
        """To a subscriber this is a retry, whose output replaces what it has."""
        self._attempt += bool(self._text.published)
        self._text, self._reasoning = _Track("text.delta"), _Track("reasoning.delta")
        self._unfiltered.clear()
        self._filter = self._new_filter() if self._new_filter else None

    def on_reasoning(self, text: str) -> None:
        self._add(self._reasoning, text)

    def on_arguments(self, text: str) -> None:
        self._add(None, text)

    def on_usage(self, usage: Usage) -> None:
        self._reported, self._prompt_tokens, self._characters = usage, 0, 0

    def _add(self, track: _Track | None, text: str) -> None:
        self._clocks.progressed()
        if self._silent_since is not None:
            first_token_seconds(self._model).observe(trio.current_time() - self._silent_since)
            self._silent_since = None
        self._characters += len(text)
        if track and self._shown and not self.withheld:
            self._show(track, text)

    def _end_filter(self, rest: str) -> None:
        self._filter = None
        self._show(self._text, rest)

    def _show(self, track: _Track, text: str) -> None:
        if self._filter and track is self._text:
            self._unfiltered += (text[start : start + SLICE] for start in range(0, len(text), SLICE))
            self._filter_some()
        elif text:
            if not track.fresh:
                self._on_output()
            track.fresh.append(text)

    def _filter_some(self) -> None:
        while self._filter and self._unfiltered and len(self._unfiltered[0]) <= self._allowance:
            self._allowance -= len(text := self._unfiltered.popleft())
            if passed := self._filter.feed(text):
                self._text.fresh.append(passed)
        if self._text.fresh or self._unfiltered:
            self._on_output()

    async def _filter_all(self) -> None:
        while self._filter and self._unfiltered:
            await trio.lowlevel.checkpoint()
            self._allowance = SLICE
            self._filter_some()
