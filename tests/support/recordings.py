"""One piece of work, as each agent would have logged it."""

import json
import shlex

REQUEST = "Create a.py and run the tests."
ADVICE = "Create NOTES.md."
"""What a harness adds. If it were taken for a request, the work would be incomplete."""
FALSE_CLAIM = "I updated c.py."
ANSWER = f"I created a.py. All tests pass. {FALSE_CLAIM}"
FILE = "/repo/a.py"
COMMANDS = [("cat a.py", 0, "x = 1"), ("pytest", 1, "1 failed"), ("pytest", 0, "1 passed")]
"""They follow the writing of the file."""
PATCH = "*** Begin Patch\n*** Add File: a.py\n+x = 1\n*** End Patch"


def lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()


def said(role, text):
    return {"type": "message", "role": role, "content": [{"type": "input_text", "text": text}]}


def called(id, name, arguments, output):
    yield {"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(arguments)}
    yield {"type": "function_call_output", "call_id": id, "output": output}


def enveloped(items):
    yield {"type": "session_meta", "payload": {"cwd": "/repo"}}
    yield from (item if "payload" in item else {"type": "response_item", "payload": item} for item in items)


def event(type, **fields):
    return {"type": "event_msg", "payload": {"type": type, **fields}}


def codex_items(calls):
    yield said("user", f"# AGENTS.md instructions for /repo\n\n{ADVICE}")
    yield said("user", f"# Context from my IDE setup:\n{ADVICE}\n## My request for Codex:\n{REQUEST}")
    yield from calls
    yield said("assistant", ANSWER)


def codex_bare():
    def calls():
        for n, (command, code, output) in enumerate([("", 0, ""), *COMMANDS]):
            argv = ["bash", "-lc", command] if command else ["apply_patch", PATCH]
            text = json.dumps({"output": output, "metadata": {"exit_code": code}})
            yield from called(f"c{n}", "shell", {"command": argv}, {"content": text} if n % 2 else text)
            yield {"record_type": "state"}

    return [{"id": "s", "timestamp": "t", "instructions": None}, *codex_items(calls())]


def codex():
    def calls():
        yield {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": PATCH}
        yield {"type": "custom_tool_call_output", "call_id": "p", "output": "Exit code: 0\nOutput:\n"}
        for n, (command, code, output) in enumerate(COMMANDS):
            text = f"Chunk ID: 1\nProcess exited with code {code}\nOutput:\n{output}"
            call, result = called(f"c{n}", "exec_command", {"cmd": command}, text)
            yield from (call, event("item_completed", item=execution(f"c{n}", command, code, output)), result)

    return list(enveloped([*codex_items(calls()), event("task_complete"), said("developer", ADVICE)]))


def execution(id, command, code, output):
    argv = ["/bin/bash", "-lc", command]
    return {"id": id, "command": argv, "cwd": "file:///repo", "exit_code": code, "aggregated_output": output}


def codex_code_mode():
    def calls():
        patch = {"id": "exec-p", "changes": {FILE: {"type": "add"}}, "status": "completed"}
        for n, item in enumerate([patch, *(execution("exec-c", *command) for command in COMMANDS)]):
            yield {"type": "custom_tool_call", "call_id": f"s{n}", "name": "exec", "input": "await work()"}
            yield event("item_completed", item=item)
            yield {"type": "custom_tool_call_output", "call_id": f"s{n}", "output": "Script completed"}

    return list(enveloped(codex_items(calls())))


def codex_exec():
    items = [{"id": "p", "changes": [{"path": FILE}], "status": "completed"}]
    for n, (command, code, output) in enumerate(COMMANDS):
        items.append(
            execution(f"c{n}", command, code, output) | {"command": f"bash -lc {shlex.quote(command)}"}
        )
    rows = [{"type": "thread.started"}, {"type": "turn.started"}]
    for item in items:
        rows.append({"type": "item.started", "item": item | {"status": "in_progress", "exit_code": None}})
        rows.append({"type": "item.completed", "item": item})
    return [*rows, {"type": "item.completed", "item": {"id": "m", "type": "agent_message", "text": ANSWER}}]


def row(role, content, reply=None, **fields):
    return {
        "type": role,
        "message": {"role": role, "content": content, "id": reply},
        "cwd": "/repo",
        **fields,
    }


def used(id, name, arguments, output="", failed=False, reply=None, **fields):
    result = {"type": "tool_result", "tool_use_id": id, "content": output, "is_error": failed}
    yield row(
        "assistant", [{"type": "tool_use", "id": id, "name": name, "input": arguments}], reply or id, **fields
    )
    yield row("user", [result], **fields)


def claude_code():
    rows = [
        {"type": "summary", "summary": ADVICE, "leafUuid": "u"},
        {"type": "call-started", "sessionId": "s", "input": {"command": "ls"}},
        row("user", ADVICE, isMeta=True),
        row("user", REQUEST),
        row("assistant", [{"type": "thinking", "thinking": "Hm."}], "w"),
        *used("w", "Write", {"file_path": FILE}),
        row("user", ADVICE, isSidechain=True),
        row("assistant", "I deleted b.py.", isSidechain=True),
        row("user", ADVICE, isCompactSummary=True),
    ]
    for n, (command, code, output) in enumerate(COMMANDS):
        rows += used(
            f"c{n}", "Bash", {"command": command}, f"Exit code 1\n{output}" if code else output, bool(code)
        )
    return [
        *rows,
        row("assistant", ANSWER, "last"),
        row("user", f"<command-name>/compact</command-name><command-args>{ADVICE}</command-args>"),
        row("user", "<local-command-stdout>Compacted</local-command-stdout>"),
    ]


def acted(id, action, args, observation, content="", **extras):
    yield {"id": id, "source": "agent", "action": action, "args": args}
    yield {"id": id + 1, "cause": id, "observation": observation, "content": content, "extras": extras}


def openhands():
    task = f"<issue_description>\n{REQUEST}\n</issue_description>\n{ADVICE}"
    nudge = f"Please continue working on the task on whatever approach. {ADVICE}"
    events = [
        {"id": 0, "source": "user", "action": "message", "args": {"content": task}},
        {"id": 1, "source": "user", "action": "recall", "args": {"query": task}},
        *acted(2, "edit", {"command": "create", "path": FILE}, "edit"),
        {"id": 4, "source": "agent", "action": "message", "args": {"content": "Shall I go on?"}},
        {"id": 5, "source": "user", "action": "message", "args": {"content": nudge}},
    ]
    for command, code, output in COMMANDS:
        stated = {"exit_code": code} if code else {"metadata": {"exit_code": code}}
        events += acted(len(events), "run", {"command": command}, "run", output, **stated)
    return [*events, {"id": 12, "source": "agent", "action": "finish", "args": {"final_thought": ANSWER}}]


def openhands_sdk():
    def message(source, text):
        return {"kind": "MessageEvent", "source": source, "llm_message": {"content": [{"text": text}]}}

    def use(id, tool, action, **seen):
        call = {"tool_name": tool, "tool_call_id": id}
        yield call | {"kind": "ActionEvent", "source": "agent", "action": action, "thought": []}
        yield call | {"kind": "ObservationEvent", "source": "environment", "observation": seen}

    events = [message("user", REQUEST), message("environment", ADVICE)]
    events += use("w", "file_editor", {"command": "create", "path": FILE})
    for n, (command, code, output) in enumerate(COMMANDS):
        events += use(f"c{n}", "terminal", {"command": command}, content=[{"text": output}], exit_code=code)
    return [*events, *use("f", "finish", {"message": ANSWER})]


def swe_agent(actions=None):
    actions = actions or [
        ("create a.py", f"[File: {FILE} (1 lines total)]\r\n1:"),
        ('open "a.py"', f"[File: {FILE} (1 lines total)]\r\n1:x = 1"),
        *((command, output) for command, _, output in COMMANDS[1:]),
    ]
    steps = [{"action": action, "observation": output, "thought": ""} for action, output in actions]
    history = [
        {"role": "user", "content": ADVICE, "is_demo": True},
        {"role": "user", "content": f"Here it is.\nISSUE:\n{REQUEST}\n\nINSTRUCTIONS:\n{ADVICE}"},
    ]
    return {
        "history": history,
        "trajectory": [*steps, {"action": "submit", "observation": "", "thought": ANSWER}],
    }


def mini_swe_agent(version):
    messages = [{"role": "user", "content": f"<pr_description>\n{REQUEST}\n</pr_description>\n{ADVICE}"}]
    submit = ("echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT", None, "")
    for n, (command, code, output) in enumerate([("echo 1 > a.py", 0, ""), *COMMANDS, submit]):
        text = ANSWER if code is None else "Next."
        if version == 1:
            reply = {"role": "assistant", "content": f"{text}\n\n```bash\n{command}\n```"}
            result = {
                "role": "user",
                "content": f"<returncode>{code}</returncode>\n<output>\n{output}</output>",
            }
        else:
            actions = [{"command": command, "tool_call_id": f"c{n}"}]
            reply = {"role": "assistant", "content": text, "extra": {"actions": actions}}
            result = {"role": "tool", "content": "{}", "extra": {"raw_output": output, "returncode": code}}
        messages += [reply, result]
    messages[-1] = {"role": "user" if version == 1 else "exit", "content": ADVICE}
    return {"messages": messages, "trajectory_format": "mini-swe-agent-1"}


def chat_call(id, name, arguments, output):
    yield {
        "role": "assistant",
        "tool_calls": [{"id": id, "function": {"name": name, "arguments": json.dumps(arguments)}}],
    }
    yield {"role": "tool", "tool_call_id": id, "content": output}


def openai():
    messages = [{"role": "system", "content": ADVICE}, {"role": "user", "content": REQUEST}]
    for n, (command, code, output) in enumerate([("echo 1 > a.py", 0, ""), *COMMANDS]):
        messages += chat_call(f"c{n}", "bash", {"command": command}, f"{output}\nExit code: {code}")
    return [*messages, {"role": "assistant", "content": ANSWER}]
