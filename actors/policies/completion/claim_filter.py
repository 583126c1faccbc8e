"""Takes the sentences that make an unbacked claim out of a stream of text."""

import re
from functools import lru_cache
from typing import NamedTuple

from actors.policies.completion.claims import MAY_CLAIM, OFF_REPORT, Act, claims_in
from actors.policies.completion.rules import Rules
from actors.policies.completion.sentences import LINE_MARKER, Place, Splitter
from actors.policies.completion.wording import CHANGES, plain

MAX_WORK = 300_000
"""In characters of distinct sentences that may be claims. The rest of a reply passes unread."""
_WORK_OF_A_SENTENCE, _WORK_OF_A_CLAIM = 8, 25
_FOUND_DONE = re.compile(r"already (?:been )?(?:fixed|implemented|resolved|applied|in place|ha[sv]e? th)")
_OPENS_NOTHING = re.compile(r"[^`~#]*[\d.]\n")


class _State(NamedTuple):
    place: Place = Place()
    orphaned_marker: str | None = None  # The bullet of a line whose sentences were all removed so far.
    follows_tests: bool = False
    is_excused: bool = False  # The change may be to code in the reply, or have been found in place.
    in_report: bool = False  # It has told of a change that was never made, so its details are false too.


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
        after = (place := state.place.enter(sentence)).leave(sentence)
        is_judged = place.is_prose and bool(may_claim or place.lead_in == "changes" or state.in_report)
        self._work += _WORK_OF_A_SENTENCE + is_judged * (_WORK_OF_A_CLAIM + len(sentence))
        claims = claims_in(sentence, place, state.follows_tests, state.in_report) if is_judged else ()
        leads_in = after.follows_lead_in
        false = next((one for one in claims if not self._rules.allow(one, state.is_excused, leads_in)), None)
        if not false and (marker is None or sentence.strip()):
            shown, marker = sentence if marker is None else marker + sentence.lstrip(), None
        elif after.fence:  # The block stays, so its opening must too.
            shown = sentence[sentence.index(after.fence) :]
        elif place.starts_line or marker is not None:
            shown, marker = "", LINE_MARKER.findall(sentence)[0] if marker is None else marker
        else:
            shown = sentence[len(sentence.rstrip("\r\n")) :]
        follows_tests = "test" in lower if sentence.strip() else state.follows_tests
        marker = None if after.starts_line else marker
        is_excused = state.is_excused or bool(after.fence or _FOUND_DONE.search(lower))
        goes_on = state.in_report and not (leads_in and not false and OFF_REPORT.match(plain(sentence)))
        in_report = goes_on or (isinstance(false, Act) and false.verb in {*CHANGES, "now"})
        return shown, _State(after, marker, follows_tests, is_excused, in_report), bool(false)
