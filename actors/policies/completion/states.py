"""Recognises a clause that reports work by the state that it left: "a.py now has a main function"."""

import re

from actors.policies.completion.claim import Changed, Claim, Described, Did, Performed, Tested
from actors.policies.completion.outcomes import SUCCEEDED
from actors.policies.completion.verbs import work_named_in
from actors.policies.completion.wording import FILE, MODIFIERS, QUOTED, TESTS, Wording

# "Now" after a file's name contrasts it with what it was. Some verbs tell of the need for work instead.
_FILE_NOW = re.compile(
    rf"^(?:(?:the|your) )?(?P<files>{FILE}+)(?: file)? (?:also )?"
    r"(?:now (?:also |\w+ly )?(?!needs|requires|fails|crashes|seems|looks|is|has to)(?P<verb>\w+s)\b"
    r"|(?:is|are) (?:now (?:up to date|in place|ready)|created$))"
)
_KEPT_IN_FILE = re.compile(
    rf"^(?:(?:the|your) {MODIFIERS}\w+ (?:is|are)|it's|everything is) "
    rf"(?:(?:now )?saved as|ready (?:at|in)|now (?:saved|written|stored) (?:to|in|at)) (?P<files>{FILE}+)$"
)
_OWN_WORK = re.compile(
    rf"^(?:my|the) (?:changes?|edits?|fix(?:es)?|patch|updates?)(?: (?:to|in|for) (?P<files>{FILE}+))? "
    r"(?:is|are) (?:now |all )?(?:in place|applied|saved|done|complete)$"
)
_IS_TESTED = re.compile(
    rf"(?:everything|(?:the|my|both|all|these|this) {MODIFIERS}(?:changes?|edits?"
    r"|fix(?:es)?|patch|implementation))"
    r" (?:is|are|has been|have been) (?:\w+ly |now |all )?(?:tested|verified|confirmed working)"
    rf"(?: locally| end.to.end|(?P<by_tests> (?:by|with|against) (?:the )?{MODIFIERS}{TESTS}))?$"
)
_VOUCHES = re.compile(
    rf"i can confirm (?:that )?(?:everything|(?:the|my) {MODIFIERS}(?:fix|changes?|patch"
    r"|script|code|bug|crash))"
    r" (?:now )?(?:works?|runs?|is (?:now )?(?:working|gone))\b"
)
_COMMAND_SUCCEEDED = re.compile(rf"{QUOTED} {SUCCEEDED}(?!.* (?:when|if|only|unless)\b)")
_ANOTHER_CAUSE = re.compile(
    r"\byou(?:'ve| have)? (?:\w+ed|made|did|ran|wrote)\b|\b(?:with|after) (?:this|that|these|your)\b"
    r"|\b(?:versions?|releases?|below|above)\b|\b(?:in|since|as of) (?:\w+ )?v?\d"
)


def state_in(clause: str, wording: Wording) -> Claim | None:
    if _ANOTHER_CAUSE.search(wording.text):
        return None
    if report := _FILE_NOW.match(clause):
        # A reading shows what a file holds, but not that it behaves differently.
        files = wording.files_in(report["files"])
        return Described(files) if report["verb"] in ("has", "contains", "shows") else Changed(files)
    if re.match(r"(?:my|the|your) (?:changes?|fix|update) (?:is|are) (?:now )?live\b", clause):
        return Performed("ship")
    if _COMMAND_SUCCEEDED.match(clause) and (work := work_named_in(wording.quotation_after(""))):
        return Performed(work)
    if report := _KEPT_IN_FILE.match(clause) or _OWN_WORK.match(clause):
        return Changed(wording.files_in(report["files"] or ""))
    return None


def vouched_in(clause: str) -> Claim | None:
    """To call one's work tested, or to confirm that it works, is to say that it was tried."""
    if report := _IS_TESTED.match(clause):
        return Tested("all_passed") if report["by_tests"] else Did("tried_out")
    return Did("tried_out") if _VOUCHES.match(clause) else None
