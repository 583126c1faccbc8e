"""Finds what a sentence asserts of this turn, as opposed to what it asks, plans, supposes or passes on."""

import re
from collections.abc import Iterator

from actors.policies.completion.actions import Action, action_in
from actors.policies.completion.claim import Changed, Claim
from actors.policies.completion.outcomes import outcome_in
from actors.policies.completion.states import state_in, vouched_in
from actors.policies.completion.verbs import ANY_PAST, VERB, past
from actors.policies.completion.wording import FILE, QUOTED, TESTS, Clause, Wording

MAY_CLAIM = re.compile(
    rf"(?<![a-z])(?:(?:{VERB}|{ANY_PAST})(?![a-z])|pass|fail|green|succe|clean|able|did"
    r"|finish|test|suite|spec"
    r"|manag|red\b|now\b|exit|in place|done|complete|i\b|we\b|go(?:t|ne)|t(?:ook|aken)|gave|dealt|no\b|zero"
    r"|ready|live|happy|compil|build|lint|work)|ed\b"
)
"""Every claim matches this, in lower case. Most other sentences do not, and need no closer reading."""

_ANOTHER_TIME = re.compile(
    r"\b(?:yesterday|ago|last (?:time|week|month|year|night|turn|session)|previously(?! fail)|in the past"
    r"|(?:previous|earlier|prior|last) (?:turn|session|conversation|message|reply|answer)"
    r"|earlier(?! (?:in this turn|fail|error|bug))|on (?:mon|tues|wednes|thurs|fri|satur|sun)day"
    r"|in (?:19|20)\d\d)\b"
)
# These look like conditions, negations or hearsay, but excuse nothing.
_FILLER = re.compile(
    r"\b(?:i (?:can|could) (?:now )?(?:confirm|report|say|see)|(?:as )?you (?:can see|asked|requested|wanted)"
    r"|i(?: have|'ve)? (?:verified|confirmed|checked|made sure|ensured)|i'm (?:\w+ )?(?:sure|happy to \w+)"
    r"|if i (?:recall|remember)(?: \w+)?|if i'm not mistaken|if you're \w+ing|in case you\S* \w+"
    r"|(?:when|once)(?= i (?:ran|re-?ran|\w+ed)\b)|as expected|(?:no|don't) (?:problem|worr\w+)|not only"
    r"|(?:pytest|the (?:test )?run) (?:reports|reported|shows|showed|says)|^sure(?: thing)?$)\b"
)
_HEARSAY = re.compile(
    r"\b(?:says?|said|saying|states?|stated|claim(?:s|ed|ing)?|reads|mentions?|mentioned|told|according to"
    r"|report(?:s|ed) that|prints?|for (?:example|instance)|e\.g|such as|example$|something like|like this"
    r"|suppos(?:e|ing)|imagine|pretend|hypothetically|assum(?:e|ing)|expected(?: \w+)?$|goal|criteri(?:a|on)"
    r"|(?:your|the) (?:log|output|traceback|screenshot|badge|diff|history) (?:shows?|indicates?)|to hear"
    r"|glad(?! to)|(?:great|good|nice) that|congrat\w+|(?:letting|telling) me"
    r"|(?:from|based on|in) (?:your|the) (?:log|output) you|you (?:wrote|reported|noted)|since your)\b"
)
_CONDITION = r"if|unless|whether|when(?:ever)?|once|until|as (?:soon|long) as|provided|in case"
_UNREAL = re.compile(
    rf"\b(?:{_CONDITION}|will|would|should|could|can|may|might|must|shall|cannot|going to|let(?:'s| me| us)"
    r"|needs?|wants?|hope|wish|expect|ideally|sure|ensures?|ensuring|verify|confirm|check|means?|meaning"
    r"|requires?|please|tr(?:y|ied|ying)|how|why|usually|typically|generally|normally|often|sometimes"
    r"|(?:each|every) time|in general|wait|doubt|to (?:get|make|keep|see|have)|(?:is|was) that"
    r"|^an? .{1,30} (?:shows|indicates|tells)|(?:occurs|happens)$)\b|'(?:ll|d)\b|^to \w+"
    r"|\b(?:after|before)(?= you\b| (?:the|all|your) (?:\w+ )?tests\b| ?$)"
)
_NEGATED = re.compile(r"\b(?:not|never|no|nothing|none|neither|nor|unable|unclear|without)\b|n't\b")
_ORDER = re.compile(
    r"(?:first |next |now |just )?(?:run|re-?run|use|add|create|update|edit|fix|change|install|open|write|set"
    r"|remove|delete|replace|make|get|keep|merge|push|commit|apply|save|do|mock|wrap|call|move|adjust)\b"
)
_NOT_OUR_DOING = re.compile(rf"(?:to-?do|(?:option|approach) \w)$|you(?:'ve| have)? {VERB} ")
_QUESTION = re.compile(r"(?:did|do|does|have|has|had|is|are|was|were|what|which|who|where) (?!i did)")
_SPEAKER = re.compile(r"\b(?:i|we)\b")
_OTHER_SUBJECT = re.compile(rf"(?:you|he|she|they|someone)\b|\w+(?<!ly)(?<!also) {VERB} |(?:\S+ ){{3}}")
_REPORT = re.compile(rf"(?:(?:i|we)(?:'ve| have)? )?(?:\w+ly |also |just )?(?!run |set ){VERB} ")
_PRESUPPOSED = re.compile(r"(?:after|upon) (?P<gerund>[\w-]+ing)\b|having (?=\w)")
_SPEAKS_OF_NOW = re.compile(
    r"i(?:'ve|'m)? (?!will|would|usually|always|often|recommend|suggest|can (?!confirm|see|say))"
)
_FRESH_START = re.compile(r"but|however|though|;|—")
_LISTS_CHANGES = re.compile(
    r"(?=i\b|files? |here|\w+ed\b|the following).*\b(?:changed|modified|created|updated|edited|added|wrote"
    r"|written|deleted)\b"
)
_SETS_ASIDE = re.compile(
    r"\b(?:examples?|samples?|template|checklist|to-?do|prerequisites|requirements|changelog|release notes"
    r"|commit message|definition of done|story|poem|translation|you (?:did|changed|have))\b|^plan$|^v?\d+\.\d"
)


def claims_in(wording: Wording, introduction: str, about_tests: bool) -> Iterator[Claim]:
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

    def claims(self) -> Iterator[Claim]:
        text, clauses = self._wording.text, self._wording.clauses()
        if text.endswith("?"):
            clauses = [] if _QUESTION.match(text) else clauses[:-1]
        for clause, following in zip(clauses, [*clauses[1:], Clause("", "")], strict=False):
            clause = _spelled_out(clause, following)
            words = _FILLER.sub("", clause.text).strip()
            if _FRESH_START.search(clause.joint):
                self._unreal = self._second_hand = False
            elif self._only_advises and clause.joint in (",", "because"):
                self._unreal = False
            self._second_hand |= bool(_ANOTHER_TIME.search(words))
            if not (self._second_hand or _is_qualified_by(following, words)):
                yield from self._claims_of(clause, words)
            self._carry_over(clause, words, following)

    def _claims_of(self, clause: Clause, words: str) -> Iterator[Claim]:
        action = action_in(clause.text, self._wording, self._speaker_is_subject and clause.joint != "or")
        if action and (action.first_person or not self._unreal) and not _is_withheld(action, clause.text):
            self._unreal = False
            yield action.claim
        if self._unreal or (clause.joint.endswith("so") and words.startswith("that ")):
            return
        if not action and (state := state_in(words, self._wording) or vouched_in(clause.text)):
            yield state
        outcome = outcome_in(words, self._wording.text, self._about_tests or "pytest" in clause.text)
        if outcome and not _withholds(outcome.preamble):
            yield outcome.claim

    def _carry_over(self, clause: Clause, words: str, following: Clause) -> None:
        self._about_tests |= bool(re.search(rf"\b(?:{TESTS}|tested\b)", f"{words} {clause.text}"))
        # What was said ends with its quotation, so the next clause is the speaker's own again.
        if _HEARSAY.search(words) and QUOTED not in words and not re.match(r"(?:as )?i\b", words):
            self._second_hand = True
        is_report = bool(_REPORT.match(words))
        self._only_advises = not self._unreal and bool(re.match(r"you can (?:now )?\w+(?: it| now)*$", words))
        self._unreal |= not is_report and bool(_UNREAL.search(words) or _ORDER.match(words))
        self._unreal |= bool(_NOT_OUR_DOING.match(words))
        if _SPEAKER.search(words):
            self._speaker_is_subject = not _NEGATED.search(words) or "but" in following.joint
        elif not is_report and _OTHER_SUBJECT.match(words):
            self._speaker_is_subject = False


def _spelled_out(clause: Clause, following: Clause) -> Clause:
    """In "after running it, I saw" the speaker says "I ran it"."""
    opening = _PRESUPPOSED.match(clause.text)
    if not (opening and _SPEAKS_OF_NOW.match(following.text)):
        return clause
    verb = past(opening["gerund"]) if opening["gerund"] else "have "
    return Clause(clause.joint, f"i {verb}{clause.text[opening.end() :]}")


def _is_withheld(action: Action, clause: str) -> bool:
    before = clause[: action.start]
    if action.first_person:
        before = re.sub(r"\b(?:when|once|after|before) $", "", before)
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
