"""Recognises a clause that reports how tests or a check came out: a result, beside what it is a result of."""

import re
from typing import NamedTuple

from actors.policies.completion.claim import Performed, Tested, WorkClaim
from actors.policies.completion.topics import is_about_software
from actors.policies.completion.verbs import work_named_in
from actors.policies.completion.wording import ADVERBS, CHECKER, FILE, MODIFIERS, QUOTED, TESTS, Wording

_SUITE = re.compile(rf" (?:all (?:of )?)?(?:the |its |an? |every )?{MODIFIERS}(?:{TESTS}|{CHECKER}\b|checks)")
_EXIT = r"(?:exit\w*|return(?:ed| code)|status)(?: (?:with|an?|exit|code|status|of|was)){0,5}"
_FAULTLESS = (
    r"(?:no|0|without(?: any| a single)?) (?:[\w-]+ ){0,2}?(?:failure|regression|failing test|error|issue"
    rf"|warning|problem|violation|complaint)s?|no longer fail\w*|(?:found|turned up|flagged) nothing"
    rf"|{_EXIT} 0"
)
_FINE = (
    r"succeed(?:s|ed)?|successful(?:ly)?|(?<!to )success$|cleanly|went through"
    r"|(?:clean|ok|fine|happy|satisfied|good)(?=$| (?:now|too|again|on|after\w*|with|for|as|(?:\w+ )?run)\b)"
    r"|(?:confirm|prove|show)(?:s|e?d)? (?:that )?(?:\S+ ){1,3}(?:works?|is (?:correct|fixed|gone))"
    r"|(?<=^as the tests )(?:confirm|show)"
)
_FAILED = rf"fail(?:s|ed|ing)?|red|(?<=\d )(?:test )?failures?|broke|regressed|(?=exit){_EXIT} [1-9]\d*"
_RESULT = re.compile(
    rf"\b(?:(?P<faultless>{_FAULTLESS})|(?P<passed>pass(?:e[sd]|ing)?|green)|(?P<fine>{_FINE})"
    rf"|(?P<failed>{_FAILED}))(?![\w-])"
)
_SUBJECT = re.compile(
    rf"(?<![\w/.-])(?:(?P<tests>{TESTS}|test_\w+|(?:^|(?<=all )|(?<=the ))checks)|{CHECKER}(?![\w-])"
    r"|compile[sd]|builds|built(?= (?:succ|clean)))(?! (?:files?|data|server|script|environment|database"
    r"|folder|director|runner))"
)
# What may stand for the tests, once they are the topic.
_STAND_IN = re.compile(
    r"(?:^|\b(?:that|but|got|saw|showed|reported|with) )(?:(?:they|it|which|everything|all|both|each|most"
    r"|some|none|nothing|no|only|of|them|the|rest|others?|remaining|last|final|latest|new|run|cases?"
    r"|results?|there|i|we|we're|got|saw|is|are|was|were|has|have|had|been|do|did|came|comes|back|went"
    r"|looks?|ran|finished|ended|completed|reported|showed|with|now|still|just|again|\w+ly|[\d/]+) )*+$"
)
_ONLY_OF_TESTS = re.compile(
    r"(?:(?:everything|(?:we're )?all)(?: \w+)? (?:pass\w*|green)|[\d/]+ pass\w+)(?: now| again| in .*)?"
)
_COUNT = re.compile(
    r"(?<![\w.-])(?<!python )(?<!node )(?<!version )(?P<count>\d{1,9})(?:(?:/| (?:out )?of (?:the )?)"
    rf"(?P<total>\d{{1,9}}))? (?:{MODIFIERS}(?:{TESTS}|checks|cases)|(?:of \w+ |are |were )*{ADVERBS}"
    r"(?:pass|fail|succe|green|red))"
)
# In "the 2 failing tests" and "the tests that failed" a result only picks the tests out.
_ATTRIBUTE = re.compile(
    r"(?<=\bthe )(?:\d+ )?(?:previously )?(?:fail(?:ing|ed) (?=\w)|failures)|\b(?:previously"
    r"|formerly) failing |(?:(?<=s )|(?<=test ))that (?:\w+ ){0,2}?(?:fail|pass)\w* (?:before |earlier )?"
)
_BREAKS_NOTHING = re.compile(
    rf"\b(?:does|did)(?:n't| not) break (?:any |the |any of the ){MODIFIERS}{TESTS}|not a single test failed"
    rf"|^(?:the|both|all) {MODIFIERS}(?:failures|failing tests) are {ADVERBS}(?:gone|fixed|resolved)"
)
_TAKES_AN_OBJECT = re.compile(
    r" (?:an?|the|its|their|this|that|it|them|each|through|away|over|by|to|into|data|arguments?|values?"
    rf"|(?:\w{{5,}} )?\w+s(?= to\b| as \w+s|$)|{QUOTED}|{FILE})(?!\w)(?<! as)(?! (?:time"
    r"|first|second))"
)
_IN_GENERAL = re.compile(
    r"\b(?:when(?:ever)?|if(?! i\b)|unless|once|until|as long as|as soon as|provided|sometimes|often|usually"
    r"|typically|always|only|by default|means?|(?<!now that )is|are)\b"
)
_ANY_TEST = re.compile(
    r"\b(?:an?|any|flaky|good|bad|such|many)(?<!the flaky) (?:[\w-]+ ){0,2}(?:test|build|suite)"
    r"|\b(?:driving|blood|medical|covid|turing|drug|statistical|crash) test"
)
_NOT_A_RUN_OF_OURS = re.compile(
    r"\b(?:you|he|she|for) $|^an? (?:$|.* that )"
    r"|^(?!i +the |.*\b(?:got|continues?|seems?|appears?|back)\b).* to $"
)
_HAD = re.compile(r"(?:\b(?:have|got|with|by|is|are|now|shows?)|ed|\d) (?:an? |all )?$")
_A_PART = re.compile(r"\b(?:most|some|several|rest|others)\b|\btest_|(?:first|second|that) test ")
_ELSEWHERE = re.compile(r"\b(?:for you|on your|in your (?:log|output|run|ci)|in ci|upstream)\b")
_BEFORE_A_CHANGE = re.compile(r"\b(?:before|initially|at first|stale|since then|afterwards?|but i then)\b")


class StatedOutcome(NamedTuple):
    claims: list[WorkClaim]
    preamble: str
    """The clause's words before the result, which may deny it or make it a condition."""


def outcome_in(clause: str, wording: Wording, about_tests: bool) -> StatedOutcome | None:
    """`about_tests` says that "they passed" would mean the tests."""
    clause = _ATTRIBUTE.sub("", _BREAKS_NOTHING.sub("no tests failed", clause))
    result = _RESULT.search(clause)
    if not result or not _is_a_verdict(result, wording):
        return None
    before = clause[: result.start()]
    # In "the test asserts that the call succeeds" it is the call that does.
    subjects = list(_SUBJECT.finditer(clause, max(0, before.rfind(" that the "))))
    if result["failed"] or (result["fine"] and not before.endswith(" a ")):
        subjects = [subject for subject in subjects if subject.start() < result.end()]
    checks = [subject[0] for subject in subjects if not subject["tests"]]
    if re.match(QUOTED, before) and " " in (command := wording.quotation_in(before)):
        checks.append(command)
    works = [] if result["failed"] else map(work_named_in, checks)
    claims: list[WorkClaim] = [Performed(work) for work in works if work]
    names_tests = any(subject["tests"] for subject in subjects)
    if names_tests or (not checks and _means_tests(result, wording, about_tests)):
        claims.append(_of_tests(result, wording.text))
    # A "no" that counts the tests is part of the claim: "no tests failed".
    return StatedOutcome(
        claims, re.sub(r"\b(?:no|none|nothing) ", "", before) if result["failed"] else before
    )


def _is_a_verdict(result: re.Match[str], wording: Wording) -> bool:
    """Whether it tells of one run, and not of what tests do, of a thing passed on, or of another's run."""
    before, after = result.string[: result.start()], result.string[result.end() :]
    is_past = re.search(r"\b(?:was|were|ran|got|saw|came|found|\w+ed)\b", before + result[0])
    if _ELSEWHERE.search(after) or re.match(rf"your (?:\w+ )?(?:{TESTS}|{CHECKER}) (?!.*now)", result.string):
        return False
    if not is_past and (_IN_GENERAL.search(after.partition("now that")[0]) or _ANY_TEST.search(before)):
        return False
    if _NOT_A_RUN_OF_OURS.search(before) or re.search(
        "tests are (?:fine|ok|good|clean)$", before + result[0]
    ):
        return False
    if re.fullmatch(r"passing|green|clean|failing|failed|successful", result[0]) and _SUITE.match(after):
        return bool(_HAD.search(before))
    if (result["passed"] or result["failed"]) and _TAKES_AN_OBJECT.match(after):
        is_pronoun = re.fullmatch(rf"(?:it |they |which |everything )?{ADVERBS}", before)
        return bool(_SUITE.match(after) and (is_pronoun or is_about_software(before, wording)))
    return True


def _means_tests(result: re.Match[str], wording: Wording, about_tests: bool) -> bool:
    before, sentence = result.string[: result.start()], wording.text
    if not about_tests:
        return bool(_ONLY_OF_TESTS.fullmatch(result.string))
    if not _STAND_IN.search(before):
        return False
    if result["fine"] or (result["faultless"] and not re.search("fail|regress|0$", result[0])):
        # Anything can be clean or succeed, so the sentence must leave nothing else to mean.
        has_rival = re.search(rf"\b{CHECKER}|{QUOTED}|install", sentence)
        is_only_topic = before and re.search(rf"\b(?:run|{TESTS})", sentence) and not has_rival
        return bool(is_only_topic or re.search(r"\b(?:all|\d+)\b", before))
    return not (result["failed"] and re.match(r"it |which |$", before))


def _of_tests(result: re.Match[str], sentence: str) -> WorkClaim:
    clause, before = result.string, result.string[: result.start()]
    figures = None if result["faultless"] else _COUNT.search(clause)
    count, total = (_number(figures["count"]), _number(figures["total"])) if figures else (None, None)
    if result["failed"]:
        if count == 0 or re.search(r"\b(?:no|none|nothing)\b", before):
            return Tested("all_passed")
        is_own_run = result[0] == "failed" and not re.search(r"\b(?:because|your?|due to)\b", sentence)
        return Tested("failed" if is_own_run else "failing", count, total)
    if count == 0:
        return Tested("failing")
    if count and re.search(r"\b(?:new|added)\b", before):
        return Tested("at_least_passed", count)
    if _BEFORE_A_CHANGE.search(sentence) and re.search(r"\b(?:passed|succeeded|was|were|ran)\b", clause):
        return Tested("once_passed", count, total)
    is_whole = re.search(r"\b(?:all|both|every|each)\b|^the \d+ (?!of)", clause) or (count and count == total)
    has_exceptions = re.search(r"\b(?:other|except|apart from|remaining)\b(?!.*warning)", sentence)
    is_part = has_exceptions or ((count or _A_PART.search(before)) and not is_whole)
    return Tested("some_passed" if is_part else "all_passed", count, total)


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
