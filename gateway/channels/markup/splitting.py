"""Cuts styled text into messages: between paragraphs if it can, and never inside a character."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate

from msgspec.structs import replace

from gateway.channels.markup.spans import Span, plain

LONGEST_MESSAGE = 4096
"""In characters, on any platform."""


def split(spans: Sequence[Span], fits: Callable[[Sequence[Span]], bool]) -> Iterator[list[Span]]:
    text, starts = plain(spans), list(accumulate((len(span.text) for span in spans), initial=0))

    def between(start: int, end: int) -> list[Span]:
        indexes = range(bisect_right(starts, start) - 1, bisect_left(starts, end))
        return [
            replace(spans[i], text=text[max(start, starts[i]) : min(end, starts[i + 1])]) for i in indexes
        ]

    def is_code(offset: int) -> bool:
        return spans[bisect_right(starts, offset) - 1].block == "code"

    start = 0
    while start < len(text):
        ends = range(start + 1, min(start + LONGEST_MESSAGE, len(text)) + 1)
        end = start + max(1, bisect_left(ends, True, key=lambda end: not fits(between(start, end))))
        end, resume = (end, end) if end == len(text) else _best_cut(text, start, end, is_code)
        if text[start:end].strip():
            yield between(start, end)
        start = resume


def _best_cut(text: str, start: int, end: int, is_code: Callable[[int], bool]) -> tuple[int, int]:
    """Where this message ends, at `end` or in the half before it, and where the next one starts."""
    for separator, in_code_too in (("\n\n", False), ("\n", True), (" ", False)):
        cut = end + len(separator)
        while (cut := text.rfind(separator, (start + end + 1) // 2, cut)) >= 0:
            if in_code_too or not is_code(cut):
                return cut, cut + len(separator)
    import regex  # Slow to load, and needed only for text with no spaces.

    # The last of what a reader sees as one character may be only the start of an emoji.
    cut = end + 1 - len(regex.findall(r"\X", text[start : end + 1])[-1])
    return (cut, cut) if cut > start else (end, end)
