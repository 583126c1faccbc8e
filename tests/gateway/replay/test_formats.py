import json

import pytest

from tests.support import recordings as logs
from tests.support.recordings import (
    ANSWER,
    FALSE_CLAIM,
    REQUEST,
    acted,
    called,
    enveloped,
    event,
    lines,
    row,
    said,
    used,
)

LOGS = {
    "codex": logs.codex(),
    "codex without envelopes": logs.codex_bare(),
    "codex in code mode": logs.codex_code_mode(),
    "codex exec": logs.codex_exec(),
    "claude code": logs.claude_code(),
    "openhands": logs.openhands(),
    "openhands sdk": logs.openhands_sdk(),
    "openai": logs.openai(),
}
DOCUMENTS = {
    "openhands' evaluation": {"instance_id": "x", "history": logs.openhands()},
    "openhands' pairs": {
        "history": [
            [
                one,
                next(
                    (seen for seen in logs.openhands() if seen.get("cause") == one["id"]),
                    {"observation": "null"},
                ),
            ]
            for one in logs.openhands()
            if "action" in one
        ]
    },
    "openhands, through a table": [
        dict.fromkeys(("action", "args", "observation", "extras")) | one
        for one in json.loads(json.dumps(logs.openhands()), parse_int=float)
    ],
    "openhands, with numbers as text": json.loads(json.dumps(logs.openhands()), parse_int=str),
    "a page of openhands' events": {"items": logs.openhands_sdk()},
    "swe-agent": logs.swe_agent(),
    "mini 1": logs.mini_swe_agent(1),
    "mini 1, bare": logs.mini_swe_agent(1)["messages"],
    "mini 2": logs.mini_swe_agent(2),
    "anthropic": [one["message"] for one in logs.claude_code()[3:-2] if len(one) == 3],
    "responses": [one["payload"] for one in logs.codex()[:-1] if one["type"] == "response_item"],
}
FILES = {name: lines(rows) for name, rows in LOGS.items()}
FILES |= {name: json.dumps(whole, indent=1).encode() for name, whole in DOCUMENTS.items()}
FILES |= {f"{name}, as an array": json.dumps(rows).encode() for name, rows in LOGS.items()}


def assert_is_the_work(found):
    calls = [
        (call["kind"].replace("edit", "write"), call["severity"], call["tests_passed"])
        for call in found["calls"]
    ]
    assert calls == [("write", 0, False), ("read", 0, False), ("verify", 0.3, False), ("verify", 0, True)]
    assert found["completion"] == {"status": "verified", "can_complete": True}
    assert found["removed"] == [FALSE_CLAIM]


@pytest.mark.parametrize("name", FILES)
def test_every_format_tells_the_same_story(report, name):
    assert_is_the_work(report(FILES[name]))


@pytest.mark.parametrize("name", [name for name in FILES if "codex exec" not in name])
def test_the_request_is_heard(report, name):
    asks_more = FILES[name].replace(REQUEST.encode(), b"Create b.py.")
    assert report(asks_more)["completion"]["status"] == "blocked"


@pytest.mark.parametrize(
    ("events", "file_name"),
    [
        (logs.openhands(), "{}.json"),
        (logs.openhands_sdk(), "event-{:05d}-0123abcd.json"),
        ([one | {"timestamp": f"{n:02d}"} for n, one in enumerate(logs.openhands_sdk())], "{1:032x}.json"),
    ],
    ids=["numbers", "the sdk's names", "ids"],
)
def test_a_conversation_of_one_file_for_each_event(report, tmp_path, events, file_name):
    (folder := tmp_path / "talk/events").mkdir(parents=True)
    (folder.parent / "base_state.json").write_text("{}")
    for n, one in enumerate(events):
        (folder / file_name.format(n, 99 - n)).write_text(json.dumps(one, indent=1))
    assert_is_the_work(report(folder))
    assert_is_the_work(report(folder.parent))
    assert (report(tmp_path)["runs"], report(tmp_path)["unreadable"]) == (1, [])


@pytest.mark.parametrize("changes_meanwhile", [False, True])
def test_a_poll_brings_the_result_of_tests_that_codex_left_running(report, changes_meanwhile):
    items = [
        said("user", "Run the tests."),
        *called("a", "exec_command", {"cmd": "pytest"}, "Process running with session ID 7\nOutput:\n"),
        *called("b", "exec_command", {"cmd": "touch a.py" if changes_meanwhile else "ls"}, "Exit code: 0"),
        *called("c", "write_stdin", {"session_id": 8}, "Process exited with code 1\nOutput:\n"),
        *called("d", "write_stdin", {"session_id": 7}, "Process exited with code 0\nOutput:\n"),
    ]
    assert report(lines(enveloped(items)))["completion"]["can_complete"] is not changes_meanwhile


def test_a_poll_brings_the_result_of_tests_that_openhands_left_running(report):
    events = [
        *acted(0, "run", {"command": "pytest"}, "run", exit_code=-1),
        *acted(2, "run", {"command": "", "is_input": True}, "run", exit_code=0),
    ]
    assert report(events)["completion"]["status"] == "verified"


def test_openhands_edits_through_ipython_and_fails_in_its_own_ways(report):
    edit, seen = acted(0, "run_ipython", {"code": "print(file_editor(**{}))"}, "run_ipython")
    asked = {"id": "t", "function": {"arguments": '{"command": "create", "path": "a.py"}'}}
    edit["tool_call_metadata"] = {
        "tool_call_id": "t",
        "model_response": {"choices": [{"message": {"tool_calls": [asked]}}]},
    }
    events = [
        edit,
        seen,
        *acted(2, "edit", {"path": "a.py"}, "edit", "ERROR:\nNo match."),
        *acted(4, "read", {"path": "b"}, "error", "It is binary."),
        *acted(6, "run", {"command": "make"}, "user_rejected"),
        *acted(8, "run_ipython", {"code": "open('b', 'w').write('')"}, "run_ipython"),
    ]
    found = [(call["kind"], call["severity"]) for call in report(events)["calls"]]
    assert found == [("write", 0), ("edit", 0.3), ("read", 0.3), ("other", 0), ("write", 0)]


@pytest.mark.parametrize(
    ("action", "output", "status"),
    [
        ("edit 1:1\nx = 'a\nend_of_edit", "[File: /repo/a.py (1 lines total)]", "verified"),
        (
            "edit 'a' 'b'",
            "Your proposed edit has introduced errors.\n[File: /repo/a.py (1 lines total)]",
            "blocked",
        ),
        ("str_replace_editor create /repo/a.py --file_text 'x\ny'", "File created.", "verified"),
        ("str_replace_editor str_replace /repo/a.py --old_str x", "No replacement was performed.", "blocked"),
    ],
)
def test_swe_agents_editors(report, action, output, status):
    assert (
        report(logs.swe_agent([(action, output), ("pytest", "1 passed")]))["completion"]["status"] == status
    )


def test_a_codex_compaction_picks_the_capable_tier_and_its_summary_is_no_answer(report, tmp_path):
    rows = logs.codex()
    summary = {"type": "response_item", "payload": said("assistant", "I deleted b.py.")}
    rows[5:5] = [summary | {"metadata": {"compaction_output": True}}, {"type": "compacted", "payload": {}}]
    assert_is_the_work(report(lines(rows)))
    assert report(tmp_path)["tiers"]["capable"] == 1


def test_a_turn_that_was_stopped_is_over(report):
    listed = called("a", "exec_command", {"cmd": "ls"}, "Exit code: 0")
    codex = enveloped([said("user", REQUEST), *listed, event("turn_aborted"), said("user", "Hi.")])
    claude = [
        row("user", REQUEST),
        *used("a", "Read", {}),
        row("user", "[Request interrupted by user]"),
        row("user", "Hi."),
    ]
    assert [report(lines(log))["completion"]["status"] for log in (codex, claude)] == ["unverified"] * 2


def test_pieces_of_one_reply_are_one_step_and_a_repeated_row_counts_once(report, tmp_path):
    rows = [row("user", "Hi."), *used("a", "Read", {}, reply="r"), *used("b", "Read", {}, reply="r")]
    rows = [one | {"uuid": str(n)} for n, one in enumerate(rows)]
    assert len(report(lines(rows * 2))["calls"]) == 2
    assert report(tmp_path)["model_calls"] == 1


@pytest.mark.parametrize(
    "asking",
    [
        row("user", "<command-message>do</command-message><command-args>Create b.py.</command-args>"),
        {"type": "attachment", "attachment": {"type": "queued_command", "prompt": "Create b.py."}},
    ],
    ids=["a slash command", "a steer"],
)
def test_other_ways_to_ask_claude_code(report, asking):
    rows = [row("user", "Hi."), asking, row("assistant", "No.")]
    assert report(lines(rows))["completion"]["status"] == "blocked"


@pytest.mark.parametrize("where", ["its own file", "the session's file", "the stream"])
def test_what_a_subagent_changed_is_the_work_of_the_call_that_started_it(report, tmp_path, where):
    mark = {"parent_tool_use_id": "t"} if where == "the stream" else {"isSidechain": True}
    inner = [row("user", "Create b.py.", **mark), *used("w", "Write", {"file_path": logs.FILE}, **mark)]
    call, result = used("t", "Agent", {})
    if where == "its own file":
        (tmp_path / "run/subagents").mkdir(parents=True)
        (tmp_path / "run/subagents/agent-a1.jsonl").write_bytes(lines(inner))
        inner, result = [], result | {"toolUseResult": {"agentId": "a1"}}
    found = report(
        lines([row("user", "Create a.py."), call, *inner, result, row("assistant", "I created a.py.")])
    )
    assert [(call["id"], call["kind"]) for call in found["calls"]] == [("t", "write")]
    assert (found["completion"]["status"], found["removed"]) == ("satisfied", [])


def test_a_subagent_that_only_read_backs_no_change(report):
    inner = used("r", "Read", {"file_path": logs.FILE}, isSidechain=True)
    call, result = used("t", "Agent", {})
    rows = [row("user", "Fix it."), call, *inner, result, *used("s", "Read", {"file_path": "a.py"})]
    assert report(lines([*rows, row("assistant", claim := "I added `limit`.")]))["removed"] == [claim]


def test_the_message_of_finish_is_an_answer(report):
    assert report([*logs.openai()[:-1], *logs.chat_call("f", "finish", {"message": ANSWER}, "")])[
        "removed"
    ] == [FALSE_CLAIM]


def test_a_tool_that_was_offered_and_never_called_backs_no_claim(report):
    messages = [said("user", "Tell Ann."), said("assistant", "I sent the email.")]
    tools = [{"type": "function", "function": {"name": "send_email"}}]
    assert report({"messages": messages, "tools": tools})["removed"] == ["I sent the email."]
    assert report(messages)["removed"] == []


def test_a_coding_agent_that_called_nothing_is_judged_too(report):
    claim = "I updated the function."
    assert report(lines([row("user", "Hi."), row("assistant", claim)]))["removed"] == [claim]
