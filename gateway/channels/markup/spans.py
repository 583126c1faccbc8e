"""A flat run of styled text, which can be cut anywhere without breaking markup."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Literal

from msgspec import Struct

Block = Literal["prose", "quote", "code"]


class Span(Struct, frozen=True):
    text: str
    bold: bool = False
    italic: bool = False
    struck: bool = False
    code: bool = False
    link: str | None = None
    block: Block = "prose"
    language: str = ""


def blocks_of(spans: Iterable[Span]) -> Iterator[tuple[Block, list[Span]]]:
    return ((block, list(run)) for block, run in groupby(spans, lambda span: span.block))


def plain(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans)


def utf16_length(text: str) -> int:
    """Never less than what a platform counts, whichever unit it uses."""
    return len(text.encode("utf-16-le")) // 2
