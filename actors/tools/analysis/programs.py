"""What well-known programs do, judged from their name and arguments."""

import posixpath
import re
from collections.abc import Sequence
from itertools import pairwise

Words = Sequence[str]

SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh", "fish"})
DOWNLOADERS = frozenset({"curl", "wget", "fetch"})
INERT = frozenset(
    "echo printf true false : sleep cd pwd date whoami id uname which type seq basename dirname".split()
)
_READERS = frozenset(
    "cat head tail less more ls tree find fd grep egrep rg ag wc stat file du df diff cmp nl cut tr sort uniq"
    " jq sed awk realpath readlink xxd od sha256sum md5sum".split()
)
_GIT_READERS = frozenset("status log diff show blame grep ls-files rev-parse".split())
_GIT_CHANGERS = frozenset(
    "apply am checkout switch restore reset revert merge rebase pull stash clean mv rm cherry-pick".split()
)
_DESTROYERS = frozenset(
    "shred wipefs fdisk parted mkswap truncate shutdown reboot halt poweroff killall pkill"
    " sudo su doas".split()
)
_TESTERS = frozenset(
    "pytest py.test tox nox jest vitest mocha rspec phpunit ctest bats prove gotestsum".split()
)
_TEST_TASK_RUNNERS = frozenset(
    "cargo go npm pnpm yarn bun deno make just mvn mvnw gradle gradlew dotnet mix swift rake composer bazel"
    " playwright stack cabal zig hatch".split()
)
# Those of Django, SymPy and Rails, and the scripts of projects that follow them.
_PROJECTS_RUNNER = re.compile(
    r"(\S*/)?(runtests\.py|(manage\.py|django(-admin)?|rails) test)( |$)|(\./)?bin/test( |$)"
)
_FORMATTERS = frozenset("black prettier gofmt rustfmt clang-format".split())
_ONLY_CHECKS = frozenset("build lint format fmt typecheck check".split())
_TAKE_SEVERAL_TASKS = frozenset("make mvn mvnw gradle gradlew rake".split())
_RUNS_NO_TEST = frozenset(
    "--help -h -V --version --collect-only --co --no-run --list -list --listTests --dry-run --fixtures"
    " --markers --setup-plan --setup-only --just-print -DskipTests".split()
)
_PYTHON_MODULE = re.compile(r"(?:-[bBEIOqsu]+ |-[WX] ?\S+ )*-m ")
_PATCHED_FILE = re.compile(r"\n\*\*\* (?:(?:Add|Update|Delete) File|Move to): +([^\r\n]+)")
# Programs that run the rest of their arguments, each with its options that take a value.
_WRAPPERS: dict[tuple[str, ...], tuple[str, ...]] = {
    ("env",): ("-u", "-C"),
    ("time",): ("-f", "-o"),
    ("timeout",): ("-s", "-k"),
    ("nice",): ("-n",),
    ("xargs",): ("-n", "-I", "-P", "-d", "-L", "-a"),
    ("uv", "run"): ("--with", "--python", "-p", "--extra", "--group", "--project", "--directory"),
    ("coverage", "run"): ("--source",),
    **{(name,): () for name in "nohup setsid stdbuf exec command builtin busybox npx uvx bunx".split()},
    **{(name, "run"): () for name in ("poetry", "pipenv", "pdm")},
    **{(name, "exec"): () for name in ("bundle", "pnpm")},
}


def program(words: Words) -> str:
    return posixpath.basename(words[0]) if words else ""


def operands(words: Words) -> list[str]:
    return [word for word in words[1:] if not word.startswith("-")]


def is_interpreter(name: str) -> bool:
    return name in SHELLS or bool(re.fullmatch(r"python[\d.]*|node|ruby|perl|php", name))


def runs_own_code(words: Words) -> bool:
    """A script, a built program or a project's task, as opposed to a well-known tool."""
    is_local = "/" in words[0] and "bin/" not in words[0].removeprefix("./").removeprefix("bin/")
    return is_local or is_interpreter(program(words)) or may_run_any_command(words)


def may_run_any_command(words: Words) -> bool:
    name = program(words)
    is_task = name in ("make", "just", "rake") or (name in _TEST_TASK_RUNNERS and "run" in words[1:3])
    if is_task:
        return not set(tasks_of(words)) <= _ONLY_CHECKS
    return name in SHELLS or name.endswith(".sh") or name == "pre-commit"


def unwrap(words: Words) -> Words:
    """The command that `env A=1 timeout 5 uv run python -m COMMAND` and its kin really run."""
    start = 0
    while start < len(words):
        name, second = posixpath.basename(words[start]), "".join(words[start + 1 : start + 2])
        if name.startswith("python") and (
            flags := _PYTHON_MODULE.match(" ".join(words[start + 1 : start + 8]) + " ")
        ):
            start += 1 + len(flags[0].split())
            continue
        wrapper = (name, second) if (name, second) in _WRAPPERS else (name,)
        if wrapper not in _WRAPPERS or (name, second) == ("command", "-v"):
            break
        start += len(wrapper)
        while start < len(words) and re.match(r"-|\w+=|[\d.]+[smh]?$", words[start]):
            start += 2 if words[start] in _WRAPPERS[wrapper] else 1
    return words[start:]


def is_test_run(words: Words, listed: Sequence[Words]) -> bool:
    name = program(words)
    if any(list(words[: len(command)]) == list(command) for command in listed):
        return True
    if name in _TEST_TASK_RUNNERS:
        return any(
            re.fullmatch(r"tests?([:_-].+)?|nextest", task)
            or (name, task) in (("make", "check"), ("npm", "t"))
            for task in tasks_of(words)
        )
    script = operands(words) if is_interpreter(name) and "-c" not in words else words
    if _PROJECTS_RUNNER.match(" ".join(script[:2])):
        return True
    return name in (*_TESTERS, "unittest") or (name == "node" and "--test" in words)


def tasks_of(words: Words) -> list[str]:
    """What a task runner is told to do. Most take one task, and pass the rest on to it."""
    given = without_values(
        words, "-C", "-f", "--prefix", "-x", "--exclude-task", "-p", "-pl", "-P", "-o", "-I"
    )
    tasks = [word for word in given if not re.match(r"(run|clean|\d+)$|\+|\w+=", word)]
    return tasks if program(words) in _TAKE_SEVERAL_TASKS else tasks[:1]


def runs_no_test(words: Words) -> bool:
    only_prepares = {"make": "-n", "go": "-c"}.get(program(words))
    return only_prepares in words or not _RUNS_NO_TEST.isdisjoint(words)


def ignores_failures(words: Words) -> bool:
    return program(words) == "make" and "-i" in words


def edited_files(words: Words) -> list[str] | None:
    """The existing files that it changes in place, as far as they are named. None if it is no editor."""
    name = program(words)
    if name in ("sed", "perl") and (_has_flag(words, "i") or "--in-place" in words):
        return operands(words)[1:]
    if name == "git":
        creates_branch = not {"-b", "-c"}.isdisjoint(words[2:])
        return [] if _git_verb(words) in _GIT_CHANGERS and not (creates_branch or only_reads(words)) else None
    return [] if name in ("patch", "apply_patch") else None


def patched_files(patch: str) -> list[str]:
    """The files that a patch in Codex's format names."""
    return [found[1] for found in _PATCHED_FILE.finditer("\n" + patch)]


def written_files(words: Words) -> list[str] | None:
    """The files that it creates, replaces or removes. None if it does no such thing."""
    match program(words):
        case "mv" if words[-1].endswith("/") and (moved := operands(words)[:-1]):
            return [*moved, *(words[-1] + posixpath.basename(path.rstrip("/")) for path in moved)]
        case "tee" | "touch" | "rm" | "mv" | "truncate" | "unlink":
            return operands(words)
        case "cp" | "ln" | "install" | "rsync":
            return operands(words)[-1:]
        case "dd":
            return [word[3:] for word in words if word.startswith("of=")] or None
        case "sort" if "-o" in words[:-1]:
            return [words[words.index("-o") + 1]]
        case "find" if "-delete" in words:
            return []
    return None


def only_reads(words: Words) -> bool:
    name = program(words)
    if name == "git":
        shows_stash = without_values(words, "-C", "-c")[:2] in (["stash", "list"], ["stash", "show"])
        return shows_stash or _git_verb(words) in _GIT_READERS
    writes_too = (name == "awk" and "inplace" in words) or (name == "uniq" and len(operands(words)) > 1)
    return name in _READERS and not (writes_too or nested_command(words))


def only_formats(words: Words) -> bool:
    name = program(words)
    return name in _FORMATTERS or (name, *words[1:2]) in (("ruff", "format"), ("cargo", "fmt"), ("go", "fmt"))


def stash_action(words: Words) -> str:
    """Such as "push" or "pop". Empty unless it is `git stash`."""
    given = without_values(words, "-C", "-c", "-m") if program(words) == "git" else []
    return (*given, "push")[1] if given[:1] == ["stash"] else ""


def is_destructive(words: Words) -> bool:
    match name := program(words):
        case "rm":
            return _has_flag(words, "rRf") or any(
                re.search(r"[*$]|^--(recursive|force)", w) for w in words[1:]
            )
        case "chmod" | "chown" | "chgrp":
            return _has_flag(words, "R") or "--recursive" in words
        case "dd":
            return written_files(words) is not None
        case "find" | "rsync":
            return "-delete" in words or "--delete" in words or program(nested_command(words)) == "rm"
        case "kill":
            return words[-1] in ("-1", "1")
        case "git":
            forced = _has_flag(words, "fD") or any(
                word.startswith(("--force", "--hard", "+")) for word in words
            )
            discards_all = (
                _git_verb(words) in ("checkout", "restore") and "." in words and "--staged" not in words
            )
            return discards_all or (
                forced and _git_verb(words) in ("reset", "clean", "push", "checkout", "branch")
            )
    return name in _DESTROYERS or name.startswith("mkfs")


def nested_command(words: Words) -> Words:
    """What `find -exec` runs."""
    starts = [index for index, word in enumerate(words) if word in ("-exec", "-execdir", "-ok")]
    return words[starts[0] + 1 :] if program(words) == "find" and starts else ()


def nested_script(words: Words, stdin: str) -> str | None:
    """The shell source that `eval`, `sh -c` or `sh <<END` runs."""
    if program(words) == "eval":
        return " ".join(words[1:])
    if program(words) not in SHELLS:
        return None
    if _has_flag(words, "c"):
        return next(iter(without_values(words, "-o")), "")
    return stdin if stdin and not operands(words) else None


def runs_its_input(words: Words) -> bool:
    takes_stdin = (
        not without_values(words, "-o") or "-" in words or (program(words) in SHELLS and "-s" in words)
    )
    return is_interpreter(program(words)) and takes_stdin


def path_arguments(words: Words) -> list[str]:
    """The arguments that could name a file."""
    name = program(words)
    if name in INERT and name != "cd":
        return []
    values = [word.partition("=")[2] for word in words[1:] if re.match(r"(--[\w-]+|if|of)=", word)]
    first_is_no_path = (
        name in ("grep", "egrep", "rg", "ag", "sed", "awk", "jq", "tr", "git") and "-f" not in words
    )
    named = (
        without_values(words, "-A", "-B", "-C", "-m") if "grep" in name or name == "rg" else operands(words)
    )
    return named[first_is_no_path:] + values


def _has_flag(words: Words, letters: str) -> bool:
    return any(re.match(rf"-[a-zA-Z]*[{letters}]", word) for word in words[1:])


def without_values(words: Words, *options: str) -> list[str]:
    return [word for before, word in pairwise(words) if before not in options and word[:1] != "-"]


def _git_verb(words: Words) -> str:
    return next(iter(without_values(words, "-C", "-c")), "")
