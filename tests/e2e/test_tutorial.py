"""The tutorial's commands, typed into one shell, print what the page says.

It begins after the installation, which `ops/test` has done with the same `ops/setup`.
"""

import os
import re
import signal
from subprocess import PIPE, Popen

import pytest

from tests.support.daemon import clean_environment
from tests.support.examples import PROGRAMS, commands_in, save_files

STATUS = "exit status: "
WHAT_VARIES = re.compile(
    r"""
      \b[mt]_[0-9a-f]+               # the id of a message or a turn
    | (?<=on\ node\ )\S+
    | \d{4}-\d\d-\d\d\ .*            # when the turn began
    | ^\ *\d+\.\d\d\ s               # the time since then
    | (?<=saying\ "1)(,\ \d+)*       # how far the model counted
    | \d+(?=\ (in|out)\b)            # tokens
    """,
    re.VERBOSE,
)


@pytest.fixture
def shell(tmp_path):
    env = clean_environment(tmp_path)
    env["PATH"] = f"{PROGRAMS}:{env['PATH']}"
    with Popen(
        ["bash"], cwd=tmp_path, env=env, stdin=PIPE, stdout=PIPE, text=True, start_new_session=True
    ) as bash:
        yield bash
        os.killpg(bash.pid, signal.SIGKILL)


def type_and_wait(shell, command, line_count):
    """Waits as a reader does: for the prompt, and for the lines that the page shows."""
    print(f"{command}\necho {STATUS}$?", file=shell.stdin, flush=True)
    lines, has_returned = [], False
    while not has_returned or len(lines) < line_count:
        line = shell.stdout.readline()
        if line.startswith(STATUS):
            assert line == f"{STATUS}0\n", command
            has_returned = True
        else:
            lines.append(line.rstrip("\n"))
    return lines


def comparable(lines):
    # The model prints from the background, so its lines may come before a command's own.
    in_order = sorted(lines, key=lambda line: line.startswith("[model]"))
    return [WHAT_VARIES.sub("", line) for line in in_order]


def test_the_tutorial_runs_as_written(shell, tmp_path):
    save_files("tutorial.md", tmp_path)
    commands = commands_in("tutorial.md")
    assert any(command.startswith("kill -9") for command, _ in commands)
    for command, output in commands:
        stated = output.splitlines()
        assert comparable(type_and_wait(shell, command, len(stated))) == comparable(stated), command
