"""Cuts streamed Markdown into sentences and code. It reads by the character, so chunks cannot matter."""

import re
from typing import Literal, NamedTuple

MAX_SENTENCE = 1000
"""Longer runs are cut, which bounds both the delay and the work for each character."""

OPENING_FENCE = re.compile(r"[^`~]*(?<![^\s:])(`{3,}(?!`)|~{3,}(?!~))[^`]*")
SENTENCE_END = re.compile(r"""[.!?…][)\]*_"'”’]{0,6}$""")  # noqa: RUF001
_ABBREVIATION = re.compile(r"[(*_]{0,3}(?:e\.g|i\.e|vs|cf|mr|mrs|ms|dr|approx|incl|u\.s)\.", re.I)
_ITEM_NUMBER = re.compile(r"[\s#*]*\d{1,3}\.")
_CLOSER_OF = {'"': '"', "“": "”", "`": "`", "'": "'", "‘": "’", "«": "»"}  # noqa: RUF001
_DANGLING = frozenset(
    "the an and or but if whether when unless until once i we have has been was were not that"
    " sure ran".split()
)


class Piece(NamedTuple):
    kind: Literal["sentence", "fragment", "verbatim"]
    """A fragment is a full window of an overlong sentence. Verbatim text is code or a block quotation."""
    text: str
    overlap: str = ""
    """What follows a fragment. It comes again in the next piece, and is given so that no claim is split."""


class Splitter:
    """The pieces' texts add up to the input. A line break that ends a sentence is a piece of its own."""

    def __init__(self) -> None:
        self._pieces: list[Piece] = []
        self._held = ""
        self._word_start = 0
        self._closer = ""
        self._honours_quotes = True
        self._may_be_wrapped = False
        self._fence = ""
        self._verbatim_line: str | None = None
        self._at_line_start = self._after_blank_line = True
        self._in_list = False

    def feed(self, text: str) -> list[Piece]:
        for character in text:
            self._take(character)
        pieces, self._pieces = self._pieces, []
        return pieces

    def finish(self) -> list[Piece]:
        self._end_word()
        self._give_up_quote()
        if self._may_be_wrapped:
            self._unwrap()
        self._end_sentence()
        return self.feed("")

    def _take(self, character: str) -> None:
        if self._may_be_wrapped and not character.isalpha():
            self._unwrap()
        self._may_be_wrapped = False
        if self._at_line_start and self._verbatim_line is None and not character.isspace():
            self._start_line(character)
        if self._verbatim_line is not None:
            self._take_verbatim(self._verbatim_line, character)
        elif character == "\n":
            self._take_line_break()
        else:
            self._take_prose(character)

    def _start_line(self, first: str) -> None:
        indented = len(self._held.expandtabs(4)) >= 4
        if first == ">" or (indented and self._after_blank_line and not self._in_list):
            self._pieces.append(Piece("verbatim", self._held))
            self._held, self._word_start, self._verbatim_line = "", 0, ""
            self._after_blank_line = first != ">"  # Indented code goes on in the next indented line.
            return
        self._at_line_start = self._after_blank_line = False
        if not indented:
            self._in_list = first in "-*+" or first.isdigit()

    def _take_verbatim(self, line: str, character: str) -> None:
        self._pieces.append(Piece("verbatim", character))
        if character != "\n":
            self._verbatim_line = line + character if len(line) < 200 else line
            return
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence):
            self._fence = ""
        self._verbatim_line = "" if self._fence else None

    def _take_prose(self, character: str) -> None:
        ends = self._end_word() if character.isspace() else character in "。！？"  # noqa: RUF001
        self._held += character
        if character.isspace():
            self._word_start = len(self._held)
        if ends and character != "\r":
            self._end_sentence()
        elif len(self._held) >= MAX_SENTENCE:
            self._cut_fragment()

    def _take_line_break(self) -> None:
        dangles = self._held[self._word_start :].lower() in _DANGLING
        self._end_word()
        if (dangles or self._closer) and not OPENING_FENCE.fullmatch(self._held):
            self._held += "\n"
            self._word_start = len(self._held)
            self._may_be_wrapped = True
        else:
            self._end_line()

    def _unwrap(self) -> None:
        """The held line break turned out to end its line."""
        self._held, self._may_be_wrapped = self._held[:-1], False
        self._give_up_quote()
        self._end_line()

    def _end_line(self) -> None:
        if fence := OPENING_FENCE.fullmatch(self._held):
            self._fence, self._verbatim_line = fence[1], ""
        self._end_sentence()
        self._pieces.append(Piece("sentence", "\n"))
        self._after_blank_line, self._at_line_start = self._at_line_start, True

    def _end_word(self) -> bool:
        """Whether the word ends its sentence."""
        word, self._word_start = self._held[self._word_start :], len(self._held)
        if self._honours_quotes:
            self._follow_quotes(word)
        if self._closer or not SENTENCE_END.search(word[-7:]):
            return False
        return not (_ABBREVIATION.fullmatch(word) or _ITEM_NUMBER.fullmatch(self._held))

    def _follow_quotes(self, word: str) -> None:
        if not self._closer:
            word = word.lstrip("([*_")
            self._closer, word = _CLOSER_OF.get(word[:1], ""), word[1:]
        if self._closer:
            _, found, rest = word.rpartition(self._closer)
            is_apostrophe = self._closer in "'’" and rest[:1].isalpha()  # noqa: RUF001
            if found and not is_apostrophe:
                self._closer = ""

    def _give_up_quote(self) -> None:
        """A mark that nothing closed was no quotation, so what it held is read again without it."""
        if self._closer:
            held, self._held, self._word_start, self._closer = self._held, "", 0, ""
            self._honours_quotes = self._may_be_wrapped = False
            for character in held:
                self._take(character)
            self._honours_quotes = True

    def _cut_fragment(self) -> None:
        self._give_up_quote()
        held = self._held
        if len(held) >= MAX_SENTENCE:
            latest = MAX_SENTENCE * 4 // 5
            cut = held.rfind(" ", MAX_SENTENCE // 2, latest) + 1 or latest
            self._pieces.append(Piece("fragment", held[:cut], held[cut:]))
            self._held, self._word_start = held[cut:], max(0, self._word_start - cut)

    def _end_sentence(self) -> None:
        if self._held:
            self._pieces.append(Piece("sentence", self._held))
        self._held, self._word_start, self._closer = "", 0, ""
