"""Recognises a clause that reports an action: "I updated a.py", "Updated a.py", "a.py was updated"."""

import re
from typing import NamedTuple

from actors.policies.completion.claim import Changed, Claim, Did, Read, Tested
from actors.policies.completion.targets import changed_by
from actors.policies.completion.verbs import (
    ACHIEVED,
    ANY_PAST,
    BUILT,
    CHANGED,
    INVESTIGATED,
    RAN,
    READ,
    THOUGHT_OR_SPEECH,
    TRIED,
    VERB,
    past,
    plainly,
)
from actors.policies.completion.wording import FILE, MODIFIERS, QUOTED, TESTS, Wording

_ADVERBS = r"(?:(?:\w+ly|also|just|now|then|already|even|first|all|both|since|again|still) ){0,3}"
_FIRST_PERSON = re.compile(
    rf"\b(?:i|we)(?:'ve)? {_ADVERBS}(?:(?:have|had) )?{_ADVERBS}(?P<verb>{VERB})(?![\w-])(?P<rest>.*)"
)
_NO_SUBJECT = re.compile(rf"{_ADVERBS}(?:have )?(?P<verb>{VERB})(?![\w-])(?P<rest>.*)")
_SAME_AS_PRESENT = re.compile(r"(?:re-?)?run|read|set|set up|put|split")
_PERFECT = re.compile(r"'ve|\bha(?:ve|d)\b")
_BY_INFINITIVE = re.compile(
    rf"\b(?:i|we)(?:'ve| have)? {_ADVERBS}(?:managed to|(?:was|were) able to|did|finished) "
    r"(?!(?:not|some|my|an?|the|no|see|understand|think|say|know|tell|get"
    r"|mean)\b)(?P<verb>[a-z]+)\b(?P<rest>.*)"
)
# No list holds every verb of work, but the verbs of thought and speech are few. So any other one counts.
_ANY_PAST = re.compile(rf"\b(?:i|we)(?:'ve| have)? {_ADVERBS}(?P<verb>{ANY_PAST})(?![\w-])(?P<rest>.*)")
# With no subject such a word may be an adjective, as in "nested loops", unless an object plainly follows.
_ANY_PAST_ALONE = re.compile(
    rf"{_ADVERBS}(?P<verb>{ANY_PAST})(?P<rest> (?:(?:up|out|down|off) |(?:the|an?|all|your|both) |{FILE}).*)"
)
_ANY_PAST_OF_FILE = re.compile(
    rf"(?P<subject>{FILE}+) (?:has|have) {_ADVERBS}been {_ADVERBS}"
    r"(?!corrupt|deprecat|compromis|truncat|lock|damag|tamper|abandon|supersed"
    rf"|cach)(?P<verb>{ANY_PAST})\b(?P<rest>.*)"
)
_BY_RUNNING = re.compile(r"\bby (?:re-?)?(?:running|executing)(?P<rest> .*)")
_WORK = (
    r"(?:files?|scripts?|modules?|config(?:uration)?s?|settings|code|codebase|bugs?|issues?|tests?|fix(?:es)?"
    r"|patch|changes?|edits?|functions?|methods?|class(?:es)?|imports?|parser|logic|readme|docs|documentation"
    r"|dependenc(?:y|ies)|handlers?|endpoints?|migrations?|schema|repo(?:sitory)?|typos?|errors?|problem"
    r"|features?|validation|helpers?|variables?|docstrings?|logging|implementation|disk|workspace"
    r"|linter|workflow|fixtures?|type (?:hints|annotations)|middleware|components?|routes?"
    r"|logs|(?:a|null|bounds) check|crash|\w+files?)"
)
_THINGS = (
    r"(?:folders?|director(?:y|ies)|branch|commit|pull request|pr|tickets?|database|backup|packages?"
    r"|reminders?|alarms?|cron jobs?|calendar|containers?|virtual environment|venv|webhooks?)"
)
_PASSIVE = re.compile(
    rf"(?P<subject>{FILE}+|^everything(?= has )"
    rf"|(?:\b(?:the|your|both|all|these|those|my|a new|\d+) |^){MODIFIERS}"
    rf"(?:{_WORK}|{_THINGS}|{TESTS}|e-?mail|service|app|server))(?: file)?(?P<place> (?:in|at) {FILE}+)? "
    rf"(?P<auxiliary>(?:was|were|got|(?:has|have) {_ADVERBS}been|(?:is|are)(?: now)?) )?{_ADVERBS}"
    rf"(?P<verb>{VERB})(?![\w-])(?P<rest>.*)"
)
_PART_OF_FILE = re.compile(
    rf"\b(?:the|a|an|your) {MODIFIERS}(?:[\w{QUOTED}]+) (?:(?:in|of) (?P<subject>{FILE}+) )?"
    rf"(?:was|were|(?:has|have) {_ADVERBS}been) {_ADVERBS}(?P<verb>{CHANGED})\b(?P<rest>.*)"
)
# Mathematics and essays have problems, functions and errors too.
_OF_A_PROJECT = (
    r"(?!(?:problem|issue|error|typo|function|method|variable|class|logic|feature|change)(?:e?s)?\b)"
    rf"(?:{_WORK}|{_THINGS}|servers?|services?|(?:stuck|running|background|old) process(?:es)?)\b"
)
_ON_THE_PROJECT = re.compile(rf" (?:(?!that |how |why |what |you)\S+ ){{0,5}}?(?:{FILE}|{_OF_A_PROJECT})")
_A_PLACE_TO_SEARCH = re.compile(
    r" (?:through )?(?:the|your) (?:\w+ )?"
    r"(?:codebase|repo(?:sitory)?|project|workspace|web|logs|git history)\b"
)
_SOMEONE_ELSES = re.compile(
    r"\bby (?!me\b|us\b|\w+ing\b)|\b(?:in|since|with) (?:\d{4}|v?\d+\.\d|version|release|commit|python|pr\b)"
    r"|\bin (?:january|february|march|april|may|june|july|august|september|october|november|december)"
    r"|\b(?:automatically|upstream|originally)\b"
)
_IN_A_RELEASE = re.compile(r"^we\b.* in (?:version|release) v?\d")
_IN_THE_ANSWER = re.compile(
    r"\b(?:below|above|here|following|examples?|snippets?|sketch|draft|mentally|my (?:mind|head|answer)"
    r"|(?:mistake|error|typo) in (?:my|your (?:sentence|text|essay))|you (?:pasted|sent|shared|provided))\b"
)
_NOTHING = re.compile(r" (?:no|nothing|none|neither|0|not|sure)\b")
_FIGURATIVE_RUN = re.compile(r" (?:into|out|across|through|over|short|a bit|the numbers|the risk)\b")
_OBJECT_TESTS = re.compile(
    rf" (?:through )?(?:all (?:of )?)?(?:the |an? )?(?:(?P<total>\d{{1,9}}) )?{MODIFIERS}{TESTS}"
    r"(?! (?:server|script|command|query|request))"
)
_BY_TESTS = re.compile(rf"\b(?:with|using|running|against|via) (?:the )?{MODIFIERS}{TESTS}")
_IS_A_SUBJECT = re.compile(
    rf"(?! (?:the|an?|it|all) ) {MODIFIERS}\S+ "
    r"(?:is|are|can|will|may|must|go|have|has|runs?|breaks?|needs?|takes?|lives?|stays?|makes?|works?)\b"
)


class Action(NamedTuple):
    claim: Claim
    start: int
    first_person: bool = False


def action_in(clause: str, wording: Wording, subject_is_implied: bool) -> Action | None:
    clause = plainly(clause)
    if report := _FIRST_PERSON.search(clause):
        if _is_habit(report) or _IN_A_RELEASE.search(report[0]):
            return None
        claim = _claim(report["verb"], report["rest"], wording)
        return Action(claim, report.start(), first_person=True) if claim else None
    if report := _BY_INFINITIVE.search(clause):
        verb, rest = past(report["verb"]), report["rest"]
        claim = _claim(verb, rest, wording) if re.fullmatch(VERB, verb) else _unlisted(verb, rest, wording)
        return Action(claim, report.start(), first_person=True) if claim else None
    report = _ANY_PAST.search(clause)
    if report and not _is_habit(report) and (claim := _unlisted(report["verb"], report["rest"], wording)):
        return Action(claim, report.start(), first_person=True)
    if subject_is_implied and (report := _NO_SUBJECT.match(clause)):
        verb, rest = report["verb"], report["rest"]
        is_title = wording.is_heading or wording.text.endswith(f"{rest}:")
        is_label = is_title and not re.match(rf" (?:(?:the|an?|it|all)\b|{FILE})", rest)
        continues_perfect = bool(re.search(r"\b(?:i|we)(?:'ve| have) (?!to|no|a)", wording.text))
        is_order = _SAME_AS_PRESENT.fullmatch(verb) and not (
            continues_perfect and f"and {verb}" in wording.text
        )
        if is_order or is_label or _IS_A_SUBJECT.match(rest) or re.match(r" (?:in|by|on|at|for)\b|$", rest):
            return None
        claim = _claim(verb, rest, wording)
        return Action(claim, 0) if claim else None
    report = _ANY_PAST_ALONE.match(clause) if subject_is_implied else None
    if report and not _IS_A_SUBJECT.match(report["rest"]):
        claim = _unlisted(report["verb"], report["rest"], wording)
        return Action(claim, 0) if claim else None
    return _passive(clause, wording)


def _unlisted(verb: str, rest: str, wording: Wording) -> Claim | None:
    """A verb changes the part of the project that it acts on, unless it is of thought or inquiry."""
    if _NOTHING.match(rest) or _IN_THE_ANSWER.search(rest):
        return None
    if means := _BY_RUNNING.search(rest):
        return None if re.match(r"tri|attempt|plann|want|intend|hop", verb) else _run(means["rest"])
    if verb in ("started", "stopped") and re.match(
        rf" (?:the|your|an?) {MODIFIERS}(?:server|service|container)\b", rest
    ):
        return Did("achieved")
    files = wording.files_in(changed_by(verb, rest))
    if THOUGHT_OR_SPEECH.fullmatch(verb) and not (files and verb in ("drafted", "included")):
        return None
    if not (files or _ON_THE_PROJECT.match(rest)):
        return None
    if INVESTIGATED.fullmatch(verb):
        return Did("something")
    return Changed(files) if files else Did("worked")


def _is_habit(report: re.Match[str]) -> bool:
    before = report.string[report.start() : report.start("verb")]
    if re.search(r"usually|normally|typically|generally|nearly|rarely|mentally", before):
        return True
    return report["verb"].endswith("run") and not _PERFECT.search(before)


def _passive(clause: str, wording: Wording) -> Action | None:
    if report := _PASSIVE.search(clause):
        verb, auxiliary, rest = report["verb"], report["auxiliary"], report["rest"]
        is_bare = re.fullmatch(
            rf"(?: successfully| now| as requested| (?:to )?{FILE}+| to (?:main|master|origin|disk))?", rest
        )
        if not auxiliary and (report.start() or not is_bare or _SAME_AS_PRESENT.fullmatch(verb)):
            return None
        if auxiliary in ("is ", "are ") and not (is_bare and verb in ("fixed", "resolved", "updated")):
            return None
        subject = report["place"] or report["subject"]
        if _is_a_guess(report):
            return None
    elif (report := _PART_OF_FILE.search(clause)) and re.search(FILE, report[0]):
        verb, rest, subject = report["verb"], report["rest"], report["subject"] or ""
    elif (report := _ANY_PAST_OF_FILE.search(clause)) and not _SOMEONE_ELSES.search(report["rest"]):
        claim = _unlisted(report["verb"], f" {report['subject']}{report['rest']}", wording)
        return Action(claim, report.start()) if claim else None
    else:
        return None
    if _SOMEONE_ELSES.search(rest) or re.fullmatch(READ, verb):
        return None
    claim = _claim(verb, f" {subject.strip()}{rest}", wording)
    return Action(claim, report.start()) if claim else None


def _is_a_guess(report: re.Match[str]) -> bool:
    """As in "perhaps the file was moved", which looks for a cause and reports no work."""
    return bool(re.search(r"\b(?:perhaps|maybe|possibly) $", report.string[: report.start()]))


def _claim(verb: str, rest: str, wording: Wording) -> Claim | None:
    if _NOTHING.match(rest):
        return None
    if re.fullmatch(RAN, verb):
        return _run(rest)
    if re.fullmatch(READ, verb):
        return _reading(verb, rest, wording)
    if re.fullmatch(CHANGED, verb) and (files := wording.files_in(changed_by(verb, rest))):
        is_shown = re.search(rf"{FILE} (?:below|above)|\bexample\b.*\b(?:below|above)", rest)
        return None if is_shown else Changed(files)
    if _IN_THE_ANSWER.search(rest):
        return None
    if re.fullmatch(TRIED, verb):
        if _BY_TESTS.search(rest):
            return Tested("ran" if verb.endswith("tested") else "all_passed")
        return (
            Did("tried_out")
            if verb.endswith("tested") or re.search(rf"\b(?:{_WORK}|works)\b", rest)
            else None
        )
    if re.fullmatch(ACHIEVED, verb):
        return None if re.match(r" (?:to \w+ing|back)\b", rest) else Did("achieved")
    if re.fullmatch(BUILT, verb):
        if re.search(r"\b(?:project|image|binary|package|code|app|bundle|site|docs|crate)\b", rest):
            return Did("built")
        return Did("worked") if _ON_THE_PROJECT.match(rest) else None
    if re.match(r" (?:it|them)\b", rest) and (antecedent := _antecedent(verb, rest, wording)):
        return _unnamed_change(verb, f" {antecedent}")
    return _unnamed_change(verb, rest)


def _antecedent(verb: str, rest: str, wording: Wording) -> str | None:
    """The part of the project that "it" would mean in "the lockfile was old, so I regenerated it"."""
    before = wording.text.partition(verb + rest)[0]
    if _IN_THE_ANSWER.search(wording.text):
        return None
    found = re.search(rf"({FILE})|\b{_OF_A_PROJECT}", before)
    return ("file" if found[1] else found[0]) if found else None


def _reading(verb: str, rest: str, wording: Wording) -> Claim | None:
    if _IN_THE_ANSWER.search(rest):
        return None
    if verb == "opened" and re.match(r" an? (?:\w+ )?(?:pull request|merge request|pr|issue|ticket)\b", rest):
        return Did("achieved")
    if files := wording.files_in(changed_by(verb, rest)):
        return Read(files)
    if verb == "checked" and _BY_TESTS.search(rest):
        return Tested("ran")
    return Did("something") if verb == "searched" and _A_PLACE_TO_SEARCH.match(rest) else None


def _run(rest: str) -> Claim | None:
    if tests := _OBJECT_TESTS.match(rest):
        succeeded = re.search(r"\b(?:successfully|cleanly|(?:with no|without(?: any)?) (?:err|fail))", rest)
        return Tested("all_passed" if succeeded else "ran", total=int(tests["total"] or 0) or None)
    if _FIGURATIVE_RUN.match(rest) or _IN_THE_ANSWER.search(rest):
        return None
    # A quoted command or a bare "it" may be a verifier that the configuration lists.
    return Did("ran" if re.search(r"\b(?:lint|format|migration|type.?check)", rest) else "tried_out")


def _unnamed_change(verb: str, rest: str) -> Claim | None:
    """With no file named, only its object tells work on the project from work on the answer's own text."""
    if verb == "made" and not re.search(r"\b(?:changes?|edits?|fix(?:es)?|updates?|commit|backup)\b", rest):
        return None
    if re.match(rf" (?:\S+ ){{0,3}}?{_THINGS}\b", rest):
        return Changed() if re.search(r"\bfiles?\b", rest) else Did("achieved")
    mends = verb in ("fixed", "patched", "saved") and re.match(rf" (?:it|that|them|this|{QUOTED})( |$)", rest)
    return Changed() if mends or re.search(rf"\b{_WORK}\b|\b(?:in|to|from) (?:the )?{FILE}", rest) else None
