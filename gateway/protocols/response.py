"""One response of a served protocol: a turn's parts, until it ends or waits for the caller."""

from collections.abc import Iterable

from msgspec import UNSET

from actors.conversation import Json
from actors.session.core.events import ToolRequested
from actors.session.view.parts import CallerPart, EndingPart, Part, ReasoningChunk, TextChunk

LastPart = CallerPart | EndingPart


def until_last(parts: list[Part]) -> tuple[list[Part], LastPart | None]:
    for index, part in enumerate(parts):
        if isinstance(part, LastPart):
            return parts[: index + 1], part
    return parts, None


class WholeResponse:
    """For a client that does not stream."""

    def __init__(self) -> None:
        self.last: LastPart | None = None
        self._texts: dict[int, list[str]] = {}
        self._reasoning: dict[int, list[str]] = {}
        self._interim_answers: list[str] = []

    def take(self, parts: Iterable[Part]) -> None:
        for part in parts:
            if isinstance(part, TextChunk | ReasoningChunk):
                blocks = self._texts if isinstance(part, TextChunk) else self._reasoning
                if part.change != "continues":
                    blocks[part.step] = []
                blocks[part.step].append(part.text)
                if isinstance(part, TextChunk) and part.ends_as == "interim":
                    self._interim_answers.append("".join(blocks[part.step]))
            elif isinstance(part, LastPart):
                self.last = part

    @property
    def text(self) -> str:
        if not isinstance(self.last, EndingPart):
            return self.streamed_text
        ended = self.last.turn
        earlier = self._interim_answers if ended.output is UNSET else []
        return "\n\n".join(filter(None, [*earlier, ended.text]))

    @property
    def streamed_text(self) -> str:
        return _join(self._texts)

    @property
    def reasoning(self) -> str:
        return _join(self._reasoning)

    @property
    def calls(self) -> tuple[ToolRequested, ...]:
        return self.last.calls if isinstance(self.last, CallerPart) else ()


def _join(blocks: dict[int, list[str]]) -> str:
    return "\n\n".join(filter(None, map("".join, blocks.values())))


def turn_details(session: str, last: LastPart) -> Json:
    """For a response's field `turnkeeper`."""
    if isinstance(last, CallerPart):
        return {"session": session, "turn": last.calls[0].turn, "status": "running"}
    ended = last.turn
    ending = {"status": ended.status, "exit_reason": ended.exit_reason, "notice": ended.notice}
    return {"session": session, "turn": ended.turn, **ending}
