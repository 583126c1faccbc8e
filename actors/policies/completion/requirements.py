"""Reads from the user's words which files must change and whether tests must run."""

import re
from collections.abc import Sequence

from actors.policies.completion.file_names import is_among
from actors.policies.completion.lead_in import LeadIn
from actors.policies.completion.sentences import Splitter
from actors.policies.completion.targets import changed_by
from actors.policies.completion.wording import FILE, MODIFIERS, QUOTED, TESTS, THING, Clause, Wording

MAX_FILES = 64
READ_AT_EACH_END = 32768
"""Of a longer message only this many characters at each end are read. The middle is pasted material."""

_COURTESY = re.compile(
    r"(?:(?:please|pls|kindly|also|now|just|first|next|finally|lastly|afterwards|actually|instead|ok|okay"
    r"|quickly|simply|only|go ahead|let's|try to|help me(?: to)?|(?:can|could|would|will) you(?: mind)?"
    r"|(?:i|we)(?: need| want|'d like| would like) you to|(?:you|we) (?:must|should|need to|have to)"
    r"|(?:make|be) sure (?:to|you)|remember to|(?:don't|do not) forget to|your (?:task|job) is to"
    r"|hey|hi|maybe|go|(?:it would|it'd) be (?:great|nice) to|(?:i|we)(?: want"
    r"|'d like) to have you|time to)\b ?)*"
)
_CHANGE = re.compile(
    r"(create|write|add|update|edit|modify|change|fix|rewrite|refactor|implement|append|delete|remove|rename"
    r"|move|copy|save|generate|replace|insert|patch|put|set|bump|correct|convert|export|store|overwrite"
    r"|extend|adjust|make(?! sure)|touch|repair|translate|clean up|populate"
    r"|do the same|build(?= (?:me |us )?an? )|give(?= the .* an? .* in )|get rid of|take out|strip|prune"
    r"|swap|migrate|upgrade|tweak|tidy|simplify|rework|redo|restructure|reorgani[sz]e|reorder|reformat"
    r"|annotate|comment out|uncomment|extract|hook up|enable|disable|turn (?:on|off)|reduce|improve"
    r"|optimi[sz]e|speed up|harden|tighten|moderni[sz]e|shorten|expand|flesh out|fill (?:in|out)|define"
    r"|scaffold|regenerate|recreate|restore|revert|amend|revise|prepend|introduce|whip up"
    # These may be nouns, as in "port 80 is set in a.conf", unless an object plainly follows.
    r"|(?:drop|switch|port|sort|format|document|split|merge|inline|wire|increase|decrease"
    r"|raise|lower|pin|draft"
    r"|dump|record|wrap|cover|mention|register|expose)(?= (?:(?:the|an?|all|it|this|that|these|them|my|our"
    rf"|up)\b|{FILE}|{QUOTED})))\b(.*)"
)
_OTHER_ACTION = re.compile(r"(?:run|execute|install|commit|push|deploy|send|clean|build|restart|wipe)\b")
_WANTS_CHANGE = re.compile(
    rf"({FILE}+) (?:needs?|must|should|has|have) (?:to )?(?:be )?"
    r"(?:updat|chang|creat|fix|edit|modifi|rewrit|refactor|delet|remov|renam|clean)\w+"
    rf"|(?:i|we)(?: need| want|'d like) (?:an? (?:new )?(?:file|script|module) (?:called |named )?|a new )"
    rf"({FILE}+)|(?:i|we)(?: need| want|'d like) {FILE}+ (?:to (?!be (?:expl|rev|read|check)|stay|remain)"
    r"|(?:updat|chang|fix|creat))"
)
_PART_NEEDS_CHANGE = re.compile(
    rf"(?:the|this|that) {MODIFIERS}\S+ (?:in|of) ({FILE}+) (?:needs?|must|has|have) (?:to )?be "
    r"(?!explain|review|check|read|discuss|understood|test|examin|inspect|\w+ing\b|caus"
    r"|relat|us|ignor|preserv)"
    r"\w+ed\b"
)
# An order may name its means or its moment first: "use a.py to create b.py", "test after you fix b.py".
_INNER_ORDER = re.compile(r"^use .{1,80}? to (?=\w)|\b(?:after|once) you ")
_SOME_TESTS = rf"(?:all (?:of )?)?(?:the |that the |that all |that )?{MODIFIERS}{TESTS}"
_RUN_TESTS = re.compile(
    r"(?:(?:re-?)?(?:run|running|execute)|kick off|fire off|launch"
    rf"|trigger) {_SOME_TESTS}(?! (?:server|data|plan|script))"
    rf"|give {_SOME_TESTS} (?:a|another) (?:\w+ )?(?:run|go|spin)"
    rf"|(?:see|check|verify|confirm) (?:if|whether) {_SOME_TESTS}(?: all| still| now)* pass"
    rf"|run {FILE}+ (?:with|using|under) {TESTS}"
    rf"|(?:make sure|ensure|verify|confirm|check|get|make) {_SOME_TESTS}(?: all| still| are| is| to)* "
    rf"(?:pass|green)|{_SOME_TESTS} (?:must|need to|have to) (?:still )?(?:pass|be run)"
    rf"|(?:test|verify|check) .{{0,40}}?(?:with|using|by running) {_SOME_TESTS}"
)
_RUN_THEM = re.compile(r"(?:re-?)?run (?:them|it)\b")
_NEGATION = re.compile(
    r"(?:(?:you |i )?(?:don't|do not|never|must not|mustn't|shouldn't|should not|needn't|not|no longer)"
    r"(?: (?:need|have|want you|bother) to| bother| need| want)?|(?:there's |there is )?no need (?:to|for)"
    r"|no|skip|forget(?: about)?|never mind|cancel|scrap|leave(?=.* (?:alone|untouched|unchanged|as)"
    r"| that 1)) "
)
_WITHDRAWN_FILES = re.compile(rf"(?:\w+ )?(?:the )?(?:file )?({FILE}+)(?!')")
_WITHDRAWN_TESTS = re.compile(rf"(?:(?:re-?)?run(?:ning)? |with )?(?:all )?(?:the |any |those )?{TESTS}")
_ON_THE_TOPIC = re.compile(
    r" (?:it|that|them|1)(?: up)?(?: please| for me)?$| (?:it|that) (?:to|so)\b|.*\b(?:(?:that|this"
    r"|the same) file|there|(?:to|in|from) it)\b"
)
# What follows "and" in "fix the trap in a.js and the colour in b.css" shares its verb.
_ANOTHER_OBJECT = re.compile(rf"{FILE}+|(?=the |an? ){THING}(?<=(?:in|to) {FILE})")
_RENAMES = re.compile(rf"(?:(?:call|name) it|use(?= {FILE}+ instead)) ({FILE}+)")
_WITHDRAWS_ALL = re.compile(
    r"(?:never ?mind|(?:forget|cancel|scratch|scrap|ignore|disregard|hold off on|don't do|skip"
    r"|drop) (?:all (?:of )?)?(?:that|it|this|everything|(?:my|the) (?:last|previous|earlier) \w+))$"
)
_INSTEAD_OF = re.compile(rf"(?:instead of|rather than) (?:\w+ing )?({FILE}+)")
_CONDITION = re.compile(
    r"(?<!see )(?<!check )(?<!me )(?<!know )(?<!even )\bif\b(?! you (?:don't mind|please|would))"
    r"|\b(?:unless|otherwise|in case|whenever|as needed|optionally)\b"
    r"|^(?:when|once) (?!(?:you(?:'re| are|'ve| have)? |that's |that is |it's )?(?:done|finish|ready))"
)
_ONLY_TALK = re.compile(
    r"\b(?:how (?:to|do|does|can|would|should|i|you|we)|what (?:would|happens)|would happen|whether)\b"
    r"|^(?:why|should (?:i|we)|(?:can|do|did) i|did you|is it|suppose|imagine|pretend|e\.g"
    r"|for (?:example|instance))|\b(?:example$|(?<!which )(?<!that )(?:says?|said|told me|asks?|asked me)\b)"
)
_HAS_SUBJECT = re.compile(r"(?:i|we|he|she|they|it|people|users|the \w+ (?:will|can|should))\b")
_IN_FILE = re.compile(rf"(?:in|inside|open) (?:the file )?({FILE}+)$")
# An "if" in here belongs to what the file is to do, not to the order.
_DESCRIPTION = re.compile(rf"(?<={FILE}) (?:that|which|to|so)\b.*")
_MAY_MATTER = re.compile(r"[a-zA-Z]{2}")


class Requirements:
    def __init__(self, verifiers: Sequence[str] = ()) -> None:
        self._verifiers = verifiers
        self.files: list[str] = []
        self.tests = False
        self.some_action = False
        """Something was to be done, though no rule can check what."""
        self._topic: tuple[str, ...] = ()
        """The file last spoken of, which "it" would mean."""
        self._spoke_of_tests = False

    def hear(self, message: str) -> None:
        splitter, lead_in, self._spoke_of_tests = Splitter(), LeadIn(), False
        message = _both_ends(message)
        for command in map(re.escape, self._verifiers):
            message = re.sub(rf"(?<=[Rr]un )(?:`{command}`|{command}(?![\w-]))", "the tests", message)
        for piece in (*splitter.feed(message), *splitter.finish()):
            if piece.kind == "verbatim":
                lead_in.end()
            elif _MAY_MATTER.search(piece.text):
                wording, introduction = Wording(piece.text), lead_in.over(piece.text)
                if not _sets_aside(introduction):
                    self._read(wording, introduction)
                lead_in.note(wording.text)
                self._topic = wording.files_in(wording.text)[-1:]
            elif piece.text == "\n":
                lead_in.break_line()

    def _read(self, wording: Wording, introduction: str) -> None:
        if re.match(FILE, wording.text) and (change := _CHANGE.match(_bare(introduction))):
            self._require(wording.files_in(changed_by(change[1], wording.text)))
        self._spoke_of_tests |= bool(re.search(rf"\b{TESTS}", wording.text))
        clauses = wording.clauses()
        place, changing, negated, narrating = "", False, False, False
        for clause, following in zip(clauses, [*clauses[1:], None], strict=False):
            order = _as_imperative(clause.text)
            if changing and clause.joint in ("and", ",", ", and", ":") and _ANOTHER_OBJECT.fullmatch(order):
                order = f"change {order}"
            changing = bool(_CHANGE.match(order))
            if _CONDITION.search(_DESCRIPTION.sub("", order)) or _is_conditioned_by(following):
                return
            continues = clause.joint in ("and", "or", "and then") and clause.text in order
            narrating = bool(_HAS_SUBJECT.match(order)) or (narrating and continues)
            negation = _NEGATION.match(order)
            negated = bool(negation) or (negated and clause.joint == "or")
            if _WITHDRAWS_ALL.match(order):
                self.files, self.tests, self.some_action = [], False, False
            elif re.fullmatch(f"drop {FILE}", order) and is_among(wording.files_in(order)[0], self.files):
                self._drop(wording.files_in(order))
            elif negated:
                self._withdraw(wording, order[negation.end() if negation else 0 :])
            elif wanted := _WANTS_CHANGE.match(order):
                self._require(wording.files_in(wanted[0]))
            elif wanted := _PART_NEEDS_CHANGE.match(order):
                self._require(wording.files_in(wanted[1]))
            elif not narrating:
                self._obey(wording, order, place)
                if _is_order(order) and (inner := _INNER_ORDER.search(order)):
                    self._obey(wording, order[inner.end() :], place)
            if _ONLY_TALK.search(order) and not _CHANGE.match(order):
                return
            self._topic = wording.files_in(order)[-1:] or self._topic
            place = located[1] if (located := _IN_FILE.match(order)) else place

    def _obey(self, wording: Wording, order: str, place: str) -> None:
        if _RUN_TESTS.match(order) or (_RUN_THEM.match(order) and self._spoke_of_tests):
            self.tests = True
        elif change := _CHANGE.match(order):
            self.some_action = True
            files = wording.files_in(changed_by(change[1], change[2]) or place)
            if not files and _ON_THE_TOPIC.match(change[2]):
                files = self._topic
            if replaced := _INSTEAD_OF.search(wording.text):
                self._drop(wording.files_in(replaced[1]))
            elif files and re.search(r"\binstead\b(?! of)", wording.text):
                del self.files[-1:]
            self._require(files)
        elif (renamed := _RENAMES.match(order)) and self.files:
            replaced = _INSTEAD_OF.search(wording.text)
            self._drop(wording.files_in(replaced[1]) if replaced else self._topic)
            self._require(wording.files_in(renamed[1]))
        elif _OTHER_ACTION.match(order):
            self.some_action = True

    def _withdraw(self, wording: Wording, order: str) -> None:
        if _WITHDRAWN_TESTS.match(order) or order == "run them":
            self.tests = False
        elif order in ("create it", "write it", "change it", "touch it", "that 1"):
            self._drop(self._topic)
        elif (files := _WITHDRAWN_FILES.match(order)) and not re.match(r"delete|remove|break|run", order):
            self._drop(wording.files_in(files[1]))

    def _require(self, names: tuple[str, ...]) -> None:
        self.files = list(dict.fromkeys([*self.files, *names]))[:MAX_FILES]

    def _drop(self, names: tuple[str, ...]) -> None:
        self.files = [path for path in self.files if not any(is_among(name, [path]) for name in names)]


def _bare(clause: str) -> str:
    return _COURTESY.sub("", clause, count=1)


def _as_imperative(clause: str) -> str:
    """The order in "please fix a.py" and in "would you mind fixing a.py"."""
    order = _bare(clause)
    gerund = re.match(r"(\w+)ing\b", order)
    if not (gerund and "mind" in clause.removesuffix(order)):
        return order
    orders = (verb + order[gerund.end() :] for verb in (gerund[1], f"{gerund[1]}e", gerund[1][:-1]))
    return next(filter(_CHANGE.match, orders), order)


def _is_order(clause: str) -> bool:
    starts_as_one = clause.startswith("use ") or _RUN_TESTS.match(clause) or _OTHER_ACTION.match(clause)
    return bool(starts_as_one and not _ONLY_TALK.search(clause))


def _is_conditioned_by(following: Clause | None) -> bool:
    """As in "create a.py, if needed", but not in "create a.py, and if that fails, stop"."""
    if following is None or following.joint not in (",", "(", ", but", "but"):
        return False
    return bool(_CONDITION.match(following.text.removeprefix("only ")))


def _sets_aside(introduction: str) -> bool:
    return bool(
        _CONDITION.search(introduction)
        or _ONLY_TALK.search(introduction)
        or re.search(r"\b(?:examples?|explain|don't|do not|never|wrote|summari[sz]e)\b", introduction)
    )


def _both_ends(message: str) -> str:
    if len(message) <= 2 * READ_AT_EACH_END:
        return message
    tail = len(message) - READ_AT_EACH_END
    crosses_a_fence = message.count("\n```", READ_AT_EACH_END, tail) % 2
    return message[:READ_AT_EACH_END] + ("\n```\n" if crosses_a_fence else "\n") + message[tail:]
