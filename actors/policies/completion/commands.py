"""Which commands a turn ran, and what kinds of work they may have done.

Only well-known programs rule anything out. A script, or a program or tool that is unknown, may do anything.
"""

import posixpath
import re
from typing import Literal, Self, get_args

from msgspec import Struct

from actors.policies.completion.growing_set import GrowingSet
from actors.tools.analysis import programs
from actors.tools.analysis.shell_syntax import parse_script

Work = Literal[
    "install", "build", "lint", "git", "commit", "push", "merge", "restart", "ship", "migrate", "send"
]
_ANY_WORK: frozenset[Work] = frozenset(get_args(Work))
_OF_A_TASK: frozenset[Work] = frozenset({"install", "build", "lint"})

LINTERS = (
    "ruff|mypy|eslint|tsc|clippy|flake8|pyright|pylint|black|isort|prettier|gofmt|rustfmt|shellcheck|rubocop"
)
_INSTALLERS = r"pip[\d.x]*|uv|poetry|conda|npm|pnpm|yarn|bun|apt|apt-get|dnf|yum|apk|brew|gem|bundle|cargo|go"
PROGRAMS = rf"{LINTERS}|{_INSTALLERS}|git|docker|kubectl|terraform|systemctl|alembic|curl"
# The first pattern that matches says all that a command may do. A commit runs hooks, and a push may deploy.
_KNOWN: list[tuple[re.Pattern[str], set[Work]]] = [
    (re.compile(r"git (?:commit|revert|am)"), {"git", "commit", "merge", "lint"}),
    (re.compile(r"git (?:merge|rebase|pull|cherry-pick)"), {"git", "commit", "merge"}),
    (re.compile(r"git push"), {"git", "push", "merge", "ship", "send"}),
    (
        re.compile(
            r"git (?:add|branch|checkout|switch|restore|reset|stash|tag|fetch|clone|init|mv|rm|remote)"
        ),
        {"git"},
    ),
    (re.compile(rf"(?:{_INSTALLERS}|uv pip) (?:list|ls|show|freeze|outdated|info|search|venv)"), set()),
    (re.compile(r"(?:cargo|go) install"), {"install", "build"}),
    (
        re.compile(rf"(?:{_INSTALLERS}|uv pip) (?:(?:un)?install|i|ci|add|remove|sync|get|update|upgrade)"),
        {"install"},
    ),
    (re.compile(r"tsc|(?:cargo|go) (?:check|clippy|vet)"), {"build", "lint"}),
    (re.compile(rf"{LINTERS}|(?:cargo|go) fmt"), {"lint"}),
    (re.compile(r"gcc|g\+\+|cc|clang|javac|rustc|(?:cargo|go|docker) (?:build|test)"), {"build", "install"}),
    (re.compile(r"(?:systemctl|supervisorctl|pm2|docker) (?:restart|reload)"), {"restart", "ship"}),
    (re.compile(r"pytest|unittest|jest|vitest|mkdir|rmdir|venv|export|set|test|ps"), set()),
]
_TASK = re.compile(r"(?:npm|pnpm|yarn|bun|make|just) (?:build|lint|format|fmt|typecheck|check|test)")
_NAMES_PACKAGES = re.compile(r" (?:install|add|i)(?: -[^re ]\S*| [a-z][\w=<>.-]*)*(?: [a-z][\w=<>.-]*)$")
_PACKAGES = re.compile(r"install|packag|dependenc|librar|environment|command|import error|missing|^(?: it)?$")
_MAX_WORDS = 64


class Commands(Struct, frozen=True):
    words: GrowingSet[str] = GrowingSet()
    """The programs that ran, and their arguments."""
    tried: frozenset[Work] = frozenset()
    done: frozenset[Work] = frozenset()
    indirect: frozenset[Work] = frozenset()
    """What scripts and tasks may have tried, by commands that we cannot see."""
    installed_unnamed: bool = False
    """Some command may have installed packages that it does not name, as `npm install` does."""
    did_more_than_install: bool = False

    def after(self, script: str, succeeded: bool, only_checks: bool) -> Self:
        """A tool that is no shell has no `script`. `only_checks` says that it is a test run."""
        commands, understood = parse_script(script)
        lines = [command.words for command in commands] if script and understood else [["?"]]
        unknown = _OF_A_TASK if only_checks else _ANY_WORK
        words, tried, done, indirect = self.words, self.tried, self.done, self.indirect
        unnamed, did_more = self.installed_unnamed, self.did_more_than_install
        for line in lines:
            words = words.union(map(_plain, line[:_MAX_WORDS]))
            if (work := _work_of(line)) is None:
                work = _OF_A_TASK if _TASK.match(_gist(line)) else unknown
                indirect |= work
            tried |= work
            did_more |= work != {"install"}
            unnamed |= "install" in work and not _NAMES_PACKAGES.search(" ".join(line[:_MAX_WORDS]))
            # Of a script that failed, only the last command is known not to have succeeded.
            if succeeded or line is not lines[-1]:
                done |= work
        return type(self)(words, tried, done, indirect, unnamed, did_more)

    def may_explain(self, words: str) -> bool:
        """Commands that only installed packages explain nothing but talk of those."""
        is_of_packages = _PACKAGES.search(words) or any(word in self.words for word in words.split())
        return self.did_more_than_install or "install" not in self.tried or bool(is_of_packages)

    def may_have_installed(self, package: str) -> bool:
        return self.installed_unnamed or (
            "install" in self.tried and any(package in word for word in self.words)
        )

    def include(self, command: str) -> bool:
        """An answer may shorten a command, so only its program and its first operand must match."""
        words = programs.unwrap([word for word in command.split("&&")[-1].split() if "=" not in word])
        program, *operands = _gist(words).split(" ")
        needed = [] if programs.is_interpreter(program) and operands and "-c" not in words else [program]
        needed += [word for word in operands[:1] if re.fullmatch(r"\w[\w.:-]*", word)]
        if all(word in self.words for word in needed):
            return True
        work = _work_of(words)
        return self.indirect == _ANY_WORK or bool(self.indirect and (not work or work <= self.indirect))


def _plain(word: str) -> str:
    return re.sub(r"^(pip|python)[\d.]+$", r"\1", posixpath.basename(word.rstrip("/"))[:100].lower())


def _gist(words: programs.Words) -> str:
    """The program and its first operands, as in "npm build" for `npm run --silent build`."""
    words = programs.unwrap(words)
    operands = [word for word in programs.without_values(words, "-C", "-c", "--prefix") if word != "run"]
    return " ".join(map(_plain, [*words[:1], *operands[:2]]))


def _work_of(words: programs.Words) -> frozenset[Work] | None:
    """None if the program is not known."""
    words = programs.unwrap(words)
    if not words or programs.program(words) in programs.INERT or programs.only_reads(words):
        return frozenset()
    if programs.nested_command(words):
        return None
    gist = f"{_gist(words)} "
    for pattern, work in _KNOWN:
        if (found := pattern.match(gist)) and gist[found.end()] == " ":
            return frozenset(work)
    if programs.program(words) in ("cp", "rsync", "ln", "install", "mv", "chmod"):
        return frozenset({"install", "ship", "send"})
    changes_files = programs.written_files(words) is not None or programs.edited_files(words) is not None
    return frozenset() if changes_files else None
