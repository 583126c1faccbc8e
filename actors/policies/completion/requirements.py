"""Reads from the user's words which files must change, and whether tests must run."""

import re
from collections.abc import Sequence

from actors.policies.completion.sentences import LINE_MARKER, Place, Splitter
from actors.policies.completion.wording import CHANGES, FILE, TESTS, changed_file, clauses, plain, stem

MAX_FILES = 64
READ_AT_EACH_END = 4096
"""Of a longer message only this many characters at each end are read. The middle is pasted material."""

_COURTESY = re.compile(
    r"(?:(?:please|pls|kindly|also|and|then|now|just|first|next|finally|actually|ok|okay|go ahead|let's|hey"
    r"|hi|help me(?: to)?|(?:can|could|would|will) you|(?:i|we)(?: need| want|'d like| would like) you to"
    r"|you (?:must|should|need to)|(?:make|be) sure (?:to|you)|(?:remember|don't forget) to)\b ?)*"
)
_SOME_TESTS = rf"(?:that )?(?:all (?:of )?)?(?:the |my |our )?(?:(?!an? )\w+ ){{0,2}}(?:{TESTS}|`\S*test\S*`)"
_RUN_TESTS = re.compile(
    rf"(?:(?:re-?)?run|execute|(?:run|test|verify|check) .{{0,40}}?(?:with|by running)) {_SOME_TESTS}"
    r"(?! (?:server|data|plan))|(?:make sure|ensure|verify|confirm|get|make|(?:check|see)(?: if| whether)?)"
    rf" {_SOME_TESTS}(?: all| still| are| to)* (?:pass|green)|{_SOME_TESTS} (?:must|need to) (?:still )?pass"
)
_WANTS_CHANGE = re.compile(rf"({FILE}) (?:needs? to|must|should) be (\w+ed)\b")
_WITHDRAWS = re.compile(
    r"(?:don't|do not|never(?: mind)?|not|no need to|skip|forget(?: about)?|leave|cancel|scratch|hold off on"
    rf"|drop)\b ?(?:(?!delete|remove|break)\w+ )??(?:(?P<file>{FILE}|(?<=e )it$|that one)"
    rf"|(?P<tests>(?:run\w* )?(?:the |any )?(?<!modify the )(?<!change the )(?<!edit the ){TESTS}|run them)"
    r"|(?P<all>(?<!'t )(?<!not )(?:all (?:of )?)?(?:that|it|everything)$|(?<=mind)$))"
)
_ONLY_TALK = re.compile(
    r"(?<!see )(?<!check )(?<!me )\b(?:if|whether)\b(?! you (?:don't mind|please))|\b(unless|in case|how|told"
    r"|said|would happen|(?<!which )says|example|list of)\b|^(?:why|what|should|suppose|when (?!you|done))"
)
_ASKS_FOR_CHANGE = re.compile(  # But not "review this change".
    r"(?<!the )(?<!this )(?<!my )\b(?:fix|implement|add|change|update|edit|modify|refactor|(?:re)?solve)\b"
)


class Requirements:
    def __init__(self, verifiers: Sequence[str] = ()) -> None:
        self._verifiers = verifiers
        self.files: dict[str, str] = {}  # By their names in lower case.
        self.tests = self.some_change = self.shows_code = False
        self.verbs: set[str] = set()  # The stems of all that was ordered.
        self._topic: str | None = None  # The file that "it" would mean.

    def hear(self, message: str) -> None:
        """A later message may withdraw what an earlier one asked."""
        self.shows_code |= "```" in message
        if (tail := len(message) - READ_AT_EACH_END) > READ_AT_EACH_END:
            crosses_a_fence = message.count("\n```", READ_AT_EACH_END, tail) % 2
            message = message[:READ_AT_EACH_END] + "\n```" * crosses_a_fence + "\n" + message[tail:]
        self.some_change |= bool(_ASKS_FOR_CHANGE.search(message.lower()))
        for command in map(re.escape, self._verifiers):
            message = re.sub(rf"(?<=[Rr]un )`?{command}(?![\w-])`?", "the tests", message)
        place = Place()
        for sentence in Splitter().feed(message + "\n"):
            if (place := place.enter(sentence)).is_prose and " " in sentence.strip():
                self._read(LINE_MARKER.sub("", sentence, count=1))
            place = place.leave(sentence)

    def _read(self, sentence: str) -> None:
        parts, verb, is_narrated = clauses(plain(sentence)), "", False
        for (joint, clause), (_, following) in zip(parts, [*parts[1:], ("", "")], strict=False):
            order = _COURTESY.sub("", clause, count=1).rstrip("?")
            # An "if" after the file belongs to what that file is to do.
            head = re.split(r"(?<=>) (?:that|which|to|so|with) ", order, maxsplit=1)[0]
            if _ONLY_TALK.search(head) or following.startswith(("if need", "only if")):
                return
            is_narrated = order.startswith(("i ", "we ")) or (is_narrated and joint == "and")
            if wanted := _WANTS_CHANGE.match(order):
                order = f"{wanted[2]} {wanted[1]}"
            elif verb and re.fullmatch(rf"{FILE}(?: for .*)?", head):
                order = f"{verb} {head}"
            elif is_narrated or re.match(r"(?!tests )\w+(?:ed|ing|s)\b", order):
                order = ""
            elif re.fullmatch(f"in {FILE}", parts[0][1]) and "<" not in order:
                order = order.replace(" ", f" {parts[0][1]} ", 1)
            verb = self._obey(order, sentence)
            self._topic = next(reversed(re.findall(r"<([^<>]+)(?<!\.log)>", clause)), self._topic)

    def _obey(self, order: str, sentence: str) -> str:
        """Gives its verb, if the next clause may be one more file for it."""
        if withdrawn := _WITHDRAWS.match(order):
            named, everything = withdrawn["file"] or "<>", withdrawn["all"] is not None
            dropped = named[1:-1] if named[0] == "<" else self._topic
            self.files = {key: name for key, name in self.files.items() if key != dropped and not everything}
            self.tests &= not (withdrawn["tests"] or everything)
            return ""
        first, _, rest = re.sub("^(?:call it|use)(?= <.* instead)", "create", order).partition(" ")
        self.verbs.add(verb := stem(first[:20]))
        if _RUN_TESTS.match(order) or (order == "run them" and "test" in sentence):
            self.tests = True
        elif verb in CHANGES and not rest.startswith(("sure", "to <")):
            self.some_change |= first not in ("write", "create", "make", "generate", "put", "translate")
            file = changed_file(verb, rest) or (self._topic if rest in ("it", "that", "that file") else None)
            if file and " instead" in rest and self.files:
                self.files.pop(rest.partition("instead of <")[2][:-1] or next(reversed(self.files)), None)
            if file and len(self.files) < MAX_FILES:
                spelled = sentence[sentence.lower().find(file) :][: len(file)]
                self.files[file] = spelled if spelled.lower() == file else self.files.get(file, file)
            return first if rest.endswith(f"<{file}>") else ""
        return ""
