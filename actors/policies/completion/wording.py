"""Reduces a sentence to plain lower-case clauses, so that the rules need not know Markdown or quotations."""

import re
from typing import NamedTuple

from actors.policies.completion.commands import LINTERS
from actors.policies.completion.file_names import is_file_name

# Each file name becomes one private-use character, and a list of names a run of them.
_FIRST_FILE = 0xE000
FILE = "[\ue000-\uefff]"
QUOTED = "\uf000"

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
MODIFIERS = rf"(?:(?!{FUNCTION_WORD} )[\w/'{QUOTED}\ue000-\uefff-]+ ){{0,3}}?"
TESTS = rf"(?:test (?:suites?|cases?|run)|tests?|suites?|specs|{RUNNER})(?![\w'-])"
CHECKER = rf"(?:build|linters?|lint(?:ing)?|type.?check(?:er|ing|s)?|compilation|deployment|ci|{LINTERS})"

_QUOTATION = re.compile(
    r"(`{1,3})(?!`)([^`]+)\1"
    r'|(?<!\w)"([^"]*)"|“([^“”]*)”|«([^«»]*)»|~~([^~]+)~~'
    r"|(?<!\w)'((?:[^']|(?<=\w)'(?=\w))+)'(?!\w)"
)
_STARTS_WITH_RUNNER = re.compile(rf"(?:cd \S+ && |\w+=\S+ )*{RUNNER}(?![\w-])")
_LINK = re.compile(r"\[([^\[\]]+)\]\([^()\s]*\)")
_NAMED = re.compile(r"(?<=file named )[\w./-]*\w|(?<=file called )[\w./-]*\w|[\w./~-]*\w|[\w./~-]+")
_FILE_LIST_JOINT = re.compile(
    rf"(?<={FILE})(?:,? (?:and|or|&|as well as)(?: also| the| to| in)? |, )"
    rf"(?={FILE}(?! (?:file )?(?:is|was|has|now|still|stays|remains)\b))"
)
# "Tests: passed" and "Created: a.py" say the same without their punctuation.
_LABEL = re.compile(
    rf"(\b{TESTS}|^{CHECKER}|{FILE}|\b(?:creat|updat|modifi|chang|edit|sav|add|delet)ed)(?::| \|| -| —) "
    rf"(?=pass|green|clean\b|ok\b|succe|\d+/\d|{FILE}|(?:creat|updat|modifi)ed\W*$)"
)
# "a.py: added a guard" reports a change to a.py.
_ENTRY = re.compile(
    rf"^({FILE}+)(?::| [-–—|]) (?=(?:added|removed|updated|fixed|changed|renamed|replaced|refactored|bumped)"  # noqa: RUF001
    r" (?!on |by |in |at |when|automatically))"
)
_APPOSITION = re.compile(
    rf"(\bnew {MODIFIERS}(?:file|module|script|helper))(?:, | \()({FILE})(?:\)|,(?= was| has))?"
)
# An aside must not part a subject from its verb, as in "a new file, a.py, was created".
_ASIDE = re.compile(
    rf"(?:, ({FILE}), (?=(?:was|has been) )|(?:(?<=tests)"
    rf"|(?<=suite)) \([^()]{{1,60}}\) (?=pass|all |now |is |are ))"
)
_TICK = re.compile(r"(?<=[a-z\d:|] )[✅✔✓](?=\W*$)")
_DECORATION = re.compile(r"\[x\]|(?<!\w)_+|(?<!_)_+(?!\w)|[^\w\s.,;:!?'()/|&%—–\[\]\ue000-\uf000-]")  # noqa: RUF001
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
        self.has_code = "`" in sentence
        self._files: list[str] = []
        self._quotations: list[str] = []
        text = re.sub("[\ue000-\uf000]", "", LINE_MARKER.sub("", sentence, count=1))
        text = _LINK.sub(r"\1", re.sub("[‘’]", "'", text))  # noqa: RUF001
        text = _NAMED.sub(self._stand_in, _QUOTATION.sub(self._unquote, text)).lower()
        if re.search(rf"test|^\W*{CHECKER}", text):
            text = _TICK.sub("" if re.search(r"pass|green|fail", text) else "passed", text)
        text = re.sub(r"\b(everything|it|that)'s(?= (?:\w+ )?been\b)", r"\1 has", text)
        text = re.sub(r"\b(everything|that)'s ", r"\1 is ", text)
        text = " ".join(_DECORATION.sub("", text).split())
        text = _NUMBER.sub(_in_digits, re.sub(r"(?<=\d),(?=\d{3}\b)", "", text))
        text = _ASIDE.sub(lambda aside: f" {aside[1]} " if aside[1] else " ", text)
        text = _FILE_LIST_JOINT.sub("", _APPOSITION.sub(r"\1 \2", text))
        self.text = _LABEL.sub(r"\1 ", _ENTRY.sub(r"updated \1: ", text))

    def clauses(self) -> list[Clause]:
        parts = ["", *_JOINT.split(self.text)]
        pairs = zip(parts[::2], parts[1::2], strict=True)
        return [Clause(joint.strip(), words) for joint, text in pairs if (words := text.strip(" .!?"))]

    def files_in(self, text: str) -> tuple[str, ...]:
        return tuple(self._files[ord(mark) - _FIRST_FILE] for mark in re.findall(FILE, text))

    def quotation_after(self, words: str) -> str:
        """What is quoted right after these words. Empty if nothing is."""
        before, found, _ = self.text.partition(f"{words} {QUOTED}" if words else QUOTED)
        is_whole = self.text.count(QUOTED) == len(self._quotations)
        return self._quotations[before.count(QUOTED)] if found and is_whole else ""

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
            return "pytest"
        if " " not in inside and is_file_name(inside):
            return inside
        self._quotations.append(inside)
        return QUOTED


def _in_digits(number: re.Match[str]) -> str:
    tens, units, small = number.groups()
    return str((20 + 10 * _TENS.index(tens) if tens else 0) + _NUMBER_WORDS.index(units or small or "zero"))
