"""Cuts streamed Markdown into sentences, and knows which of them are the writer's own prose."""

import re
from typing import Literal, NamedTuple

MAX_SENTENCE = 1000
"""A longer run is cut at a space. That bounds the delay, and the work for each character."""

LINE_MARKER = re.compile(r"^\s*(?:(?:[-*+•]|\d{1,3}[.)]|#+) +)?")
_SENTENCE = re.compile(
    r"""(?: [\ #*]*+\d{1,3}\. )?+                              # An item's number ends nothing,
    (?: [^\n.!?。"“`]++ | (?<=e\.g|i\.e|\ vs)\.                # nor does an abbreviation,
      | (?: (?<!\w)"[^"\n]*+"?+ | “[^”\n]*+”?+ | `++[^`\n]*+`*+ ) (?!(?<=[.!?]["”])\ )  # nor a quote.
      | (?<=\w)" | [.!?]++ (?![)*_'’]{0,3}\ )
    )*+
    (?: \n | 。 | [.!?]++[)*_'’]{0,3}\  | (?: "[^"\n]*+" | “[^”\n]*+” )\  )""",  # noqa: RUF001
    re.VERBOSE,
)
_MAY_END = re.compile(r"[\n。]|[.!?]\S{0,3} ")
_OPENING_FENCE = re.compile(r"(?:^|\s)(`{3,}+|~{3,}+)[^`~]*$")
_QUOTED_OR_INDENTED = re.compile(r" *>|\W*\[ \]|(?: {4}|\t)\s*+(?![-*+•] |\d+[.)] )")
_ITEM = re.compile(r"\s*(?:[-*+•|✅✓]|\d{1,3}[.)])\s|\s\s|\s*$")
_WRAPS = re.compile(r"\b(?:that|if|whether|when|until|once|unless|sure)$")
_LISTS_CHANGES = re.compile(r"\W*(?:files? )?(?:changed|modified|created|updated|added)(?: files?)?\W*$")
_SETS_ASIDE = re.compile(
    r"\b(?:examples?|if|when|once|until|unless|sure|ensure|should|would|will|plan|next|expected|criteria"
    r"|checklist|explain|don't|do not|never|sa(?:ys?|id)|wrote:|reproduc\w+|changelog|release notes|history"
    r"|commits|message|draft|template|suggest\w*|proposed|like this|(?:check|verify|confirm) that)\b|'ll "
)


class Splitter:
    """The sentences add up to the input, and do not depend on how it was chunked."""

    held = ""

    def feed(self, text: str) -> list[str]:
        may_end = _MAY_END.search(self.held[-4:] + text)
        held, start, sentences = self.held + text, 0, []
        while may_end or len(held) - start >= MAX_SENTENCE:
            limit = start + MAX_SENTENCE
            if sentence := _SENTENCE.match(held, start, limit):
                end = sentence.end()
            elif limit <= len(held):
                end = held.rfind(" ", limit - 100, limit) + 1 or limit
            else:
                break
            sentences.append(held[start:end])
            start = end
        self.held = held[start:]
        return sentences


class Place(NamedTuple):
    """Where in its document a sentence stands."""

    starts_line: bool = True
    fence: str = ""
    line: Literal["", "quote", "item"] = ""
    lead_in: Literal["", "aside", "changes"] = ""
    """What a heading, or a line like "Make sure that:", makes of the next line and the list after it."""
    follows_lead_in: bool = False

    def enter(self, sentence: str) -> "Place":
        if self.fence or not self.starts_line:
            return self
        is_item, is_quoted = _ITEM.match(sentence), _QUOTED_OR_INDENTED.match(sentence)
        lead_in = self.lead_in if self.follows_lead_in or is_item else ""
        return Place(line="quote" if is_quoted else "item" if is_item else "", lead_in=lead_in)

    @property
    def is_prose(self) -> bool:
        return not (self.fence or self.line == "quote" or self.lead_in == "aside")

    def leave(self, sentence: str) -> "Place":
        if not sentence.endswith("\n"):
            return Place(False, self.fence, self.line, self.lead_in)
        line = sentence.strip().lower()
        if self.fence:
            closes = self.starts_line and line.startswith(self.fence) and not line.strip("`~")
            return Place(fence="" if closes else self.fence)
        if fence := _OPENING_FENCE.search(line):
            return Place(fence=fence[1])
        if line.startswith("#") or line.endswith((":", ":**")) or _WRAPS.search(line[-8:]):
            if _SETS_ASIDE.search(line) or _WRAPS.search(line):
                return Place(lead_in="aside", follows_lead_in=True)
            if not (self.lead_in and _ITEM.match(sentence)):
                return Place(lead_in="changes" if _LISTS_CHANGES.match(line) else "", follows_lead_in=True)
        return Place(lead_in=self.lead_in)
