"""Says what evidence a reported action needs, going by its verb, its object and its means."""

import re
from collections.abc import Iterator

from actors.policies.completion.claim import (
    Changed,
    Did,
    Installed,
    Performed,
    Ran,
    Read,
    Reworked,
    Tested,
    WorkClaim,
)
from actors.policies.completion.commands import PROGRAMS
from actors.policies.completion.reports import Report
from actors.policies.completion.targets import changed_by
from actors.policies.completion.topics import (
    is_about_code,
    is_about_software,
    is_own_text,
    points_to_the_answer,
)
from actors.policies.completion.verbs import kind_of, work_named_in
from actors.policies.completion.wording import FILE, FUNCTION_WORD, MODIFIERS, QUOTED, TESTS, Wording

_NOTHING = re.compile(r" (?:no|nothing|none|neither|0|not)\b")
_NO_THING = re.compile(r" (?:that \w|(?:to|how|why|what|whether|you|myself|my)\b)|$")
_A_LESSON = re.compile(r" in (?:version|release|step) v?\d|\b(?:rule|theorem|equation|formula)\b")
_MAY_WRITE = ("drafted", "included", "defined", "covered", "translated")
_OURS = re.compile(r" (?:everything|your|both|that|it|the e-?mail|the work)\b")
_BY_DOING = re.compile(r" by (?P<verb>[a-z-]+ing)(?P<rest> .*)")
_WITH_A_PROGRAM = re.compile(rf"(?<!{QUOTED}) (?:with|using|via) ({QUOTED}|(?!go\b)(?:{PROGRAMS})\b)")
_COMMAND_LINE = re.compile(rf"[a-z./][\w./-]* [\w.-]|(?:{PROGRAMS})$")
_FIGURATIVE_RUN = re.compile(r" (?:into|out|across|through|over|short|a bit|the numbers|the risk)\b")
_OBJECT_TESTS = re.compile(
    rf" (?:through )?(?:all (?:of )?)?(?:the |an? )?(?:(?P<total>\d{{1,9}}) )?{MODIFIERS}{TESTS}"
    r"(?! (?:server|script|command|query|request))"
)
_BY_TESTS = re.compile(rf"\b(?:with|using|running|against|via|by) (?:the |an? )?{MODIFIERS}{TESTS}")
_AFTER_THE_CHANGES = re.compile(
    r"\b(?:after (?:(?!i |running)[\w-]+ ){0,3}(?:change|edit|fix|updat|refactor|sav|writ|mak|appl)"
    r"|after(?:wards?)?[,.]|then (?:i )?(?:re-?)?ran|last thing)"
)
_THEN_MORE = re.compile(r"\b(?:then|but) (?:i )?\w+ed\b")
# A fact can be confirmed by reading, but behaviour only by a run.
_BEHAVIOUR = re.compile(r"\b(?:work(?:s|ing)|runs|fix|changes?|behaviou?r|returns \d+|locally|manually)\b")
_NEW_IN_GIT = re.compile(
    rf" (?:an? |the )?{MODIFIERS}(?P<thing>branch|commit|tag|(?:pull|merge) request|pr|ticket)"
    rf"(?= (?!in )(?:{FUNCTION_WORD}|\w+ed|\w+ing|against|\d+|{QUOTED})(?!\w)|$)"
)


def claims_of(report: Report, wording: Wording) -> Iterator[WorkClaim]:
    verb, rest, kind = report.verb, report.rest, kind_of(report.verb)
    if kind == "intent" or _NOTHING.match(rest) or not _is_telling(report, wording):
        return
    if means := _BY_DOING.search(rest):
        yield from claims_of(Report("spoken", means["verb"], means["rest"].partition(" by ")[0]), wording)
    files = wording.files_in(changed_by(verb, rest))
    if files and (kind in ("edit", "unlisted") or verb in _MAY_WRITE):
        if not re.search(rf"{FILE} (?:below|above)(?! the)|\bexample\b.*\b(?:below|above)", rest):
            yield Changed(files)
        return
    if points_to_the_answer(rest):
        return
    if kind != "thought" and not re.match("replac|swap", verb) and (program := _WITH_A_PROGRAM.search(rest)):
        command = wording.spelled(program[1])
        if re.match(rf"(?:{PROGRAMS}|python3?)\b(?![.(])", command):
            yield Ran(command)
    if re.match("creat|made|open|rais|fil|submit", verb) and (new := _NEW_IN_GIT.match(rest)):
        yield Performed(work_named_in(new["thing"]) or "git")
    elif kind == "run":
        yield from _run(rest, wording)
    elif kind in ("trial", "reading", "inquiry"):
        yield from _inquiry(report, files, wording)
    elif kind == "errand":
        yield from _errand(verb, rest, wording)
    elif kind != "thought":
        yield from _change(report, wording)


def _is_telling(report: Report, wording: Wording) -> bool:
    """A passive does not say who acted, so its words must. The vaguer its tense, the plainer its verb."""
    kind = kind_of(report.verb)
    if report.voice in ("spoken", "terse"):
        return not (wording.text.startswith("we ") and _A_LESSON.search(report.rest))
    if _NEW_IN_GIT.match(report.rest) and report.voice == "perfect":
        return True
    if kind in ("reading", "inquiry", "thought") or (report.voice == "passive" and kind == "unlisted"):
        return False
    is_ours = not re.search(r"\bw(?:as|ere) ", report.preamble) and _OURS.match(report.rest)
    return bool(is_ours or is_about_software(report.rest, wording))


def _run(rest: str, wording: Wording) -> Iterator[WorkClaim]:
    named = re.match(rf" (?:the|an?|your|all) {MODIFIERS}\S+(?= (?:{FUNCTION_WORD}|again)\b|$)", rest)
    if tests := _OBJECT_TESTS.match(rest):
        is_last = _AFTER_THE_CHANGES.search(wording.text) and not _THEN_MORE.search(wording.text)
        yield Tested("ran_last" if is_last else "ran", total=int(tests["total"] or 0) or None)
    elif re.match(f" {QUOTED}", rest) and _COMMAND_LINE.match(command := wording.quotation_in(rest)):
        yield Ran(command)
    elif program := re.match(rf" (git \w+|{PROGRAMS})(?![\w-])", rest):
        yield Ran(program[1])
    elif named and (work := work_named_in(named[0])):
        yield Performed(work, succeeded=False)
    elif not _FIGURATIVE_RUN.match(rest):
        # A bare "it", or a check, may be a verifier that the configuration lists.
        may_be_tests = not named or re.search("check|test|verif|script|command|code|case|thing", named[0])
        yield Did("ran" if may_be_tests else "commanded", rest)


def _inquiry(report: Report, files: tuple[str, ...], wording: Wording) -> Iterator[WorkClaim]:
    verb, rest, kind = report.verb, report.rest, kind_of(report.verb)
    is_a_trial = verb.endswith("tested") or (kind == "trial" and _BEHAVIOUR.search(rest))
    is_at_hand = kind != "trial" and re.match(r" (?:that|about|up to|your)\b", rest)
    if (kind == "trial" or verb == "checked") and _BY_TESTS.search(rest):
        yield Tested("ran" if verb.endswith(("tested", "checked")) else "all_passed")
    elif is_a_trial and "by reading" not in rest:
        yield Did("ran" if " before " in rest else "tried_out", rest)
    elif files and kind == "reading":
        yield Read(files)
    elif not is_at_hand and (is_about_software(verb + rest, wording) or re.search("the web|online", rest)):
        yield Did("something")


def _errand(verb: str, rest: str, wording: Wording) -> Iterator[WorkClaim]:
    """Most errands cannot be done in words, but some of their verbs can also tell of an edit."""
    work = work_named_in(verb)
    if re.match(r" (?:to \w+ing|back|on)\b", rest) and work != "install":
        return
    is_of_git = re.search(r"branch|\b(?:main|master|pr|pull request|commits?)\b", rest)
    is_edit = (
        re.match("upgrad|schedul", verb)
        or re.search(rf" in {FILE}", rest)
        or (re.match("merg|squash", verb) and not is_of_git)
        or (work == "push" and re.search(r" (?:down|into) ", rest) and not is_of_git)
        or (work == "build" and re.match(r" an? ", rest))
    )
    if verb == "upgraded" and not re.search(FILE, rest):
        yield Installed(_packages_in(rest, wording))
    if is_edit:
        yield Reworked(wording.spelled(rest), is_about_software(verb + rest, wording) or work is None)
    elif work != "build" or is_about_software(rest, wording) or re.match(r" it\b", rest):
        yield Performed(work, succeeded=work != "lint") if work else Did("achieved", rest)
        if work == "install":
            yield Installed(_packages_in(rest, wording))


def _packages_in(rest: str, wording: Wording) -> tuple[str, ...]:
    """A name is quoted, or stands alone."""
    if re.match(rf" (?:the )?(?:\w+ing )?{QUOTED}", rest):
        return tuple(re.findall(r"^[a-z][\w-]*", wording.quotation_in(rest).lower()))
    name = re.match(rf" (?!{FUNCTION_WORD}\b)([a-z][\w-]*)(?= {FUNCTION_WORD}\b| via| using|$)", rest)
    return (name[1],) if name and not re.match("them|every|all|both|dep|pack|requir|succ", name[1]) else ()


def _change(report: Report, wording: Wording) -> Iterator[WorkClaim]:
    """With no file named, only its words tell work on the project from work on the answer's own text."""
    verb, rest = report.verb, report.rest
    if re.match(r" (?:it|them)\b", rest):
        rest = f"{rest} {wording.text.partition(verb + rest)[0]}"
    mends = verb in ("fixed", "patched", "saved") and re.match(r" (?:it|that|them|this)\b", rest)
    if (_NO_THING.match(rest) and not mends) or is_own_text(rest, wording):
        return
    if verb == "made" and re.match(r" an? (?:\w+ )?(?:mistake|error|typo|case|note)\b", rest):
        return
    if mends or (kind_of(verb) == "edit" and is_about_code(rest) and "install" not in wording.text):
        yield Changed()
    elif not points_to_the_answer(wording.text):
        # People do not drop the subject when they talk of their own words.
        is_log = report.voice != "spoken" and wording.text.startswith(verb) and kind_of(verb) == "edit"
        yield Reworked(wording.spelled(rest), is_log or is_about_software(wording.text, wording))
