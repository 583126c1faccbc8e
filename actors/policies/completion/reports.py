"""Finds, by its grammar alone, the clause that tells of a finished action."""

import re
from typing import Literal, NamedTuple

from actors.policies.completion.verbs import PAST, kind_of, plainly, work_named_in
from actors.policies.completion.wording import ADVERBS, FILE, FUNCTION_WORD, QUOTED, THING, Wording

_ACTION = rf"{ADVERBS}(?P<verb>{PAST})(?P<rest>.*)"
_SPEAKER = rf"\b(?:i|we)(?P<perfect>'ve| {ADVERBS}ha(?:ve|d))? "
_SPOKEN = re.compile(_SPEAKER + _ACTION)
_EMPHATIC = re.compile(
    rf"(?:{_SPEAKER}|^){ADVERBS}did (?!(?:not|some|my|no|so|i|you)\b)(?P<verb>[a-z-]+)(?P<rest>.*)"
)
_TERSE = re.compile(rf"{ADVERBS}(?:have )?{_ACTION}")
_NOTHING_MORE = (
    rf"(?: successfully| now| too| as requested|(?: to| as| in|(?<=file created)) {FILE}+"
    rf"| (?:to|on) (?:main|master|origin|disk|staging|production|{QUOTED}))?"
)
_PASSIVE = re.compile(
    rf"(?P<subject>{THING}) (?:(?P<perfect>ha(?:s|ve) {ADVERBS}been |(?:is|are) (?:all |both )?now )"
    rf"|(?P<past>was |were |got )|is |are ){_ACTION}"
)
_HEADLINE = re.compile(
    rf"(?!.*\b(?:be|been|being|\w+n't) )(?P<subject>{THING}) {ADVERBS}"
    rf"(?P<verb>{PAST})(?P<rest>{_NOTHING_MORE})$"
)

_HABIT = re.compile(r"\b(?:usually|normally|typically|generally|nearly|rarely|mentally)\b")
_LOOKS_PRESENT = re.compile(r"(?:re-?)?(?:run|read|set|put|split|cut|shut|hit)")
_OBJECT = re.compile(
    rf" (?:(?:up|out|down|off|back|over|through) )?(?:from \S+ to |(?:the|an?|all|your|both|it|them|this|some"
    rf"|every\w*|\d+)\b|{FILE}|{QUOTED})"
)
# In "deleted files can be restored" the participle is an adjective, and another verb follows.
_OWN_VERB = re.compile(
    rf" (?:(?!{FUNCTION_WORD} )\S+ ){{1,4}}?(?:is|are|can|will|may|must|go|have|has|should|might|could|would"
    r"|was|were|do|does|often|usually|always|never|tend|(?:run|break|need|take|live|stay|make|work|appear|get"
    r"|require|help|cause|keep|let|give|show)s?)\b"
)
_STATE_OF_DONE = re.compile(
    r"fixed|resolved|updated|committed|pushed|saved|applied|deployed|merged|created|implemented"
)
# These befall software without anyone's working on it.
_MISHAP = re.compile(
    r"corrupt|deprecat|compromis|truncat|lock|damag|tamper|abandon|supersed|cach|requir|support|expir|exceed"
    r"|exhaust|reach|clos|block|den|reject|revok|maintain|adopt|consum|initiali|allocat|caus|thrown|broken"
    r"|debat|collect|interrupt|approv|grant"
)
_NO_EDIT = re.compile(r"set to|written (?:in|for)|raised(?! to| from)")
_SOMEONE_ELSES = re.compile(
    r"\bby (?!me\b|us\b|\w+ing\b|(?:\w+ ){0,2}(?:py)?test)"
    r"|\b(?:in|since|with) (?:\w*\d{4}|v?\d+\.\d|version|release|commit|python|pr\b)"
    r"|\bin (?:january|february|march|april|may|june|july|august|september|october|november|december|\w+ \d)"
    r"|\b(?:automatically|upstream|originally|(?:recent|later|newer) (?:release|version)s?|for (?:years|ages"
    r"|decades)|times|some point|long (?:before|after))\b"
    r"|^ (?:after|before) (?:the|it|you)\b(?! (?:tests?|change|edit|fix))"
)
# "Perhaps the file was moved" looks for a cause, and reports no work.
_A_GUESS = re.compile(
    r"\b(?:perhaps|maybe|possibly|probably|likely|chances are|(?:looks|seems|sounds) like|suspect|seems"
    r"|noticed|found|saw|see|before|which|what|whose)\b"
)


class Report(NamedTuple):
    voice: Literal["spoken", "terse", "perfect", "passive"]
    """As in "I added it", "Added it", "It has been added" and "It was added"."""
    verb: str
    rest: str
    """What was acted on, and all that follows."""
    preamble: str = ""
    """The words before it, which may deny it or make it a condition."""


def report_in(clause: str, wording: Wording, subject_is_implied: bool) -> Report | None:
    clause = plainly(clause)
    if found := _EMPHATIC.search(clause) or _SPOKEN.search(clause):
        is_habit = found.re is _SPOKEN and found["verb"].endswith("run") and not found["perfect"]
        if is_habit or _HABIT.search(clause, found.start(), found.start("verb")):
            return None
        return Report("spoken", found["verb"], found["rest"], clause[: found.start()])
    found = _TERSE.match(clause) if subject_is_implied else None
    if found and _is_a_verb(found["verb"], found["rest"], wording):
        return Report("terse", found["verb"], found["rest"])
    found = _PASSIVE.search(clause) or _HEADLINE.match(clause)
    if not found or _MISHAP.match(found["verb"]) or _SOMEONE_ELSES.search(found["rest"]):
        return None
    if found.re is _PASSIVE:
        return _passive(found)
    is_present = _LOOKS_PRESENT.fullmatch(found["verb"])
    return None if is_present else Report("passive", found["verb"], f" {found['subject']}{found['rest']}")


def _is_a_verb(participle: str, rest: str, wording: Wording) -> bool:
    """With no subject it may instead be an order, an adjective or the start of an aside."""
    if _LOOKS_PRESENT.fullmatch(participle):
        return bool(re.search(rf"(?:\b(?:i|we)(?:'ve| have)? |^){PAST}.* and {participle}\b", wording.text))
    if _OBJECT.match(rest):
        return True
    kind = kind_of(participle)
    if kind == "errand" and re.match(rf" \w+s (?!{FUNCTION_WORD} |\w+(?:ly|ing)\b|via )\w+ ", rest):
        return False
    is_title = wording.is_heading or wording.text.endswith(f"{rest}:")
    is_aside = re.match(r" (?:in|by|on|at|for)\b", rest) if rest else not work_named_in(participle)
    is_adjective = participle == "written" or _OWN_VERB.match(rest) or (is_aside and kind != "trial")
    return kind != "unlisted" and not (is_title or is_adjective)


def _passive(found: re.Match[str]) -> Report | None:
    verb, rest, subject = found["verb"], found["rest"], found["subject"]
    preamble = found.string[: found.start("verb")]
    if _A_GUESS.search(preamble):
        return None
    if found["past"] and (subject in ("it", "that", "this") or _NO_EDIT.match(verb + rest)):
        return None
    # "The typo is fixed" is a report, but "the file is created on first run" is not.
    is_done = not found.start() and _STATE_OF_DONE.fullmatch(verb) and re.fullmatch(_NOTHING_MORE, rest)
    if not (found["perfect"] or found["past"] or is_done):
        return None
    return Report("perfect" if found["perfect"] else "passive", verb, f" {subject}{rest}", preamble)
