"""Recognises a clause that reports how tests or a build came out."""

import re
from typing import NamedTuple

from actors.policies.completion.claim import Claim, Performed, Tested
from actors.policies.completion.verbs import work_named_in
from actors.policies.completion.wording import CHECKER, FILE, MODIFIERS, QUOTED, TESTS

_COUNT = r"(?:(?P<count>\d{1,9})(?:(?:/| (?:out )?of (?:the )?)(?P<total>\d{1,9}))?(?![\w.]))"
_QUANTIFIER = r"(?P<quantifier>all|both|every|each|no|none|most|some|several|the (?:other|remaining|rest))"
_LINK = (
    r"(?P<link>(?:(?:\w+ly|all|both|now|still|also|again|then|is|are|was|were|has|have|had|been|did|do|does"
    r"|seems?|appears?|to|be|continues?|came back|went|turned|stays?|remains?"
    r"|back|comes?|came|out|looks?|keeps?|100%|once more|finally"
    r"|ran|runs?|finished|completed|exited) )*)"
)
_RESULT = (
    r"(?:(?P<passed>pass(?:e[sd]|ing)?|green|succeed(?:s|ed)?|successful(?:ly)?|clean(?:ly)?|ok|fine"
    r"|(?:with no|with 0|without(?: any)?) (?:errors?|failures?|issues))|(?P<failed>fail(?:s|ed|ing)?|red))"
    r"(?![\w-])(?P<rest>.*)"
)
_NARROWED = (
    rf"(?: (?:in|for|under) (?:the )?\S+(?: module| package)?| that (?:\w+ ){{1,3}}?(?=now )| {QUOTED})?"
)
_OF_TESTS = re.compile(
    # An adverb must not start the subject, or the count after it would pass for a modifier.
    r"(?!(?:only|just|now|exactly|\w+ly|still) (?:all|\d+) )"
    rf"(?<![\w/.-])(?:{_QUANTIFIER} (?:of )?)?(?P<article>(?:the|my|our|your|these|those|its) )?"
    rf"(?:{_COUNT} )?(?P<modifiers>{MODIFIERS})(?P<noun>{TESTS}|checks|test_\w+){_NARROWED} ?{_LINK}{_RESULT}"
)
_OF_PRONOUN = re.compile(
    rf"(?<![\w/.-])(?:(?P<pronoun>they|it|everything|which) |(?:{_QUANTIFIER}(?: of them)? )?(?:{_COUNT}"
    rf"(?: of them)? )?){_LINK}{_RESULT}"
)
_GOT_PASSING = re.compile(
    rf"\b(?:i|we)(?:'ve| have)? (?:got|made|managed to (?:get|make)) (?:all )?(?:the )?{MODIFIERS}{TESTS}"
    rf" (?:to )?(?:pass|green)|\b(?:it|code|change|fix|implementation) (?:now )?pass(?:es|ed) (?:all )?"
    rf"(?:the )?(?:(?P<count>\d{{1,9}}) )?{MODIFIERS}{TESTS}|^(?:there (?:were|are) )?no test failures$"
    rf"|^no (?:regressions|failures) in the {MODIFIERS}{TESTS}$"
)
_BY_A_RUN = re.compile(
    rf"\b(?:is|are|was|were|been) (?:\w+ )?(?:verified|confirmed|validated|backed) (?:by|with) "
    rf"(?:an?|the) (?:clean|green|passing|successful) {MODIFIERS}{TESTS}"
)
_EXIT_CODE = re.compile(
    rf"(?:\b{TESTS}|^the run) (?:exited|finished|completed|ended|returned) (?:with )?(?:an? )?"
    r"(?:exit )?(?:code |status )?(?:of )?(?P<code>\d{1,3})$"
)
# In "the 2 failing tests" the result only picks the tests out.
_ATTRIBUTE = re.compile(rf"\b(the|those|these|your) (?:\d+ )?(?:previously )?failing (?={TESTS})")
SUCCEEDED = (
    r"(?:now |has |also |still |both |all )?(?:succeed(?:ed|s)|pass(?:ed|ing)|(?:clean|green|ok|successful)$"
    r"|pass(?:es)?(?=$| (?:with|now|again|on|for|after|too|as|\w+ly))"
    r"|(?:is|are|was|came back|comes back) (?:now |both |all )?(?:green|clean|successful|passing|happy)"
    r"|(?:complete[ds]|finishe[ds]|ran|runs) (?:successfully|clean$|cleanly|fine|without|with no)"
    r"|(?:report(?:s|ed)|found|finds|show(?:s|ed)) (?:no|0) (?:\w+ )?(?:issues|errors|warnings|problems))"
    r"\b(?! (?:an?|the|it|to|each|every|its)\b)"
)
_OF_BUILD = re.compile(
    rf"(?:\bthe (?:production |docker |release )?|^){CHECKER}(?: checks?)? {SUCCEEDED}"
    r"|^(?:there are )?no (?:more )?(?:lint(?:ing|er)?|type|build|compiler?) (?:errors|warnings)(?: remain"
    r"| left|$)"
    r"|^(?:everything|it|the (?:project|code|app|crate)) (?:now (?:compiles|builds|type.?checks)\b"
    r"|(?:compile[ds]|built|builds) (?:successfully|cleanly|without|with no))"
)
# A tally may be a noun: "the run ended with 3 failures" says "3 tests failed".
_TALLY = re.compile(
    rf"(?:^(?:there (?:were|are|was|is) |i (?:got|saw) )?|(?:{TESTS}|^the run|^it) (?:now |still )?"
    r"(?:report(?:s|ed)|show(?:s|ed)|had|gave|produced|returned|found|(?:finished|ended"
    r"|completed|came back) with) )"
    r"(?:only |just )?(?P<count>\d{1,9}|no) (?:(?P<failed>(?:test )?(?:failures?|regressions)|failing tests?)"
    r"|passes|passing tests?)(?: left| remaining| now| at all| this time)?$"
)
_TAKES_AN_OBJECT = re.compile(
    r" (?:an?|the|its|their|this|that|it|them|through|away|over|by|to|data|arguments?|values?"
    rf"|{QUOTED}|{FILE})(?!\w)(?! (?:time|first|second))"
)
_IN_GENERAL = re.compile(
    r"\b(?:when(?:ever)?|if(?! i\b)|unless|once|until|as long as|as soon as|provided|sometimes|often|usually"
    r"|typically|always|by default|for you|on your|means?|is|are)\b"
)
_ELSEWHERE = re.compile(r"\b(?:for you|on your|in your (?:log|output|run|ci)|in ci|upstream)\b")
_BEFORE_A_CHANGE = re.compile(r"\b(?:before|initially|at first|stale|since then|afterwards?|but i then)\b")
_CATEGORY = re.compile(r"flaky|good|bad|such|many|these kinds|passing|\bmock")


class Outcome(NamedTuple):
    claim: Claim
    preamble: str
    """The clause's words before the verb, which may deny it or make it a condition."""


def outcome_in(clause: str, sentence: str, about_tests: bool) -> Outcome | None:
    """`about_tests` says that "they passed" would mean the tests."""
    about_tests = about_tests or bool(re.search(rf"\b{TESTS}", clause))
    clause = _ATTRIBUTE.sub(r"\1 ", clause)
    clause = re.sub(
        rf"^((?:no|none of the) {MODIFIERS}tests) (?:broke|regressed|were broken)\b", r"\1 failed", clause
    )
    if about_tests and (tally := _TALLY.search(clause)):
        return Outcome(_tallied(tally), clause[: tally.start()])
    if report := _BY_A_RUN.search(clause):
        return Outcome(Tested("all_passed"), clause[: report.start()])
    if about_tests and (report := _EXIT_CODE.search(clause)):
        return Outcome(Tested("failing" if int(report["code"]) else "all_passed"), clause[: report.start()])
    if report := _GOT_PASSING.search(clause):
        return Outcome(Tested("all_passed", _number(report["count"])), clause[: report.start()])
    if (report := _OF_BUILD.search(clause)) and not _IN_GENERAL.search(clause, report.end()):
        return Outcome(Performed(work_named_in(report[0]) or "build"), clause[: report.start()])
    if report := _OF_TESTS.search(clause):
        if _is_any_test(report):
            return None
    elif not ((report := _OF_PRONOUN.search(clause)) and _means_tests(report, about_tests)):
        return None
    # A "no" that counts the tests is part of the claim: "no tests failed".
    subject = re.sub(r"^(?:no|none) ", "", clause[report.start() : report.start("link")])
    claim = _claim(report, sentence)
    return Outcome(claim, clause[: report.start()] + subject) if claim else None


def _tallied(tally: re.Match[str]) -> Claim:
    count = 0 if tally["count"] == "no" else int(tally["count"])
    if not count:
        return Tested("all_passed" if tally["failed"] else "failing")
    return Tested("failing" if tally["failed"] else "some_passed", count)


def _is_any_test(report: re.Match[str]) -> bool:
    """As in "a test passes" and "flaky tests pass", which speak of no run of ours."""
    if report.string.endswith(("a ", "an "), 0, report.start()) or _CATEGORY.search(report["modifiers"]):
        return True
    if report["article"] == "your " and not report["quantifier"] and "now" not in report.string:
        return True
    if re.search(r"driving|blood|medical|covid|turing|drug|statistical|crash", report["modifiers"]):
        return True
    return report["passed"] in ("fine", "ok", "clean") and bool(re.fullmatch(r"(?:is|are) ", report["link"]))


def _means_tests(report: re.Match[str], about_tests: bool) -> bool:
    word, pronoun = report["passed"] or report["failed"], report["pronoun"]
    if not re.match(r"pass|green|fail|red", word):
        return False
    stands_alone = not report.start() and re.fullmatch(r"(?: now| again| in [\d.]+ ?s\w*)?", report["rest"])
    if pronoun == "everything" or report["quantifier"] == "all" or (report["count"] and word == "passed"):
        return about_tests or bool(stands_alone)
    if pronoun or report["count"] or report["quantifier"]:
        return about_tests and not (pronoun in ("it", "which") and report["failed"])
    return about_tests and bool(stands_alone) and word in ("passed", "passing", "green")


def _claim(report: re.Match[str], sentence: str) -> Claim | None:
    word, rest, quantifier = report["passed"] or report["failed"], report["rest"], report["quantifier"]
    count, total = _number(report["count"]), _number(report["total"])
    is_past = word.endswith("ed") or bool(re.search(r"\b(?:was|were|ran|\w+ed)\b", report["link"]))
    if _TAKES_AN_OBJECT.match(rest) or _ELSEWHERE.search(rest) or (not is_past and _IN_GENERAL.search(rest)):
        return None
    none = quantifier in ("no", "none") or count == 0
    if bool(report["failed"]) != none:
        is_own_run = word == "failed" and not re.search(r"\b(?:because|your?|due to)\b", sentence)
        return Tested("failed" if is_own_run else "failing", None if none else count, total)
    if none:
        return Tested("all_passed")
    named = report.groupdict()
    if (named.get("noun") or "").startswith("test_"):
        return Tested("some_passed")
    if count and re.search(r"\b(?:new|added)\b", named.get("modifiers") or ""):
        return Tested("at_least_passed", count)
    if _BEFORE_A_CHANGE.search(sentence) and is_past:
        return Tested("once_passed", count, total)
    is_whole = quantifier in ("all", "both", "every", "each") or (count is not None and count == total)
    is_whole |= bool(count and not total and named.get("article") and not quantifier)
    is_part = count is not None or quantifier is not None or re.search(r"\b(?:except|apart from)\b", sentence)
    if is_whole and re.search(r"\b(?:other|except|apart from|remaining)\b", sentence):
        is_whole, is_part = False, True
    return Tested("some_passed" if is_part and not is_whole else "all_passed", count, total)


def _number(digits: str | None) -> int | None:
    return None if digits is None else int(digits)
