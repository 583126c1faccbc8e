"""Files as people have them, and folders of them."""

import json
import os
import pty
import subprocess
import sys
from contextlib import suppress

import pytest

from gateway.replay import json_files
from tests.support import recordings as logs
from tests.support.recordings import FALSE_CLAIM, chat_call, lines

LOG = lines(logs.claude_code())


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + LOG,
        LOG.replace(b"\n", b"\r\n"),
        b"\n \n" + LOG.replace(b"\n", b"\n\n"),
        LOG.rstrip(),
        LOG.decode().encode("utf-16"),
        LOG.replace(b"Hm.", "a\u2028b\x85".encode()),
    ],
    ids=["bom", "crlf", "blank lines", "no last newline", "utf-16", "line separators in a text"],
)
def test_how_a_log_was_saved_changes_nothing(replay, saved):
    assert replay(saved).output == replay(LOG).output


@pytest.mark.parametrize(
    "rest", [b'{"type": "us', b'{"type": "\xe2\x82'], ids=["in a line", "in a character"]
)
def test_a_log_that_was_cut_short_is_read_up_to_there(replay, rest):
    result = replay(LOG + rest)
    assert (result.exit_code, result.stdout) == (0, replay(LOG).stdout)
    assert f"line {len(logs.claude_code()) + 1} is cut short" in result.stderr


def test_the_limits_are_on_a_line_and_on_the_file(replay, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_VALUE_CHARACTERS", 1000)
    assert len(LOG) > 1000 and replay(LOG).exit_code == 0
    assert (
        "line 2 is larger than" in replay(lines([logs.row("user", "a"), logs.row("user", "a" * 1000)])).stderr
    )
    monkeypatch.setattr(json_files, "MAX_FILE_BYTES", 1000)
    assert "it is larger than" in replay(LOG).stderr


def test_a_file_of_many_runs_is_summed_up_and_a_bad_one_stops_no_other(report):
    found = report(
        lines([logs.openai(), {"history": None}]) + b"[{\n" + lines([{"history": logs.openhands()}])
    )
    assert found["runs"] == 2 and [one["run"].rpartition(", ")[2] for one in found["unreadable"]] == [
        "line 2",
        "line 3",
    ]
    assert report([logs.openai(), {"traj": logs.openai()}])["runs"] == 2


def steps(count):
    return [one for n in range(count) for one in chat_call(f"c{n}", "write_file", {"path": f"{n}.txt"}, "")]


@pytest.mark.parametrize(
    ("messages", "escalations"),
    [
        (steps(29), []),
        (steps(35), [(30, "max_steps")]),
        ([*chat_call("c", "book", {}, "Error: no seats")] * 3, [(2, "tool_failure_streak")]),
    ],
)
def test_escalations(report, messages, escalations):
    assert [(one["step"], one["trigger"]) for one in report(messages)["escalations"]] == escalations


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    (tmp_path / "a/b/session.jsonl").write_bytes(LOG)
    (tmp_path / "0.json").write_text(
        json.dumps(
            steps(30)
            + list(chat_call("c", "bash", {"command": "./a"}, "Exit code: 1\nout of memory"))
            + steps(1)
        )
    )
    (tmp_path / "a/package.json").write_text('{"name": "x"}')
    (tmp_path / "a/b/agent-acompact-1f.jsonl").write_bytes(LOG)
    (tmp_path / "a/notes.txt").write_text("Not a log.")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "a/pipe.json")
    return tmp_path


def test_a_folder(replay, report, folder):
    found = report(folder)
    assert [os.path.relpath(one["run"], folder) for one in found.pop("unreadable")] == [
        "a/package.json",
        "a/pipe.json",
    ]
    assert found == {
        "runs": 2,
        "turns": 2,
        "model_calls": 37,
        "tool_calls": 36,
        "tiers": {"capable": 1, "efficient": 36},
        "escalations": {"max_steps": 1},
        "statuses": {"unverified": 1, "verified": 1},
        "removed": [{"run": str(folder / "a/b/session.jsonl"), "sentence": FALSE_CLAIM}],
    }
    result = replay(folder)
    shown = [line.split() for line in result.stdout.splitlines()]
    assert result.exit_code == 0 and ["capable", "1", "2.7%"] in shown and ["unreadable", "2"] in shown
    assert FALSE_CLAIM in result.stdout and "package.json: its format is unknown" in result.stderr
    assert "\x1b" not in result.stderr


def test_a_folder_with_nothing_to_read_fails(replay, tmp_path):
    assert "it has no .json" in replay(tmp_path).stderr
    (tmp_path / "a.json").touch()
    assert replay(tmp_path).exit_code == 1


def test_a_terminal_gets_a_progress_bar_beside_clean_output(folder):
    screen, terminal = pty.openpty()
    command = [sys.executable, "-c", "from gateway.replay.command import replay; replay()", folder, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env={"TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux reports the end of a terminal as an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        assert json.load(process.stdout)["runs"] == 2
    assert b"4/4" in shown and b"package.json" in shown
