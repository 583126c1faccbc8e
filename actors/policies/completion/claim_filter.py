"""Takes the sentences that make an unbacked claim out of a stream of text."""

import re
from functools import lru_cache
from typing import NamedTuple

from actors.policies.completion.claims import MAY_CLAIM, claims_in
from actors.policies.completion.rules import Rules
from actors.policies.completion.sentences import LINE_MARKER, Place, Splitter

MAX_WORK = 300_000
"""In characters of distinct sentences that may be claims. The rest of a reply passes unread."""
_WORK_OF_A_SENTENCE, _WORK_OF_A_CLAIM = 8, 25
_OPENS_NOTHING = re.compile(r"[^`~#]*[\d.]\n")


class _State(NamedTuple):
    place: Place = Place()
    orphaned_marker: str | None = None  # The bullet of a line whose sentences were all removed so far.
    follows_tests: bool = False
    shows_code: bool = False


class ClaimFilter:
    """For the text of one model call. Only `finish` and `break_off` release what is held."""

    def __init__(self, rules: Rules) -> None:
        self.removed: list[str] = []
        self._rules, self._splitter, self._work = rules, Splitter(), 0
        self._state = self._at_rest = _State()
        # A model that is stuck says the same thing for megabytes.
        self._step = lru_cache(1024)(self._judge)

    def feed(self, text: str) -> str:
        """What may be shown now."""
        return "".join(map(self._show, self._splitter.feed(text)))

    def finish(self) -> str:
        return self._show(self._splitter.held)

    def break_off(self) -> str:
        """In place of `finish`, for a stream that failed. Half a sentence may be half a claim."""
        rest = self.finish()
        return rest if rest.endswith((".", "!", "?")) or not MAY_CLAIM.search(rest.lower()) else ""

    def _show(self, sentence: str) -> str:
        shown, self._state, is_removed = self._step(self._state, sentence)
        if is_removed:
            self.removed.append(LINE_MARKER.sub("", sentence, count=1).strip())
        return shown

    def _judge(self, state: _State, sentence: str) -> tuple[str, _State, bool]:
        may_claim, marker = MAY_CLAIM.search(lower := sentence.lower()), state.orphaned_marker
        is_dull = not may_claim and state == self._at_rest and _OPENS_NOTHING.fullmatch(sentence)
        if is_dull or self._work > MAX_WORK:
            self._rules.turn.left_unread |= not is_dull
            return sentence, state, False
        place = state.place.enter(sentence)
        lists_changes, after = place.lead_in == "changes", place.leave(sentence)
        is_judged = place.is_prose and bool(lists_changes or may_claim)
        self._work += _WORK_OF_A_SENTENCE + is_judged * (_WORK_OF_A_CLAIM + len(sentence))
        is_removed = is_judged and not all(
            self._rules.allow(claim, state.shows_code or after.follows_lead_in)
            for claim in claims_in(sentence, lists_changes, state.follows_tests)
        )
        if is_removed and self._rules.required.some_change and not self._rules.session.changed:
            after = after._replace(lead_in="changes")  # The rest of the list is of the same false report.
        if not is_removed and (marker is None or sentence.strip()):
            shown, marker = sentence if marker is None else marker + sentence.lstrip(), None
        elif after.fence:  # The block stays, so its opening must too.
            shown = sentence[sentence.index(after.fence) :]
        elif place.starts_line or marker is not None:
            shown, marker = "", LINE_MARKER.findall(sentence)[0] if marker is None else marker
        else:
            shown = sentence[len(sentence.rstrip("\r\n")) :]
        follows_tests = "test" in lower if sentence.strip() else state.follows_tests
        marker = None if after.starts_line else marker
        return shown, _State(after, marker, follows_tests, state.shows_code or bool(after.fence)), is_removed
