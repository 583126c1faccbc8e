"""A markdown-it plugin that keeps the stars, underscores and backslashes of sums, names, paths and globs.

CommonMark reads `2*3*4` as emphasis, and drops the stars. Where a mark could be either, it stays: a
stray star costs the reader little, and a command that lost one does something else.
"""

import re

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, paragraph
from markdown_it.rules_inline import StateInline, emphasis, escape

# Each is matched at the start of a run of marks.
_NAME_OR_GLOB = re.compile(r"(?<!\w)__[^\W_]\w{0,99}?__(?!\w)|\*\*/[^\s*]{1,200}/\*\*")
_CANNOT_OPEN = re.compile(
    r"""
      (?<=[A-Za-z0-9\u0370-\u04ff)\]\\]) \* # 2*3, x**2, (a+b)*c; Greek and Cyrillic too
    | (?<=[/.\\^$]) [*_] (?!\*)             # src/*.py, .*, docs/_build
    | (?<=/) \*\* \W                        # src/**/a
    | [*_] [./,;:)\]] | \*~(?!~)            # *.tmp, *~, COUNT(*)
    | (?<=["']) [*_]+ ["']                  # "*"
    | (?<!\*) \* (?:_\w++(?!\*) | -)        # *_old, *-test.js
    """,
    re.VERBOSE,
)
_CANNOT_CLOSE = re.compile(
    r"""
      \* [A-Za-z0-9(] | \*\* [0-9]          # 3*4, x**2
    | (?<=[/\\(]) [*_] (?!\*)               # build/*
    | (?<=/) \*\* [/.] \S                   # src/**/a
    | (?:\*|_+) (?:\.[A-Za-z0-9*]|[/\\(])   # test*.py, name_.txt
    """,
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?!\*\.\w)[*_`~#]")
_ENDS_IN_PATH = re.compile(r"(?:\b[A-Za-z]:(?:\\\S*)?|\\[^\W_]\S*)\Z")
# A single star right after one of these begins a glob, or declares a pointer.
_TAKES_A_PATTERN = re.compile(r"(?:\b(?:ls|rm|cp|mv|grep|git add|int|char|void)|\s--?[a-z][\w-]*) \Z")
_CRON_LINE = re.compile(r"\*(?: [\d*][\d*/,-]*){4}(?:\s|$)")
_LONGEST_PATH = 100
_LONGEST_FLAG = 30


def keep_literals(parser: MarkdownIt) -> None:
    parser.inline.ruler.at("emphasis", _emphasis)
    parser.inline.ruler.at("escape", _backslash)
    parser.block.ruler.before("hr", "cron_line", _cron_line)


def _emphasis(state: StateInline, silent: bool) -> bool:
    start, known = state.pos, len(state.delimiters)
    if literal := _NAME_OR_GLOB.match(state.src, start, state.posMax):
        return _keep(state, literal[0], silent)
    if not emphasis.tokenize(state, silent):
        return False
    is_single_star = state.src[start : state.pos] == "*"
    is_pattern = is_single_star and _TAKES_A_PATTERN.search(state.src, max(0, start - _LONGEST_FLAG), start)
    for mark in state.delimiters[known:]:
        mark.open &= not (is_pattern or _CANNOT_OPEN.match(state.src, start))
        mark.close &= not _CANNOT_CLOSE.match(state.src, start)
    return True


def _backslash(state: StateInline, silent: bool) -> bool:
    """It escapes only what would be read as markup, and nothing in a Windows path."""
    source, at = state.src, state.pos
    if source[at] != "\\":
        return False
    if _ESCAPE.match(source, at) and not _ENDS_IN_PATH.search(source[max(0, at - _LONGEST_PATH) : at]):
        return escape(state, silent)
    return _keep(state, "\\\\" if source.startswith("\\\\", at, state.posMax) else "\\", silent)


def _cron_line(state: StateBlock, line: int, end: int, silent: bool) -> bool:
    """`* * * * *` is neither a rule nor five lists."""
    is_cron = _CRON_LINE.match(state.src, state.bMarks[line] + state.tShift[line])
    return bool(is_cron) and paragraph(state, line, end, silent)


def _keep(state: StateInline, text: str, silent: bool) -> bool:
    if not silent:
        state.pending += text
    state.pos += len(text)
    return True
