"""Finds what a sentence asserts of this turn, as opposed to what it asks, plans, supposes or passes on."""

import re
from collections.abc import Iterator

from actors.policies.completion.actions import claims_of
from actors.policies.completion.claim import Changed, Ran, Tested, WorkClaim
from actors.policies.completion.outcomes import outcome_in
from actors.policies.completion.reports import Report, report_in
from actors.policies.completion.states import state_in, vouched_in
from actors.policies.completion.verbs import PAST, kind_of
from actors.policies.completion.wording import ADVERBS, FILE, QUOTED, TESTS, THING, Clause, Wording

MAY_CLAIM = re.compile(
    rf"(?<![a-z])(?:{PAST}|pass|fail|green|succe|clean|test|suite|spec|exit|in place|done|complete|ready|live"
    r"|happy|compil|build|lint|without|change|ran|(?:i|we|did|got|gone|went|no|now|zero|up|open|red)\b)|ed\b"
)
"""Every claim matches this, in lower case. Most other sentences do not, and need no closer reading."""

_ANOTHER_TIME = re.compile(
    r"\b(?:yesterday|ago|last (?:time|week|month|year|night|turn|session)|previously(?! fail)|in the past"
    r"|(?:previous|earlier|prior|last) (?:turn|session|conversation|message|reply|answer)"
    r"|earlier(?! (?:in this turn|fail|error|bug))|on (?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|in (?:19|20)\d\d|^\w+ed in version)\b"
)
# These look like conditions, negations or hearsay, but excuse nothing.
_FILLER = re.compile(
    r"\b(?:i (?:can|could) (?:now )?(?:confirm|report|say|see)|(?:as )?you (?:can see|asked|requested|wanted)"
    r"|i(?: have|'ve)? (?:verified|confirmed|checked|made sure|ensured)|i'm (?:\w+ )?(?:sure|happy to \w+)"
    r"|if i (?:recall|remember)(?: \w+)?|if i'm not mistaken|if you're \w+ing|in case you\S* \w+"
    r"|(?:when|once)(?= i (?:ran|re-?ran|\w+ed)\b)|as expected|(?:no|don't) (?:problem|worr\w+)|not only"
    r"|managed to (?:get|make)|(?:pytest|the (?:test )?run) (?:reports|reported|shows|showed|says)"
    r"|^sure(?: thing)?$)\b"
)
_HEARSAY = re.compile(
    r"\b(?:says?|said|saying|states?|stated|claim(?:s|ed|ing)?|reads|mentions?|mentioned|told|according to"
    r"|report(?:s|ed) that|prints?|for (?:example|instance)|e\.g|such as|example$|something like|like this"
    r"|suppos(?:e|ing)|imagine|pretend|hypothetically|assum(?:e|ing)|expected(?: \w+)?$|goal|criteri(?:a|on)"
    r"|(?:your|the) (?:log|output|traceback|screenshot|badge|diff|history) (?:shows?|indicates?)|to hear"
    r"|glad(?! to)|(?:great|good|nice) that|congrat\w+|(?:letting|telling) me"
    r"|(?:from|based on|in) (?:your|the) (?:log|output) you|you(?:'re right| wrote| reported| noted)"
    r"|since your)\b"
)
_CONDITION = r"if|unless|whether|when(?:ever)?|once|until|as (?:soon|long) as|provided|in case"
_UNREAL = re.compile(
    rf"\b(?:{_CONDITION}|will|would|should|could|can|may|might|must|shall|cannot|going to|let(?:'s| me| us)"
    r"|needs?|wants?|hope|wish|expect|ideally|sure|ensures?|ensuring|verify|confirm|(?:^|(?<=to )"
    r"|(?<=double-))check|(?:check|assert)s? that|means?|meaning|requires?|please|tr(?:y|ied|ying)|how|why"
    r"|usually|typically|generally|normally|often|sometimes|(?:each|every) time|in (?:general|tdd)|wait"
    r"|doubt|to (?:get|make|keep|see|have)|(?:is|was) that|^an? .{1,30} (?:shows|indicates|tells)|(?:occurs"
    r"|happens)$)\b|'(?:ll|d)\b|^to \w+|\b(?:after|before)(?= you\b| (?:the|all|your) (?:\w+ )?(?:tests"
    r"|\w+ ha(?:s|ve))\b| ?$)"
)
_NEGATED = re.compile(r"\b(?:not|never|no|nothing|none|neither|nor|unable|unclear|without)\b|n't\b")
_ORDER = re.compile(
    r"(?!\w+ \w+ed\b(?! \w))(?:first |next |now |just )?(?:run|re-?run|use|add|create|update|edit|fix|change"
    r"|install|open|write|set|remove|delete|replace|make|get|keep|merge|push|commit|apply|save|do|mock|wrap"
    r"|call|move|adjust)\b"
)
_NOT_OUR_DOING = re.compile(rf"(?:to-?do|(?:option|approach) \w)$|you(?:'ve| have)? {PAST} ")
_QUESTION = re.compile(r"(?:did|do|does|have|has|had|is|are|was|were|what|which|who|where) (?!i did)")
_SPEAKER = re.compile(r"\b(?:i|we)\b")
_OTHER_SUBJECT = re.compile(rf"(?:you|he|she|they|someone)\b|\w+(?<!ly)(?<!also) {PAST} |(?:\S+ ){{3}}")
_REPORT = re.compile(
    rf"(?:(?:i|we)(?:'ve| have)? )?(?:\w+ly |also |just )?(?!run |set )(?P<verb>{PAST}|found|saw|went|got"
    r"|left|kept) "
)
_PRESUPPOSED = re.compile(r"(?:after|upon) (?=[\w-]+ing\b)|having (?=\w)")
_SPEAKS_OF_NOW = re.compile(
    r"i(?:'ve|'m)? (?!will|would|usually|always|often|recommend|suggest|can (?!confirm|see|say))"
)
# What comes first, and what may follow it after "and": "it is fixed and tested", "I ran ruff and mypy".
_SHARED = {
    rf"{THING} (?:is|are|was|were|ha(?:s|ve) been) ": rf"{ADVERBS}{PAST}(?: (?:in)?to .*)?",
    rf"i(?:'ve)? {ADVERBS}{PAST} ": rf"(?=the |an? ){THING}(?<=(?:in|to) {FILE})",
    rf"(?:i(?:'ve)? )?{ADVERBS}(?:installed|ran) ": rf"{QUOTED}|[\w-]+(?<!ed)(?<!ly)",
}
_FRESH_START = re.compile(r"but|however|though|;|—")
_LISTS_CHANGES = re.compile(
    r"(?=i\b|files? |here|\w+ed\b|the following).*\b(?:changed|modified|created|updated|edited|added|wrote"
    r"|written|deleted)\b"
)
_SETS_ASIDE = re.compile(
    r"\b(?:examples?|samples?|template|checklist|to-?do|prerequisites|requirements|changelog|release notes"
    r"|commit message|definition of done|story|poem|translation|you (?:did|changed|have))\b|^plan$|^v?\d+\.\d"
)


def claims_in(wording: Wording, introduction: str, about_tests: bool) -> Iterator[WorkClaim]:
    """`introduction` is the line that leads into the sentence's list, if any."""
    introduction = _FILLER.sub("", introduction)
    if wording.text.startswith("[ ]") or any(
        pattern.search(introduction) for pattern in (_ANOTHER_TIME, _HEARSAY, _SETS_ASIDE)
    ):
        return
    unreal = bool(_UNREAL.search(introduction))
    if not unreal and (listed := _listed_files(wording, introduction)):
        yield Changed(listed)
    yield from _Reading(wording, about_tests, unreal).claims()


def _listed_files(wording: Wording, introduction: str) -> tuple[str, ...]:
    """The file that starts an item under "I changed these files:"."""
    item = re.match(rf"{FILE}+(?=$|[:.,]| [-—(])", wording.text)
    if not item or _NEGATED.search(introduction) or re.search(FILE, introduction):
        return ()
    return wording.files_in(item[0]) if _LISTS_CHANGES.match(introduction) else ()


class _Reading:
    """Goes through the clauses in order, since a condition or a subject reaches into those that follow."""

    def __init__(self, wording: Wording, about_tests: bool, unreal: bool) -> None:
        self._wording = wording
        self._about_tests = about_tests
        self._unreal = unreal
        self._only_advises = self._second_hand = False
        self._speaker_is_subject = True

    def claims(self) -> Iterator[WorkClaim]:
        text, clauses = self._wording.text, self._wording.clauses()
        if text.endswith("?"):
            clauses = [] if _QUESTION.match(text) else clauses[:-1]
        previous = Clause("", "")
        for clause, following in zip(clauses, [*clauses[1:], Clause("", "")], strict=False):
            previous = clause = _spelled_out(previous, clause, following)
            words = _FILLER.sub("", clause.text).strip()
            if _FRESH_START.search(clause.joint):
                self._unreal = self._second_hand = False
            elif self._only_advises and clause.joint in (",", "because"):
                self._unreal = False
            self._second_hand |= bool(_ANOTHER_TIME.search(words))
            if not (self._second_hand or _is_qualified_by(following, words)):
                yield from self._claims_of(clause, words)
            self._carry_over(clause, words, following)

    def _claims_of(self, clause: Clause, words: str) -> Iterator[WorkClaim]:
        wording = self._wording
        report = report_in(clause.text, wording, self._speaker_is_subject and clause.joint != "or")
        is_asserted = report and (report.voice == "spoken" or not self._unreal) and not _is_withheld(report)
        claims = list(claims_of(report, wording)) if report and is_asserted else []
        self._unreal &= not claims
        yield from claims
        if self._unreal or (clause.joint.endswith("so") and words.startswith("that ")):
            return
        state = None if claims else state_in(words, wording) or vouched_in(clause.text, wording)
        if state and not _withholds(re.split(r" (?:now|no longer|is|are) ", words)[0]):
            yield state
        outcome = outcome_in(words, wording, self._about_tests or "pytest" in clause.text)
        if outcome and not _withholds(outcome.preamble):
            claims += outcome.claims
            yield from outcome.claims
        if "pytest" in words and any(isinstance(claim, Tested) for claim in claims):
            yield from map(Ran, wording.runners[: words.count("pytest")])

    def _carry_over(self, clause: Clause, words: str, following: Clause) -> None:
        self._about_tests |= bool(re.search(rf"\b(?:{TESTS}|tested\b)", f"{words} {clause.text}"))
        # What was said ends with its quotation, so the next clause is the speaker's own again.
        if _HEARSAY.search(words) and not re.search(QUOTED, words) and not re.match(r"(?:as )?i\b", words):
            self._second_hand = True
        report = _REPORT.match(words)
        is_report = report and kind_of(report["verb"]) != "intent"
        self._only_advises = not self._unreal and bool(re.match(r"you can (?:now )?\w+(?: it| now)*$", words))
        self._unreal |= not is_report and bool(_UNREAL.search(words) or _ORDER.match(words))
        self._unreal |= bool(_NOT_OUR_DOING.match(words))
        if _SPEAKER.search(words):
            self._speaker_is_subject = not _NEGATED.search(words) or "but" in following.joint
        elif not is_report and _OTHER_SUBJECT.match(words):
            self._speaker_is_subject = False


def _spelled_out(previous: Clause, clause: Clause, following: Clause) -> Clause:
    """Puts back the words that a clause shares with its neighbours."""
    joint, text = clause
    # "After running it, I saw" says "I did run it".
    if (opening := _PRESUPPOSED.match(text)) and _SPEAKS_OF_NOW.match(following.text):
        return Clause(joint, f"i did {text[opening.end() :]}")
    if joint.endswith("and") or (joint == "," and following.joint in (",", "and", ", and")):
        for start, item in _SHARED.items():
            if re.fullmatch(item, text) and (shared := re.match(start, previous.text)):
                return Clause(joint, shared[0] + text)
    return clause


def _is_withheld(report: Report) -> bool:
    before = report.preamble
    if report.voice == "spoken":
        before = re.sub(r".*\b(?:when|once|after|before) $", "", before)
    return _withholds(_FILLER.sub("", before))


def _withholds(before: str) -> bool:
    """Whether these words keep the rest of their clause from being asserted."""
    return bool(
        _UNREAL.search(before)
        or _NEGATED.search(before)
        or _HEARSAY.search(before)
        or _ORDER.match(before)
        or re.search(r"(?<!looks )(?<!seems )\b(?:like|phrase|sentence) $|^(?:had|here) $", before)
    )


def _is_qualified_by(following: Clause, words: str) -> bool:
    """As in "a.py was changed, according to your log" and "the tests pass, but only if it is set"."""
    if following.joint == "or" and re.match(r"fail\b", following.text):
        return True
    if following.joint not in (",", "(", ", but", "but"):
        return False
    if re.match(r"according to|judging by|you said", following.text):
        return not _SPEAKER.match(words)
    if _ANOTHER_TIME.search(following.text) and len(following.text.split()) <= 4:
        return True
    is_present = re.search(r"\bpass(?:es)?$", words)
    return bool(is_present and re.match(rf"(?:only )?(?:{_CONDITION}) (?!i\b)", following.text))
