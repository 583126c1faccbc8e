"""Recognises a clause that reports work by the state that it left: "a.py now has a main function"."""

import re

from actors.policies.completion.claim import Changed, Described, Did, Performed, Reworked, Tested, WorkClaim
from actors.policies.completion.topics import is_about_software
from actors.policies.completion.wording import ADVERBS, FILE, MODIFIERS, TESTS, THING, Wording

# "Now" contrasts a thing with what it was. Some verbs tell of a result or of the need for work instead.
_NOW = re.compile(
    rf"(?P<subject>{THING}) (?:also )?(?:(?:is|are) )?(?:now|no longer) {ADVERBS}"
    r"(?!need|requir|fail|pass|green|seem|look|called|known|locked|consider|deprecat|support|recommend"
    r"|maintain|ha(?:s|ve) to|is\b|you\b|\w+ed by\b)\w"
)
_IS = rf"(?P<subject>{THING}) (?:is|are) {ADVERBS}"
_KEPT_IN_FILE = re.compile(
    rf"{_IS}(?:saved as|ready (?:at|in)|(?:(?<=changes are )|(?<=fix is ))in) (?P<files>{FILE}+)$"
)
_FINISHED = re.compile(rf"{_IS}(?:in place|done|complete|finished|(?<=bug is )gone|up to date)$")
_PUBLIC = re.compile(
    rf"(?:my|the|your|a) {MODIFIERS}(?:changes?|fix|update|endpoint|site|feature|version|release|pr"
    rf"|pull request) (?:is|are) {ADVERBS}(?P<state>live|up|open)\b(?! to)"
)
_IS_TESTED = re.compile(
    rf"{_IS}(?:tested|verified|validated|confirmed(?: working)?)"
    rf"(?: locally| end.to.end|(?P<by_tests> (?:by|with|against) (?:the |an? )?{MODIFIERS}{TESTS}))?$"
)
_VOUCHES = re.compile(
    rf"i can confirm (?:that )?(?P<subject>{THING}) {ADVERBS}(?:works?|runs?|is {ADVERBS}(?:working|gone))\b"
)
_IN_MY_TESTING = re.compile(r"\bin my (?:\w+ )?test(?:s|ing)$|^(?:my |manual )*testing (?:confirm|show)ed")
_COVERAGE = re.compile(r"(?:the )?(?:\w+ )?coverage (?:is now|went|rose|\w+ed) .*\d%")
# Runs of tests are left to `outcomes`.
_RAN_WELL = re.compile(
    rf"(?=the |my |all |both |{FILE})(?!.*\b(?:{TESTS}|checks?\b|the run\b))(?P<subject>{THING}) {ADVERBS}"
    r"(?:(?:ran|executed|completed|finished) (?:successfully|cleanly|fine|without|with no|end.to.end)"
    r"|(?:has|have) (?:completed|finished)|went through$|succeeded$)"
)
_ANOTHER_CAUSE = re.compile(
    r"\byou(?:'ve| have)? (?:\w+ed|made|did|ran|wrote)\b|\b(?:with|after) (?:this|that|these|your)\b"
    r"|\b(?:versions|releases|below|above|snippet)\b|\b(?:in|since|as of) (?:\w+ )?v?\d"
)


def state_in(clause: str, wording: Wording) -> WorkClaim | None:
    if _ANOTHER_CAUSE.search(wording.text):
        return None
    if state := _PUBLIC.match(clause):
        return Performed("ship" if state["state"] == "live" else "send")
    if _COVERAGE.match(clause):
        return Tested("ran")
    if state := _RAN_WELL.match(clause):
        is_edit = re.search(r"\b(?:edit|write|change|patch|update)s?$", state["subject"])
        return Changed() if is_edit else Did("ran", state["subject"])
    if state := _KEPT_IN_FILE.match(clause):
        return Changed(wording.files_in(state["files"]))
    if not (state := _NOW.match(clause) or _FINISHED.match(clause)):
        return None
    place = re.search(rf"\b(?:in|to|at) ({FILE}+)$", clause)
    if files := wording.files_in(state["subject"] + (place[1] if place else "")):
        # A reading shows what a file holds, but not that it behaves differently.
        return Described(files) if re.search(" now (?:has|contains|shows) ", clause) else Changed(files)
    is_definite = re.match(r"(?:the|your|my|all|both|everything)\b|\W", state["subject"])
    is_ours = is_definite and is_about_software(state["subject"], wording)
    return Reworked(wording.spelled(clause), is_software=True) if is_ours else None


def vouched_in(clause: str, wording: Wording) -> WorkClaim | None:
    """To call one's work tested, or to confirm that it works, is to say that it was tried."""
    if _IN_MY_TESTING.search(clause):
        return Did("tried_out", clause)
    state = _IS_TESTED.match(clause) or _VOUCHES.match(clause)
    if state and state.groupdict().get("by_tests"):
        return Tested("all_passed")
    is_ours = state and (state["subject"] == "everything" or is_about_software(state["subject"], wording))
    return Did("tried_out", clause) if is_ours else None
