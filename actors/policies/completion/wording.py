"""Reduces a sentence to plain lower-case clauses, so that the rules need not know Markdown or quotations."""

import re
from typing import NamedTuple

from actors.policies.completion.commands import LINTERS
from actors.policies.completion.file_names import is_file_name

# Each file name or quotation becomes one private-use character, and a list of names a run of them.
_FIRST_FILE, _FIRST_QUOTATION = 0xE000, 0xF000
FILE = "[\ue000-\uefff]"
QUOTED = "[\uf000-\uf7ff]"

LINE_MARKER = re.compile(r"\s*(?:(?:[-*+•]|#{1,6}|\d{1,3}[.)])\s+)*")
RUNNER = (
    r"(?:(?:uv run|poetry run|npx|python3? -m) )*"
    r"(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|make check"
    r"|(?:cargo|go|npm|pnpm|yarn|bun|deno|make|mvn|gradle|dotnet|mix)(?: run)? test)"
)
FUNCTION_WORD = (
    r"(?:a|an|the|to|of|in|on|at|for|from|with|without|into|by|that|which|and|or|but|if|when|how"
    r"|i|we|you|it|they|is|are|was|were|not|no)"
)
MODIFIERS = rf"(?:(?!{FUNCTION_WORD} )[\w/'\ue000-\uf7ff-]+ ){{0,3}}?"
ADVERBS = r"(?:(?:\w+ly|also|just|now|then|already|even|first|all|both|since|again|still) ){0,3}"
_NOUN = rf"(?:(?:the|an?) )?{MODIFIERS}(?!{FUNCTION_WORD} )[^\s']+"
THING = rf"(?<!\S)(?:it|that|this|{_NOUN}(?: (?:in|for|of|on|to|at) {_NOUN})?)"
"""A short noun phrase."""
TESTS = rf"(?:test (?:suites?|cases?|run)|tests?|suites?|specs|{RUNNER})(?![\w'-])"
CHECKER = (
    r"(?:build|linters?|lint(?:ing)?|type.?check(?:er|ing|s)?|compilation|static analysis|deployment|ci"
    rf"|pre-commit|{LINTERS})"
)

_QUOTATION = re.compile(
    r"(`{1,3})(?!`)([^`]+)\1"
    r'|(?<!\w)"([^"]*)"|“([^“”]*)”|«([^«»]*)»|~~([^~]+)~~'
    r"|(?<!\w)'((?:[^']|(?<=\w)'(?=\w))+)'(?!\w)"
)
_STARTS_WITH_RUNNER = re.compile(rf"(?:cd \S+ && |\w+=\S+ )*{RUNNER}(?![\w.-])")
_CODE_SHAPED = re.compile(
    r"`|[a-z]_[a-z]|[a-z]{2}[A-Z][a-z]|\w\(\)|\s--[a-z]|\d\.\d+\.\d|\s#\d|\b[A-Z]{3,9}\b"
)
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]*\)")
_NAMED = re.compile(r"(?<=file named )[\w./-]*\w|(?<=file called )[\w./-]*\w|[\w./~-]*\w|[\w./~-]+")
_CHECK = f"{CHECKER}|{TESTS}|types"
# Each removes a mark or a conjunction that does not start a new clause. They apply in this order.
_JOINS = {
    # "a new file, a.py, was created" and "the suite (12 tests) passes"
    rf", ({FILE}), (?=was |has been )": r" \1 ",
    r"(tests|suite) \([^()]{1,60}\) (?=pass|all |now |is |are )": r"\1 ",
    rf"(\bnew {MODIFIERS}(?:file|module|script|helper))(?:, | \()({FILE})\)?": r"\1 \2",
    # "two files: a.py and b.py"
    rf"(?<=files)[:,](?= {FILE})": "",
    rf"(?<={FILE})(?:,? (?:and|or|&|as well as)(?: also| the| to| in)? |, )"
    rf"(?={FILE}(?! (?:file )?(?:is|was|has|now|still|stays|remains)\b))": "",
    # "lint, types and tests pass with no errors or warnings"
    rf"\b({_CHECK})(?:,? and|,) (?:the )?(?=(?:{_CHECK})(?:,| and| both| all))": r"\1 & ",
    rf"^(?:both )?(?:the )?({_CHECK}) and (?:the )?(?={_CHECK})": r"\1 & ",
    r"\b(no|without) \w+ or (?=failures|errors|warnings)": r"\1 ",
    # "a.py: added a guard"
    rf"^(?:\| )?({FILE}+)(?::| [-–—|]) (?=(?!un|us|shar|requir|need|generat|nest)[a-z]+ed "  # noqa: RUF001
    r"(?!on |by |in |at |when|automatically))": r"updated \1: ",
    # "Fixed: the crash", "Created: a.py", "Tests: passed" and "passing (12/12)"
    r"^(fixed|added|removed):(?= the | an? )": r"\1",
    rf"(\b{TESTS}|^{CHECKER}|{FILE}|\b(?:creat|updat|modifi|chang|edit|sav|add|delet)ed)(?::| \|| -| —) "
    rf"(?=pass|green|clean\b|ok\b|succe|\d+/\d|{FILE}|(?:creat|updat|modifi)ed\W*$)": r"\1 ",
    r"\b(pass\w*)(?:: | \()(\d+(?:/\d+)?)(?:\)|(?=[,.]|$))": r"\1, \2 passed",
}
_TICK = re.compile(r"(?<=[a-z\d:|] )[✅✔✓](?=\W*$)")
_DECORATION = re.compile(r"\[x\]|(?<!\w)_+|(?<!_)_+(?!\w)|[^\w\s.,;:!?'()/|&%—–\[\]\ue000-\uf7ff-]")  # noqa: RUF001
_JOINT = re.compile(
    r"((?:(?:[,;:](?= |$)|[()—|]|(?<= )[–-]{1,2}(?= )"  # noqa: RUF001
    r"|\b(?<!-)(?:and|but|or|so|then|because|although|though|however|while)\b(?!-)) ?)+)"
)
_NUMBER_WORDS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
    " seventeen eighteen nineteen twenty"
).split()
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety".split()
_NUMBER = re.compile(
    rf"\b(?:({'|'.join(_TENS)})(?:-({'|'.join(_NUMBER_WORDS[1:10])}))?|({'|'.join(_NUMBER_WORDS)}))\b"
)


class Clause(NamedTuple):
    joint: str
    """The punctuation and conjunctions before it. Empty for the first."""
    text: str


class Wording:
    def __init__(self, sentence: str) -> None:
        self.is_heading = sentence.lstrip().startswith("#")
        self.has_code = bool(_CODE_SHAPED.search(sentence))
        self.runners: list[str] = []
        """The quoted test commands. In the text each is "pytest"."""
        self._files: list[str] = []
        self._quotations: list[str] = []
        text = re.sub("[\ue000-\uf7ff]", "", LINE_MARKER.sub("", sentence, count=1))
        text = _LINK.sub(r"\1", re.sub("[‘’]", "'", text))  # noqa: RUF001
        text = _NAMED.sub(self._stand_in, _QUOTATION.sub(self._unquote, text)).lower()
        if re.search(rf"test|^\W*{CHECKER}", text):
            text = _TICK.sub("" if re.search(r"pass|green|fail", text) else "passed", text)
        text = re.sub(r"'s(?= (?:\w+ )?been\b)", " has", text)
        text = re.sub(r"\b(everything|that|it)'s ", r"\1 is ", text)
        text = re.sub(r"(?<=\w)\([\w, =]{0,40}\)", "", text)
        text = " ".join(_DECORATION.sub("", text).split())
        text = _NUMBER.sub(_in_digits, re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
        for parted, joined in _JOINS.items():
            text = re.sub(parted, joined, text)
        self.text = text

    def clauses(self) -> list[Clause]:
        parts = ["", *_JOINT.split(self.text)]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return [Clause(joint.strip(), words) for joint, text in pairs if (words := text.strip(" .!?"))]

    def files_in(self, text: str) -> tuple[str, ...]:
        return tuple(self._files[ord(mark) - _FIRST_FILE] for mark in re.findall(FILE, text))

    def quotation_in(self, text: str) -> str:
        """The first one. Empty if there is none."""
        mark = re.search(QUOTED, text)
        return self._quotations[ord(mark[0]) - _FIRST_QUOTATION] if mark else ""

    def spelled(self, text: str) -> str:
        return re.sub(QUOTED, lambda mark: self.quotation_in(mark[0]), text)

    def _stand_in(self, word: re.Match[str]) -> str:
        is_named = word.string.endswith(("file named ", "file called "), 0, word.start())
        if not (is_named or is_file_name(word[0])):
            return word[0]
        self._files.append(word[0])
        return chr(_FIRST_FILE + len(self._files) - 1)

    def _unquote(self, quotation: re.Match[str]) -> str:
        """A quoted file name or test command is part of the speaker's own sentence."""
        inside = quotation[quotation.lastindex or 0].strip()
        if _STARTS_WITH_RUNNER.match(inside) and "passed" not in inside:
            self.runners.append(inside)
            return "pytest"
        if " " not in inside and is_file_name(inside):
            return inside
        self._quotations.append(inside)
        return chr(_FIRST_QUOTATION + len(self._quotations) - 1)


def _in_digits(number: re.Match[str]) -> str:
    tens, units, small = number.groups()
    return str((20 + 10 * _TENS.index(tens) if tens else 0) + _NUMBER_WORDS.index(units or small or "zero"))
