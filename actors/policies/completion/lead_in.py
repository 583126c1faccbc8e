"""Remembers the line that introduces a list, since "Make sure that:" changes what its items mean."""

import re

_ITEM = re.compile(r"\s*(?:[-*+•]|\d{1,3}[.)])\s|\s\s")


class LeadIn:
    """A heading, or a line that ends in a colon, rules the next line and the list items after it."""

    def __init__(self) -> None:
        self._ruling = self._candidate = ""
        self._at_line_start = True
        self._rules_next_line = self._in_heading = self._in_item = False

    def over(self, sentence: str) -> str:
        """The introduction that the next sentence stands under, if any."""
        if self._at_line_start:
            self._in_heading = sentence.lstrip().startswith("#")
            self._in_item = bool(_ITEM.match(sentence))
            if self._in_heading or not (self._rules_next_line or self._in_item):
                self._ruling = ""
        self._at_line_start = self._rules_next_line = False
        return self._ruling

    def note(self, plain_sentence: str) -> None:
        introduces = self._in_heading or plain_sentence.endswith(":")
        self._candidate = plain_sentence.rstrip(":") if introduces else ""

    def break_line(self) -> None:
        if self._candidate and not (self._in_item and self._ruling):
            self._ruling, self._rules_next_line = self._candidate, True
        self._candidate, self._at_line_start = "", True

    def end(self) -> None:
        """What it introduced was a block of code or a quotation."""
        self._rules_next_line = False
