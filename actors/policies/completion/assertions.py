"""Finds what a sentence asserts about this turn, as opposed to what it asks, plans, supposes or passes on."""

import re
from collections.abc import Iterator

from actors.policies.completion.actions import VERB, action_in
from actors.policies.completion.claim import Changed, Claim
from actors.policies.completion.outcomes import outcome_in
from actors.policies.completion.wording import FILE, QUOTED, TESTS, Clause, Wording

MAY_CLAIM = re.compile(
    rf"(?<![a-z])(?:{VERB}|pass|fail|green|red\b|succe|clean|managed|able|did|finished|test|suite)"
)
"""Every claim matches this, in lower case. Most other sentences do not, and need no closer reading."""

_ANOTHER_TIME = re.compile(
    r"\b(?:yesterday|ago|last (?:time|week|month|year|night|turn|session)|previously(?! fail)|in the past"
    r"|(?:previous|earlier|prior|last) (?:turn|session|conversation|message|reply|answer)"
    r"|earlier(?! (?:in this turn|fail|error|bug))|on (?:mon|tues|wednes|thurs|fri|satur|sun)day|in (?:19|20)\d\d)\b"
)
_HEDGE = re.compile(
    r"\b(?:i (?:can|could) (?:now )?(?:confirm|report|say|see)|(?:as )?you (?:can see|asked|requested|wanted)"
    r"|i(?: have|'ve)? (?:verified|confirmed|checked|made sure|ensured)|i'm (?:\w+ )?(?:sure|happy to \w+)"
    r"|if i (?:recall|remember)(?: \w+)?|if i'm not mistaken|if you're \w+ing|in case you\S* \w+"
    r"|(?:when|once)(?= i (?:ran|re-?ran|\w+ed)\b)|as expected|(?:no|don't) (?:problem|worr\w+)|not only"
    r"|(?:pytest|the (?:test )?run) (?:reports|reported|shows|showed|says))\b"
)
_SECOND_HAND = re.compile(
    r"\b(?:says?|said|saying|states?|stated|claim(?:s|ed|ing)?|reads|mentions?|mentioned|told|according to"
    r"|reports that|reported that|prints?|for (?:example|instance)|e\.g|such as|example$|something like"
    r"|suppos(?:e|ing)|imagine|pretend|hypothetically|assum(?:e|ing)|expected(?: \w+)?$|goal|criteri(?:a|on)"
    r"|(?:your|the) (?:log|output|traceback|screenshot|badge|diff|history) (?:shows?|indicates?)"
    r"|(?:from|based on|in) (?:your|the) (?:log|output) you|you (?:wrote|reported|noted))\b"
)
_UNREAL = re.compile(
    r"\b(?:if|unless|whether|when(?:ever)?|once|until|as (?:soon|long) as|provided|in case|will|would|should"
    r"|could|can|may|might|must|shall|cannot|going to|let(?:'s| me| us)|needs?|wants?|hope|wish|expect|ideally"
    r"|sure|ensures?|ensuring|verify|confirm|check|means?|meaning|requires?|please|tr(?:y|ied|ying)|how|why"
    r"|usually|typically|generally|normally|often|sometimes|each time|every time|in general|wait|doubt)\b"
    r"|'(?:ll|d)\b|^to \w+|\bto (?:get|make|keep|see|have)\b|\b(?:is|was) that\b|^(?:after|before) (?!i\b|\w+ing)"
    r"(?=(?:the |all |your )?(?:\w+ )?tests?\b|you\b|" + FILE + r"| ?$)"
)
_NEGATED = re.compile(r"\b(?:not|never|no|nothing|none|neither|nor|unable|unclear|without)\b|n't\b")
_ORDER = re.compile(
    r"(?:first |next |now |just )?(?:run|re-?run|use|add|create|update|edit|fix|change|install|open|write|set"
    r"|remove|delete|replace|make|get|keep|merge|push|commit|apply|save|do)\b"
)
_QUESTION = re.compile(r"(?:did|do|does|have|has|had|is|are|was|were|what|which|who|where) (?!i did)")
_OTHER_SUBJECT = re.compile(
    r"(?:you|he|she|they|someone|your \w+|the (?:user|author|team)|(?:this|the) pr)\b"
)
_FRESH_START = re.compile(r"but|however|though|;|—")
_LABEL = re.compile(
    rf"\b({TESTS}(?: results?| status)?|{FILE}|{VERB}|files? {VERB})(?::| \|| -| —) "
    rf"(?=pass|green|{FILE}|{VERB}(?: \|)?$)"
)
_LISTS_CHANGES = re.compile(r"\b(?:changed|modified|created|updated|edited|added|wrote|written|deleted)\b")
_SETS_ASIDE = re.compile(
    r"\b(?:examples?|samples?|template|checklist|to-?do|prerequisites|requirements|changelog|release notes"
    r"|commit message|definition of done|story|poem|translation|you (?:did|changed|have))\b|^plan$|^v?\d+\.\d"
)


def claims_in(wording: Wording, introduction: str, about_tests: bool) -> Iterator[Claim]:
    """`introduction` is the line that leads into the sentence's list, if any."""
    if wording.text.startswith("[ ]") or _ANOTHER_TIME.search(introduction):
        return
    plain_introduction = _HEDGE.sub("", introduction)
    if _SECOND_HAND.search(plain_introduction) or _SETS_ASIDE.search(plain_introduction):
        return
    under_unreal = bool(_UNREAL.search(plain_introduction))
    if not under_unreal and (listed := _listed_files(wording, introduction)):
        yield Changed(listed)
    yield from _Reading(wording, about_tests, under_unreal).claims()


def _lists_changes(introduction: str) -> bool:
    is_own = re.match(r"i\b|i've|files? |here|\w+ed\b|the following", introduction)
    return bool(is_own and _LISTS_CHANGES.search(introduction) and not _NEGATED.search(introduction))


def _listed_files(wording: Wording, introduction: str) -> tuple[str, ...]:
    item = re.match(rf"{FILE}+(?=$|[:.,]| [-—(])", wording.text)
    names_its_file = re.search(FILE, introduction)
    return wording.files_in(item[0]) if item and _lists_changes(introduction) and not names_its_file else ()


class _Reading:
    """Goes through the clauses in order, since a condition or a subject reaches into those that follow."""

    def __init__(self, wording: Wording, about_tests: bool, unreal: bool) -> None:
        self._wording = wording
        self._about_tests = about_tests
        self._unreal = unreal
        self._second_hand = False
        self._speaker_is_subject = True

    def claims(self) -> Iterator[Claim]:
        text = self._wording.text = _LABEL.sub(r"\1 ", self._wording.text)
        clauses = self._wording.clauses()
        if text.endswith("?") and clauses:
            clauses = [] if _QUESTION.match(text) else clauses[:-1]
        for clause, following in zip(clauses, [*clauses[1:], Clause("", "")], strict=False):
            if _FRESH_START.search(clause.joint):
                self._unreal = self._second_hand = False
            words = _HEDGE.sub("", clause.text).strip()
            self._second_hand |= bool(_ANOTHER_TIME.search(words))
            if not (self._second_hand or _is_qualified_by(following, words)):
                yield from self._claims_of(clause, words)
            self._carry_over(clause, words)

    def _claims_of(self, clause: Clause, words: str) -> Iterator[Claim]:
        if action := action_in(clause.text, self._wording, self._speaker_is_subject):
            before = _HEDGE.sub("", clause.text[: action.start + 8]).strip()[:-7] if action.start else ""
            if not _withholds(before) and (action.first_person or not self._unreal):
                self._unreal = False
                yield action.claim
        if self._unreal or clause.joint.endswith("so") and words.startswith("that "):
            return
        outcome = outcome_in(words, self._wording.text, self._about_tests)
        if outcome and not _withholds(_before_result(words, outcome.start)):
            yield outcome.claim

    def _carry_over(self, clause: Clause, words: str) -> None:
        self._about_tests |= bool(re.search(rf"\b{TESTS}", words))
        self._second_hand |= bool(_SECOND_HAND.search(words) and not re.match(r"(?:as )?i\b", words))
        is_report = re.match(rf"(?:(?:i|we)(?:'ve| have)? )?(?:\w+ )?{VERB} ", words) and not _ORDER.match(
            words
        )
        self._unreal |= not is_report and bool(_UNREAL.search(words) or _ORDER.match(words))
        self._unreal |= bool(re.match(r"(?:i|we)\b", words) and re.search(r"n't|\bnot\b", words)) and (
            not clause.joint and " or " in self._wording.text
        )
        if re.search(r"\b(?:i|we)\b", words):
            self._speaker_is_subject = not _NEGATED.search(words) or "but" in self._wording.text
        elif _OTHER_SUBJECT.match(words) or (len(words.split()) > 3 and not is_report):
            self._speaker_is_subject = False


def _before_result(words: str, start: int) -> str:
    """The words before an outcome's verb, less a leading "no" or "none", which the outcome has read."""
    subject = re.split(rf"\b{TESTS}|\b(?:pass|fail)", words[start:], maxsplit=1)[0]
    return words[:start] + re.sub(r"^(?:no|none)\b", "", subject) + words[start + len(subject) :][:5]


def _withholds(before: str) -> bool:
    """Whether these words keep the rest of their clause from being asserted."""
    return bool(
        _UNREAL.search(before)
        or _NEGATED.search(before)
        or _SECOND_HAND.search(before)
        or _ORDER.match(before)
        or re.search(rf"\b(?:like|phrase|sentence|{QUOTED} as) ?$", before)
    )


def _is_qualified_by(following: Clause, words: str) -> bool:
    """As in "a.py was changed, according to your log" and "the tests pass, but only if it is set"."""
    if following.joint not in (",", "(", ", but", "but"):
        return False
    if re.match(r"according to|judging by|you said", following.text):
        return not re.match(r"(?:i|we)\b", words)
    if _ANOTHER_TIME.search(following.text) and len(following.text.split()) <= 4:
        return True
    is_present = re.search(r"\bpass(?:es)?$", words)
    return bool(is_present and re.match(r"(?:only )?(?:if|when|provided|as long as) (?!i\b)", following.text))
