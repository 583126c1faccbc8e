import json

import pytest
from click.testing import CliRunner

from gateway.replay import json_files
from gateway.replay.command import replay as replay_command

REQUEST = "Create a.py and run the tests."
RUN = [("./build", 137, "out of memory"), *[("echo 1 > a.py", 0, "")] * 2, ("pytest", 0, "2 passed")]


def user(content):
    return {"role": "user", "content": content}


def chat(run, name="shell", wording="{output}\n[The command exited with code {code}.]"):
    for index, (command, code, output) in enumerate(run):
        function = {"name": name, "arguments": json.dumps({"command": command})}
        yield {
            "role": "assistant",
            "content": None,
            "tool_calls": [{"id": f"c{index}", "function": function}],
        }
        yield {
            "role": "tool",
            "tool_call_id": f"c{index}",
            "content": wording.format(code=code, output=output),
        }


def anthropic(run):
    for index, (command, code, output) in enumerate(run):
        call = {"type": "tool_use", "id": f"c{index}", "name": "Bash", "input": {"command": command}}
        text = [{"type": "text", "text": f"Exit code {code}\n{output}" if code else output}]
        yield {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, call]}
        yield user(
            [{"type": "tool_result", "tool_use_id": f"c{index}", "content": text, "is_error": code != 0}]
        )


def responses(run):
    for index, (command, code, output) in enumerate(run):
        call = {"call_id": f"c{index}"}
        yield {"type": "reasoning", "summary": []}
        yield call | {"type": "function_call", "name": "exec_command", "arguments": {"cmd": command}}
        yield call | {"type": "function_call_output", "output": f"Exit code: {code}\nOutput:\n{output}"}


def built_in_shell(run):
    for index, (command, code, output) in enumerate(run):
        result = {"stdout": "", "stderr": output, "outcome": {"type": "exit", "exit_code": code}}
        yield {"type": "shell_call", "call_id": f"c{index}", "action": {"commands": [command]}}
        yield {"type": "shell_call_output", "call_id": f"c{index}", "output": [result]}


@pytest.mark.parametrize(
    "document",
    [
        {"messages": [user(REQUEST), *chat(RUN)], "next": None},
        {
            "messages": [
                user(REQUEST),
                *chat(RUN, "execute_bash", "{output}\n[Command finished with exit code {code}]"),
            ]
        },
        {"messages": [user(REQUEST), *anthropic(RUN)]},
        {"input": [user([{"type": "input_text", "text": REQUEST}]), *responses(RUN)]},
        {"input": [user(REQUEST), *built_in_shell(RUN)]},
    ],
    ids=["ours", "openhands", "claude code", "codex", "built-in shell"],
)
def test_every_form_gives_the_same_report(report, document):
    assert report(document) == {
        "calls": [
            {"id": "c0", "kind": "other", "severity": 1.0, "tests_passed": False, "tier": "capable"},
            {"id": "c1", "kind": "write", "severity": 0.0, "tests_passed": False, "tier": "capable"},
            {"id": "c2", "kind": "write", "severity": 0.0, "tests_passed": False, "tier": "capable"},
            {"id": "c3", "kind": "verify", "severity": 0.0, "tests_passed": True, "tier": "efficient"},
        ],
        "completion": {"status": "verified", "can_complete": True},
        "removed": [],
        "escalations": [],
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(report, encoding):
    document = {"messages": [user(REQUEST), *chat(RUN)]}
    assert report(json.dumps(document, indent=1).replace("\n", "\r\n").encode(encoding)) == report(document)


def test_each_turn_starts_afresh_and_the_last_is_judged(report):
    answer = {"role": "assistant", "content": "Done."}
    first = [user("Hi."), *chat([("pytest", 0, ""), ("./a", 1, "out of memory")]), answer]
    found = report({"messages": [*first, user("Run the tests."), *chat([("ls", 0, "")]), answer]})
    assert [call["tier"] for call in found["calls"]] == ["efficient", "capable", "efficient"]
    assert found["completion"] == {"status": "blocked", "can_complete": False}


def test_a_message_between_calls_steers_the_same_turn(report):
    messages = [user("Run the tests."), *chat([("ls", 0, "")]), user("Be quick."), *chat([("ls", 0, "")])]
    assert report({"messages": messages})["completion"]["status"] == "blocked"


def test_finish_ends_a_turn_of_openhands(report):
    passed = chat([("pytest", 0, "")], "execute_bash", "[Command finished with exit code {code}]")
    messages = [user("Hi."), *passed, *chat([("", 0, "")], "finish", ""), user("Run the tests.")]
    assert report({"messages": messages})["completion"]["status"] == "blocked"


@pytest.mark.parametrize(
    ("calls", "status"),
    [
        (chat([("pytest", 1, "1 failed")], wording="{output}"), "blocked"),
        (chat([("pytest", 1, "F")], wording="{output}\nExit code: {code}"), "failed"),
        ([*anthropic([("pytest", 0, ""), ("pytest", None, "1 failed")])], "failed"),
    ],
    ids=["no code", "another wording", "only marked as an error"],
)
def test_failed_tests_never_verify_for_want_of_a_known_exit_code(report, calls, status):
    assert report({"messages": [user("Run the tests."), *calls]})["completion"]["status"] == status


def test_what_an_agent_injects_is_no_request(report):
    injected = [
        "# AGENTS.md instructions for /w\n\nRun the tests.",
        "<system-reminder>\n\nRun the tests.\n\n</system-reminder>",
    ]
    assert report({"input": [*map(user, injected), user("Hi.")]})["completion"]["status"] == "unverified"


def test_a_call_without_a_result_proves_nothing(report):
    found = report({"messages": [user("Run the tests."), next(chat([("pytest", 0, "")]))]})
    assert (found["calls"][0]["tests_passed"], found["completion"]["can_complete"]) == (False, False)


@pytest.mark.parametrize("named", ["a.py", "src/a.py", "/repo/src/a.py"])
def test_a_file_is_known_by_its_absolute_path(report, named):
    messages = [user(f"Create {named}."), *anthropic([("echo 1 > /repo/src/a.py", 0, "")])]
    assert report({"messages": messages})["completion"]["status"] == "satisfied"


def test_options(report, replay):
    document = {"messages": list(chat([("sh check.sh", 127, "")]))}
    assert report(document)["calls"][0]["tier"] == "efficient"
    assert report(document, "--start", "capable")["calls"][0]["tier"] == "capable"
    assert report(document, "--threshold", "0.4")["calls"][0]["tier"] == "capable"
    assert report(document, "--verify", "sh check.sh")["completion"]["status"] == "failed"
    assert replay(document, "--threshold", "nan").exit_code == 2


def test_the_table_keeps_text_as_text(replay):
    messages = [user("Run the tests."), *chat([("echo '\x1b]0;x\x07\n\ud83d'", 137, "out of memory")])]
    header, row, _, decision, missing = replay({"messages": messages}).stdout.splitlines()
    assert header.index("TIER") == row.index("capable") and "echo ']0;x ?'" in row and "exit 137" in row
    assert "blocked" in decision and "test" in missing


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (b"", "it is empty"),
        (b'{"a": 1}\n{"a": 2}', "Codex rollouts; codex exec --json; Claude Code"),
        (b'\n{\n"input": [,', "line 3, column 11"),
        (b'{"role": "user"}\n{"role": \n{"role": "user"}', "line 2: it is not JSON"),
        (b'{"role": "user"}\n{"role": "cook"}', "line 2: Invalid"),
        (b'{"input": "\xe9"}', "not Unicode"),
        (b"[" * 100_000, "nested too deeply"),
        ([], "no events"),
        ([1], '"messages" or "input"'),
        ({"messages": [{"role": "tool", "content": "a"}]}, "the field 'tool_call_id'"),
        ({"messages": {}}, "must be a list"),
        ({"messages": [user("a"), {"role": "user", "content": 3}]}, "messages[1]: Expected"),
        ({"messages": [{"role": "\x1b[2J"}]}, "messages[0]: Invalid"),
        ({"input": [{"type": "function_call", "name": "shell"}]}, "input[0]: the field 'call_id'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(replay, document, cause):
    result = replay(document)
    assert (result.exit_code, result.stdout) == (1, "")
    assert "run.json" in result.stderr and cause in result.stderr and "\x1b" not in result.stderr


def test_a_file_that_is_too_large(replay, monkeypatch):
    monkeypatch.setattr(json_files, "MAX_VALUE_CHARACTERS", 2**20)
    assert "larger than 1 MiB" in replay({"input": "a" * 2**20}).stderr


def test_a_missing_file(tmp_path):
    result = CliRunner().invoke(replay_command, [str(tmp_path / "gone.json")])
    assert result.exit_code == 1 and "gone.json: No such file" in result.stderr


@pytest.mark.parametrize(
    ("answer", "removed"),
    [
        ("<think>\nI ran the tests.\n</think>\nI updated a.py.", ["I updated a.py."]),
        ("I ran the tests.\n</think>\nI updated a.py.", ["I updated a.py."]),
        ("<think>\nI ran the tests.", []),
        ("I ran the tests.\n</think>", []),
        ("I ran the tests. They look for `</think>` too.", ["I ran the tests."]),
    ],
)
def test_reasoning_is_not_judged(report, answer, removed):
    assert report([user(REQUEST), {"role": "assistant", "content": answer}])["removed"] == removed


def test_a_log_without_results_gets_a_warning(replay):
    whole = [user(REQUEST), *chat(RUN)]
    assert not replay(whole).stderr
    assert "no result of any call" in replay([one for one in whole if one["role"] != "tool"]).stderr
