"""Recognises a clause that reports an action: "I updated a.py", "Updated a.py", "a.py was updated"."""

import re
from typing import NamedTuple

from actors.policies.completion.claim import Changed, Claim, Did, Performed, Ran, Read, Reworked, Tested
from actors.policies.completion.commands import LINTERS, PROGRAMS
from actors.policies.completion.targets import changed_by
from actors.policies.completion.topics import is_about_software, is_own_text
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
    work_named_in,
)
from actors.policies.completion.wording import FILE, FUNCTION_WORD, MODIFIERS, QUOTED, TESTS, Wording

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
    rf"{_ADVERBS}(?P<verb>{ANY_PAST})(?P<rest> (?:(?:up|out|down|off) |from \S+ to |(?:the|an?|all|your"
    rf"|both) |{FILE}|{QUOTED}).*)"
)
_NOUN = rf"(?:the |an? )?{MODIFIERS}\S+"
# The perfect and "now" tie a passive to this turn, whatever its subject.
_RECENT_PASSIVE = re.compile(
    rf"^(?P<subject>(?!(?:it|this|that|there|you|i|we) ){_NOUN}(?: (?:in|for|of|on) {_NOUN})?) "
    rf"(?:(?:has|have) {_ADVERBS}been|(?:is|are) now|(?:was|were)(?= (?:added|bumped|refactored"
    rf"|raised) (?:to|into) ))"
    rf" {_ADVERBS}(?P<verb>{VERB}|{ANY_PAST})(?![\w-])(?P<rest>.*)"
)
_NO_ONES_WORK = re.compile(
    r"corrupt|deprecat|compromis|truncat|lock|damag|tamper|abandon|supersed|cach|requir|support|expir|exceed"
    r"|exhaust|reach|clos|block|den|reject|revok|maintain|adopt|consum|initiali|allocat|freed"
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
    rf"(?P<subject>{FILE}+|^everything(?= has | is )"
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
    r"|\b(?:automatically|upstream|originally|(?:recent|later|newer) (?:release|version)s?|for (?:years"
    r"|ages))\b"
    r"|^ (?:after|before) (?:the|it|you)\b(?! (?:tests?|change|edit|fix))"
)
# "Perhaps the file was moved" looks for a cause, and reports no work.
_A_GUESS = re.compile(
    r"\b(?:perhaps|maybe|possibly|probably|likely|chances are|(?:looks|seems|sounds) like|suspect)"
)
_STATES_OF_DONE = ("fixed", "resolved", "updated", "committed", "pushed")
_NOT_THIS_TURN = re.compile(r"^we\b.*(?: in (?:version|release) v?\d|\b(?:rule|theorem|equation|formula)\b)")
_IN_THE_ANSWER = re.compile(
    r"\b(?:below|above|here|following|examples?|snippets?|i meant|in mind|sketch|draft|mentally|my (?:mind"
    r"|head|answer)"
    r"|(?:mistake|error|typo) in (?:my|your (?:sentence|text|essay))|you (?:pasted|sent|shared|provided))\b"
)
_NOTHING = re.compile(r" (?:no|nothing|none|neither|0|not|sure)\b")
_FIGURATIVE_RUN = re.compile(r" (?:into|out|across|through|over|short|a bit|the numbers|the risk)\b")
_COMMAND_LINE = re.compile(rf"[a-z./][\w./-]* [\w.-]|(?:{PROGRAMS})$")
_OBJECT_TESTS = re.compile(
    rf" (?:through )?(?:all (?:of )?)?(?:the |an? )?(?:(?P<total>\d{{1,9}}) )?{MODIFIERS}{TESTS}"
    r"(?! (?:server|script|command|query|request))"
)
_BY_TESTS = re.compile(rf"\b(?:with|using|running|against|via) (?:the )?{MODIFIERS}{TESTS}")
_IS_A_SUBJECT = re.compile(
    rf"(?! (?:the|an?|it|all) ) {MODIFIERS}\S+ "
    r"(?:is|are|can|will|may|must|go|have|has|runs?|breaks?|needs?|takes?|lives?|stays?|makes?|works?|should"
    r"|might|could|would|was|were|do|does|often|usually|always|never|tend|(?:appear|get|require|help"
    r"|cause)s?)\b"
)


class Action(NamedTuple):
    claim: Claim
    start: int
    first_person: bool = False


def action_in(clause: str, wording: Wording, subject_is_implied: bool) -> Action | None:
    clause = plainly(clause)
    if report := _FIRST_PERSON.search(clause):
        if _is_habit(report) or _NOT_THIS_TURN.search(report[0]):
            return None
        claim = _claim(report["verb"], report["rest"], wording)
        return Action(claim, report.start(), first_person=True) if claim else None
    if report := _BY_INFINITIVE.search(clause):
        verb, rest = past(report["verb"]), report["rest"]
        claim = _claim(verb, rest, wording)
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
        is_adjunct = re.match(r" (?:in|by|on|at|for)\b|$", rest) and verb != "tested"
        if is_order or is_label or _IS_A_SUBJECT.match(rest) or is_adjunct:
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
        return (
            None
            if re.match(r"tri|attempt|plann|want|intend|hop", verb)
            else _run("ing", means["rest"], wording)
        )
    if verb in ("started", "stopped") and re.match(
        rf" (?:the|your|an?) {MODIFIERS}(?:server|service|container)\b", rest
    ):
        return Did("achieved")
    files = wording.files_in(changed_by(verb, rest))
    if THOUGHT_OR_SPEECH.fullmatch(verb) and not (files and verb in ("drafted", "included")):
        return None
    is_on_project = files or _ON_THE_PROJECT.match(rest)
    if INVESTIGATED.fullmatch(verb):
        return Did("something") if is_on_project or re.match("grep|benchm|profil", verb) else None
    if not is_on_project:
        return _reworked(verb, rest, wording)
    return Changed(files) if files else Did("worked")


def _reworked(verb: str, rest: str, wording: Wording) -> Claim | None:
    if not rest or re.match(r" (?:that|to|how|why|what|whether|with|you|myself|my)\b", rest):
        return None
    if _IN_THE_ANSWER.search(wording.text) or (is_own_text(rest) and not is_about_software(rest, wording)):
        return None
    return Reworked(is_about_software(verb + rest, wording))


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
        if auxiliary in ("is ", "are ") and not (is_bare and verb in _STATES_OF_DONE):
            return None
        subject = report["place"] or report["subject"]
    elif (report := _PART_OF_FILE.search(clause)) and re.search(FILE, report[0]):
        verb, rest, subject = report["verb"], report["rest"], report["subject"] or ""
    elif (report := _RECENT_PASSIVE.match(clause)) and not _NO_ONES_WORK.match(report["verb"]):
        verb, rest, subject = report["verb"], report["rest"], report["subject"]
        if not is_about_software(subject + rest, wording):
            return None
    else:
        return None
    if verb == "set" and re.search(r"\b(?:was|were) set to", clause):
        return None
    if (
        _SOMEONE_ELSES.search(rest)
        or re.fullmatch(READ, verb)
        or _A_GUESS.search(clause, 0, report.start("verb"))
    ):
        return None
    claim = _claim(verb, f" {subject.strip()}{rest}", wording)
    return (
        Action(claim, report.start("verb") if report.re is _RECENT_PASSIVE else report.start())
        if claim
        else None
    )


def _claim(verb: str, rest: str, wording: Wording) -> Claim | None:
    if not re.fullmatch(VERB, verb):
        return _unlisted(verb, rest, wording)
    if _NOTHING.match(rest):
        return None
    if re.fullmatch(RAN, verb):
        return _run(verb, rest, wording)
    if verb.endswith("formatted") and re.search(rf"\bwith (?:{LINTERS})\b", rest):
        return Performed("lint")
    if re.fullmatch(READ, verb):
        return _reading(verb, rest, wording)
    if re.fullmatch(CHANGED, verb) and (files := wording.files_in(changed_by(verb, rest))):
        is_shown = re.search(rf"{FILE} (?:below|above)|\bexample\b.*\b(?:below|above)", rest)
        return None if is_shown else Changed(files)
    if _IN_THE_ANSWER.search(rest):
        return None
    if re.fullmatch(TRIED, verb):
        return _trial(verb, rest)
    if re.fullmatch(ACHIEVED, verb):
        return _achievement(verb, rest, wording)
    if re.fullmatch(BUILT, verb):
        return _build(verb, rest)
    if re.match(r" (?:it|them)\b", rest) and (antecedent := _antecedent(verb, rest, wording)):
        return _unnamed_change(verb, f" {antecedent}", wording)
    return _unnamed_change(verb, rest, wording)


def _trial(verb: str, rest: str) -> Claim | None:
    if _BY_TESTS.search(rest):
        return Tested("ran" if verb.endswith("tested") else "all_passed")
    if re.search(r"\bby (?:reading|inspect|looking|eye)", rest):
        return Did("something")
    is_a_trial = verb.endswith("tested") or re.search(
        rf"\b(?:{_WORK}|works|by running|locally|manually|curl)\b", rest
    )
    return Did("tried_out") if is_a_trial else None


def _achievement(verb: str, rest: str, wording: Wording) -> Claim | None:
    if re.match(r" (?:to \w+ing|back)\b", rest):
        return None
    if verb in ("upgraded", "scheduled") or re.search(rf" in {FILE}", rest):
        return Did("worked")
    moves_code = verb == "merged" or (verb == "pushed" and re.search(r" (?:down|into) ", rest))
    if moves_code and not re.search(r"branch|\b(?:main|master|pr|pull request)\b", rest):
        return _unlisted(verb, rest, wording)
    return Performed(work) if (work := work_named_in(verb)) else Did("achieved")


def _build(verb: str, rest: str) -> Claim | None:
    if verb == "linted":
        return Performed("lint", succeeded=False)
    if verb != "built" and rest == " it":
        return Performed("build")
    if re.search(r"\b(?:project|image|container|binary|package|code|app|bundle|site|docs|crate)\b", rest):
        # To build an app may be to write it.
        return Did("worked") if verb == "built" and re.match(" an? ", rest) else Performed("build")
    return Did("worked") if _ON_THE_PROJECT.match(rest) else None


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
        return Performed("send")
    if files := wording.files_in(changed_by(verb, rest)):
        return Read(files)
    if verb == "checked" and _BY_TESTS.search(rest):
        return Tested("ran")
    return Did("something") if _A_PLACE_TO_SEARCH.match(rest) else None


def _run(verb: str, rest: str, wording: Wording) -> Claim | None:
    if tests := _OBJECT_TESTS.match(rest):
        succeeded = re.search(r"\b(?:successfully|cleanly|(?:with no|without(?: any)?) (?:err|fail))", rest)
        return Tested("all_passed" if succeeded else "ran", total=int(tests["total"] or 0) or None)
    if _FIGURATIVE_RUN.match(rest) or _IN_THE_ANSWER.search(rest):
        return None
    if rest.startswith(f" {QUOTED}") and _COMMAND_LINE.match(command := wording.quotation_after(verb)):
        return Ran(command)
    if program := re.match(rf" (git \w+|{PROGRAMS})(?![\w-])", rest):
        return Ran(program[1])
    named = re.match(rf" (?:the|an?|your|all) {MODIFIERS}\S+(?= (?:{FUNCTION_WORD}|again)\b|$)", rest)
    if named and (work := work_named_in(named[0])):
        return Performed(work, succeeded=False)
    # A bare "it" may be a verifier that the configuration lists.
    return Did("tried_out")


def _unnamed_change(verb: str, rest: str, wording: Wording) -> Claim | None:
    """With no file named, only its object tells work on the project from work on the answer's own text."""
    if verb == "made" and not re.search(r"\b(?:changes?|edits?|fix(?:es)?|updates?|commit|backup)\b", rest):
        is_remade = rest.startswith(" the ") and is_about_software(rest, wording)
        return _reworked(verb, rest, wording) if is_remade else None
    if thing := re.match(rf" (?:\S+ ){{0,3}}?({_THINGS})\b", rest):
        if re.search(rf"\bfiles?\b| in (?:the )?(?:{FILE}|{_WORK})", rest):
            return Changed()
        if verb in ("created", "made") and (work := work_named_in(thing[1])):
            return Performed(work)
        return Did("achieved" if verb in ("created", "made", "set", "set up") else "worked")
    mends = verb in ("fixed", "patched", "saved") and re.match(rf" (?:it|that|them|this|{QUOTED})( |$)", rest)
    if mends or re.search(rf"\b{_WORK}\b|\b(?:in|to|from) (?:the )?{FILE}", rest):
        return Changed()
    return _reworked(verb, rest, wording)
