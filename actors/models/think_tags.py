"""Tells a leading `<think>` block from the answer, wherever the stream is cut."""

from collections.abc import Callable

_OPEN, _CLOSE = "<think>", "</think>"


class ThinkTags:
    def __init__(self, on_text: Callable[[str], None], on_reasoning: Callable[[str], None]) -> None:
        self._on_text = on_text
        self._on_reasoning = on_reasoning
        self._held = ""
        # Not a bound method, which would be a cycle that holds the whole reply.
        self._read: Callable[[ThinkTags, str], None] = ThinkTags._at_start

    def feed(self, text: str) -> None:
        text, self._held = self._held + text, ""
        self._read(self, text)

    def flush(self) -> None:
        held, self._held = self._held, ""
        (self._on_reasoning if self._read is ThinkTags._inside else self._on_text)(held)

    def _at_start(self, text: str) -> None:
        start = text.lstrip()
        if start.startswith(_OPEN):
            self._read = ThinkTags._inside
            self._inside(start.removeprefix(_OPEN))
        elif _OPEN.startswith(start) and len(text) < 100:
            self._held = text
        else:
            self._read = ThinkTags._in_answer
            self._in_answer(text)

    def _inside(self, text: str) -> None:
        thought, closed, rest = text.partition(_CLOSE)
        if closed:
            self._on_reasoning(thought)
            self._read = ThinkTags._after
            self._after(rest)
            return
        last_tag = text.rfind("<")
        if last_tag >= 0 and _CLOSE.startswith(text[last_tag:]):
            thought, self._held = text[:last_tag], text[last_tag:]
        self._on_reasoning(thought)

    def _after(self, text: str) -> None:
        if text := text.lstrip():
            self._read = ThinkTags._in_answer
            self._in_answer(text)

    def _in_answer(self, text: str) -> None:
        self._on_text(text)
