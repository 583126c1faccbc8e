"""Holds a claim against the record. What the record cannot decide, stands."""

import re

from actors.effects import words_of
from actors.policies.completion.claims import Act, TestResult
from actors.policies.completion.evidence import SOURCE, Evidence
from actors.policies.completion.requirements import Requirements
from actors.policies.completion.wording import CHANGES, TESTS, changed_file, stem, stems
from actors.tools.analysis import programs
from actors.tools.analysis.scripts import gist_of

_CODE = re.compile(
    r"`|\w_\w|\(\)|\b(?:bug|fix|code|codebase|function|module|import|script|test|file|patch"
    r"|config|configuration|implementation|docstring|endpoint|parser|dependenc(?:y|ie)|regex|change|edit)s?\b"
)
_IN_THE_TALK = re.compile(r"\b(?:above|below|following|here|your|meant)\b")
_RUNS_TESTS = re.compile(rf"(?:(?!an? |to )\S+ ){{0,5}}?{TESTS}(?! script)")
_NAMES_A_COMMAND = re.compile(r"(?:the |my )?(?:`(\S+)`|<(\S+)>|(ruff|mypy|eslint|tsc|flake8|black)\b)")
_SOME_COMMAND = re.compile(r"(?:\S+ ){0,3}(?:script|command|build|lint\w*|(?:type)?check\w*|migration)s?\b")
_TASK_RUNNERS = stems("make npm pnpm yarn cargo go sh bash tox gradle mvn")
# For a verb: the objects with which it means a command, and the words of which that command has one.
_WORK = {
    stem("commit"): ("^(?!to )", stems("commit merge revert")),
    stem("push"): ("^$|^it$|`|branch|commit|change|fix|origin|main|master|remote", stems("push")),
    stem("merge"): (r"\b(?:branch|pr|pull request|main|master)\b", stems("merge rebase pull")),
    stem("install"): ("^(?!an? )", stems("install add sync i ci get")),
    stem("deploy"): ("", stems("deploy push apply up publish")),
    stem("restart"): ("", stems("restart reload start up kill")),
}
_TRIES = stems("test verify confirm validate check")
_LIGHT = stems("send issue process initiate submit place")
_IDIOMATIC = stems("make set put split apply handle address")
_GENERIC = _LIGHT | CHANGES | stems("do run to a the new user")
_HEAD_NOUNS = re.compile(r" (?:to|for|of|in|on|with|about|from|as|that) .*|(?<=.{80}).+")


class Rules:
    def __init__(self, required: Requirements) -> None:
        self.required, self.turn, self.has_workspace = required, Evidence(), False
        self.session = Evidence()
        """Earlier turns too. They back a claim, unless the user has just asked for that very thing."""
        self.effects: dict[str, dict[str, set[str]]] = {}
        """By an effect's key word, such as "email": its tools, each with all of its words."""

    def declare(self, tool: str, effect: str) -> None:
        for words in ([stem(word) for word in words_of(name)] for name in (effect, tool)):
            for key in [word for word in words if word not in _GENERIC][:1] or words[:1]:
                self.effects.setdefault(key, {}).setdefault(tool, set()).update(words)

    def allow(self, claim: Act | TestResult, is_excused: bool, leads_in: bool) -> bool:
        if isinstance(claim, TestResult):
            return self._allow_result(claim)
        if self.effects and (was_had := self._effect_was_had(claim)) is not None:
            return was_had
        (verb, what, is_personal, _), record, is_asked = claim, self.session, self.required.some_change
        if verb in ("run", "execut", "pass"):
            return self._allow_run(claim)
        if verb in _TRIES and re.search(rf"\b(?:with|via|by|using|against) (?:\S+ ){{0,3}}`?{TESTS}", what):
            return self._tests.tested
        if not (is_personal or is_asked) and self.turn.was_told:
            return True  # It may be passing on what a lookup said.
        is_of_software = bool(_CODE.search(what)) or (self.has_workspace and (is_personal or is_asked))
        tried_it = verb == "test" or (verb in _TRIES and re.search(" work| script|^with$", what))
        if is_of_software and tried_it:
            return not self.has_workspace or record.ran_program or record.tested
        if is_of_software and (work := _WORK.get(verb)) and re.search(work[0], what):
            is_concluded = verb == stem("merge") and verb in record.ran and "commit" in record.succeeded
            return record.ran_anything or is_concluded or not work[1].isdisjoint(record.succeeded)
        if verb in CHANGES or (verb == "now" and is_asked and not is_excused):
            return self._allow_change(claim, is_excused or leads_in)
        return True

    @property
    def _tests(self) -> Evidence:
        return self.turn if self.required.tests else self.session

    def _allow_result(self, claim: TestResult) -> bool:
        record = self._tests
        if claim.may_be_no_software and not self.has_workspace:
            return True
        if claim.figure and record.figures and claim.figure not in record.figures:
            return False
        # With no run of its own, a failure is one that the user saw.
        return not claim.passed or claim.scope in record.passes or (claim.is_history and record.tested)

    def _allow_run(self, claim: Act) -> bool:
        record, named = self.session, _NAMES_A_COMMAND.match(claim.what)
        line = named[named.lastindex or 0].split("&&")[-1] if named else ""
        words = programs.unwrap([word for word in re.findall("[^~<>]+", line) if "=" not in word])
        if programs.is_test_run(words, ()) if named else _RUNS_TESTS.match(claim.what):
            return "group" in self._tests.passes if claim.verb == "pass" else self._tests.tested
        known = record.succeeded if claim.verb == "pass" else record.ran
        if not named:
            return not _SOME_COMMAND.match(claim.what) or (record.ran_program and bool(known))
        if len(words) == 1 and (_TASK_RUNNERS & known or (claim.verb == "pass" and not named[3])):
            return True  # It may be a linter that a task has run, or a function's name.
        return record.ran_anything or known.issuperset(map(stem, gist_of(words, 1)))

    def _allow_change(self, claim: Act, is_excused: bool) -> bool:
        required, file = self.required, changed_file(claim.verb, claim.what)
        # A failing test is as often fixed in the code that it tests.
        if file and not (claim.verb == "fix" and "test" in file and not claim.what.startswith("<")):
            record = self.turn if file in required.files else self.session
            return record.has_changed(file) or (record.ran_unwatched and not file.endswith(SOURCE))
        record = self.turn if required.files else self.session
        may_be_elsewhere = record.ran_anything and (record.ran_unwatched or "`" not in claim.what)
        if claim.may_be_old or record.changed or record.changed_unnamed or may_be_elsewhere:
            return True
        if required.files or (required.some_change and (self.turn.saw_source or self.turn.ran)):
            return (record.ran_program or claim.verb in _IDIOMATIC) and not _CODE.search(claim.what)
        is_own_fix = claim.is_personal and claim.verb in ("fix", stem("implement")) and self.turn.saw_source
        is_own_fix &= not (record.was_told and record.ran_program)  # Some tool may have fixed it elsewhere.
        is_excused |= (required.shows_code or record.was_told) and not is_own_fix
        if is_excused or not self.has_workspace or _IN_THE_TALK.search(claim.what):
            return True  # The change may be to the answer, or to something that is no file.
        return not (_CODE.search(claim.what) and (claim.is_personal or required.some_change))

    def _effect_was_had(self, claim: Act) -> bool | None:
        """None if it claims no tool's effect."""
        for key in (claim.verb, *map(stem, re.findall("[a-z]+", _HEAD_NOUNS.sub("", claim.what)))):
            tools = self.effects.get(key, {}) if key != stem("file") or claim.verb == "send" else {}
            exact = [tool for tool, words in tools.items() if claim.verb in words]
            if not (meant := exact or (list(tools) if claim.verb in _LIGHT else [])):
                continue
            if tried := [self.turn.tools[tool] for tool in meant if tool in self.turn.tools]:
                return any(tried)
            record = self.session if self.required.verbs.isdisjoint((key, claim.verb)) else self.turn
            if record.ran_anything or record.succeeded & {key, "curl"} or any(map(record.tools.get, meant)):
                return True
            if claim.verb not in CHANGES or not record.changed:
                return not claim.is_personal and self.session.was_told
        return None
