"""The gate, routing and posture, through real turns."""

import json
import os

import pytest

FAIL = {"command": "cat missing"}


@pytest.fixture
def agent(start, model):
    def agent(more=None, **settings):
        own = {"tools": ["shell", "files"], "approval": "never", **settings}
        return start({f"agents.default.{key}": value for key, value in own.items()} | (more or {}))

    return agent


def test_a_false_claim_is_in_no_delta_event_or_prompt(agent, model):
    session = agent(completion_gate=True).session()
    live = session.live()
    session.send("Create notes.txt.")
    call = model.next().say("Here is the plan. I created no")
    assert live.until("text.delta")[-1]["text"].startswith("Here is the plan.")
    session.send("And run the tests.")
    call = model.next()
    call.answer("I ran the tests and they passed.")
    *seen, decided, ended = live.until("turn.ended")
    assert (decided["status"], len(decided["missing"]), ended["can_complete"]) == ("blocked", 2, False)
    assert ended["text"].startswith("The task is incomplete:") and seen[-1]["text"] == ended["text"]
    everything = json.dumps([seen, session.events(), session.get("/transcript"), call.body])
    assert "I created" not in everything and "I ran" not in everything


def test_evidence_survives_a_takeover(agent, model):
    daemon = agent(completion_gate=True, verify=["true"])
    daemon.session().send("Create a.txt and run the tests.")
    model.next().use(("write_file", {"path": "a.txt", "content": "x"}), ("shell", {"command": "true"}))
    model.next()
    daemon.kill()
    daemon.start()
    model.next().answer(text := "I created a.txt. The tests passed.")
    assert daemon.session().ending()["text"] == text and "verified" in daemon.command("why", "s").stdout


def test_removed_claims_are_counted_across_a_takeover_and_an_emptied_answer_says_so(agent, model):
    daemon = agent(completion_gate=True)
    daemon.session().send("Hello.")
    model.next().say("I created a.py. I ran the tests. ").use("shell", command="true")
    model.next()
    daemon.kill()
    daemon.start()
    model.next().answer("All tests pass.")
    ended, decided = daemon.session().ending(), daemon.session().wait_for("completion.decided")
    assert (decided["by"], decided["removed"], ended["text"]) == ("rules", 3, "")
    assert ended["notice"].startswith("The completion gate removed the answer")


def test_an_earlier_turn_is_evidence_but_a_clients_words_are_not(agent, model):
    session = agent(completion_gate=True).session()
    session.send("Create a.py.")
    model.next().use("write_file", path="a.py", content="x")
    model.always_answer("I created a.py. I created b.py.")
    session.ending()
    assert session.ask("You created b.py. What have you done?")["text"] == "I created a.py. "


@pytest.mark.parametrize("status", ["awaiting_user", "exhausted"])
def test_the_gate_tells_why_it_could_not_complete(agent, model, status):
    session = agent(
        completion_gate=True, approval="always", max_steps=1 if status == "exhausted" else 9
    ).session()
    session.send("Create a.txt.")
    model.next().use("write_file", path="a.txt", content="x")
    model.always_answer()
    session.request("POST", f"/approvals/{session.wait_for('approval.requested')['approval']}", approve=False)
    assert session.wait_for("completion.decided")["status"] == status


def test_a_failed_stream_ends_with_text_decision_usage_and_error(agent, model):
    model.autopilot = lambda call: call.say("Fine so far. I ran the").frames({"error": {"code": 403}}).end()
    body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": "go"}]}
    wire = agent(completion_gate=True).http.post("/v1/chat/completions", json=body).text
    text, decision, usage, error = (json.loads(frame[6:]) for frame in wire.split("\n\n")[:-1])
    assert text["choices"][0]["delta"]["content"].strip() == "Fine so far." and "I ran" not in wire
    assert (decision["completion"]["status"], "usage" in usage, error["error"]["status"]) == (
        "failed",
        True,
        403,
    )


def test_a_switch_of_tier_across_protocols_keeps_the_history_valid(agent, model):
    big = {"models.big.api": "anthropic", "models.big.base_url": model.url, "models.big.model": "big"}
    session = agent(
        big, **{"routing.capable": "big", "routing.efficient": "main", "verify": ["true"]}
    ).session()
    session.send("go")
    model.next().frames({"choices": [{"delta": {"reasoning_content": "Hmm"}}]}).use(
        "shell", command="echo out of memory; exit 1"
    )
    call = model.next()
    assert call.path == "/v1/messages" and b"Hmm" not in call.raw
    assert (
        call.body["messages"][2]["content"][0]["tool_use_id"] == call.body["messages"][1]["content"][0]["id"]
    )
    for index, command in enumerate(["echo 1 > a", "echo 2 > a", "true"]):
        block = {"type": "tool_use", "id": "same", "name": "shell", "input": {"command": command}}
        call.frames(
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_stop", "index": index},
        )
    call.frames({"type": "message_stop"}).end()
    model.next().answer()
    assert session.ending()["tier_switches"] == 2
    assert [event["reason"] for event in session.events("route.decided")] == [
        "default",
        "override",
        "tests_passed",
    ]


def test_a_compaction_routes_to_the_capable_tier(agent, model):
    small = {
        "models.small.base_url": model.url,
        "models.small.model": "small",
        "models.small.context_tokens": 2000,
    }
    session = agent(small, tools=[], **{"routing.capable": "main", "routing.efficient": "small"}).session()
    model.always_answer()
    for _ in range(2):
        session.ask("words " * 700)
    assert [call.body["model"] for call in model.calls] == ["small", "small", "large"]


@pytest.mark.parametrize(
    ("trigger", "plays"),
    [
        ("tool_failure_streak", [lambda call: call.use("shell", **FAIL)] * 2),
        ("uncertain_completions", [lambda call: call.answer("Now I will run the tests:")] * 2),
        ("risk", [lambda call: call.use("shell", command="rm -r missing")]),
        ("self_correct_failure", [lambda call: call.use("write_file", path="broken", content="")]),
    ],
)
def test_each_trigger_restores_effort_steps_and_gate_for_the_very_next_call(agent, model, trigger, plays):
    triggers = {
        "tool_failure_streak": 2,
        "uncertain_completions": 2,
        "self_correct_failure": True,
        "risk": "critical",
    }
    profile = {"max_steps": len(plays), "effort": "low", "completion_gate": False}
    profile |= {f"escalate_on.{key}": value for key, value in triggers.items()}
    settings = {
        "profile": "tight",
        "effort": "high",
        "completion_gate": True,
        "self_correct": "test ! -e broken",
    }
    daemon = agent({f"profiles.tight.{key}": value for key, value in profile.items()}, **settings)
    session = daemon.session()
    session.send("go")
    for play in plays * 2:
        play(model.next())
    if trigger != "uncertain_completions":
        model.next().answer()
    ended = session.ending()
    efforts = [call.body["reasoning_effort"] for call in model.calls]
    assert (
        efforts[: len(plays) + 1] == ["low"] * len(plays) + ["high"] == [*efforts[: len(plays)], efforts[-1]]
    )
    assert [event["trigger"] for event in session.events("posture.escalated")] == [trigger]
    assert (ended["status"], ended["posture_escalations"], "can_complete" in ended) == ("completed", 1, True)
    model.always_answer()
    session.ask("a new turn")
    assert model.calls[-1].body["reasoning_effort"] == "low"
    assert "turnkeeper_posture_escalations_total 1.0" in daemon.http.get("/metrics").text


@pytest.mark.parametrize("steps_before_kill", [1, 2], ids=["before", "after"])
def test_a_profiles_step_limit_escalates_once_across_a_takeover(agent, model, steps_before_kill):
    profile = {"profiles.p.max_steps": 2, "profiles.p.escalate_on.max_steps": True, "store.lease_ttl": 1}
    daemon = agent(profile, profile="p", max_steps=4)
    daemon.session().send("go")
    for step in range(4):
        if step == steps_before_kill:
            model.next()
            daemon.kill()
            daemon.start()
        model.next().use("write_file", path="a", content=str(step))
    assert "after 4 steps" in daemon.session().ending()["notice"]
    assert [event["trigger"] for event in daemon.session().events("posture.escalated")] == ["max_steps"]


def test_a_denied_call_does_not_escalate(agent, model):
    session = agent(profile="fast", effort="high", approval="risky").session()
    session.send("go")
    model.next().use("shell", command="rm -r x")
    session.request("POST", f"/approvals/{session.wait_for('approval.requested')['approval']}", approve=False)
    assert model.next().body["reasoning_effort"] == "low"


def test_self_correction_has_three_rounds_and_only_after_changes(agent, model):
    session = agent(self_correct="echo still broken; false").session()
    session.send("go")
    model.next().use("shell", command="ls")
    for number in range(4):
        model.next().use("write_file", path="a", content=str(number))
    assert ["still broken" in text for text in model.next().texts("user")] == [False, True, True, True]


def test_six_like_failures_end_any_turn_but_unlike_ones_do_not(agent, model):
    session = agent().session()
    session.send("go")
    for number in range(7):
        model.next().use("shell", command=f"cat missing{number}")
    for _ in range(6):
        model.next().use("shell", **FAIL)
    assert session.ending()["exit_reason"] == "repeated_tool_failure" and len(model.calls) == 7 + 6


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"agents.default.profile": "fats"}, "Did you mean 'fast'"),
        ({"agents.default.completion_checker": "mian"}, "completion_checker: there is no [models.mian]"),
        ({"profiles.p.escalate_on.risk": "severe"}, "profiles.p.escalate_on.risk"),
        (
            {"agents.default.routing.capable": "huge", "agents.default.routing.efficient": "main"},
            "models.huge",
        ),
    ],
)
def test_what_is_unknown_is_named(daemons, settings, cause):
    assert cause in daemons(settings).command("check").stderr


@pytest.mark.parametrize(
    ("script", "status"), [("echo 2 > app.py", "blocked"), ("mkdir .cache; touch .cache/x", "verified")]
)
def test_what_a_script_really_changed_makes_a_pass_stale(agent, model, script, status):
    session = agent(completion_gate=True, verify=["true"]).session()
    session.send("Run the tests.")
    model.next().use(("write_file", {"path": "x.sh", "content": script}), ("shell", {"command": "true"}))
    model.next().use("shell", command="sh x.sh")
    model.next().answer()
    assert session.wait_for("completion.decided")["status"] == status


def test_a_test_run_that_ends_in_the_background_counts(agent, model):
    session = agent(completion_gate=True, verify=["true"]).session()
    session.send("Run the tests.")
    model.next().use("shell", command="true", background=True)
    call = model.next()
    session.wait_for("process.ended")
    call.answer()
    assert session.wait_for("completion.decided")["status"] == "verified"


SCRIPTS = {"make.sh": "echo 1 >> app.py", "cache.sh": "mkdir -p target; touch target/CACHEDIR.TAG .coverage"}


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("python3 - <<E\nname = 'app.py'\nopen(name, 'w').write('')\nE", "satisfied"),
        ("sh make.sh > log.txt", "satisfied"),
        ("echo 1 > app.py; false", "satisfied"),
        ("mkdir .src; echo 1 > .src/app.py", "satisfied"),
        ("mkdir -p a/b; cd a/b; seq 99 | xargs touch; cd ../..; sh make.sh", "satisfied"),
        ("mkdir -p a/b; echo 1 > a/b/app.py; sh -c 'for i in $(seq 99); do : > $i; done'", "satisfied"),
        ("mkdir .src; cd .src; echo 1 > app.p$(echo y)", "satisfied"),
        ("sh make.sh && true", "verified"),
        ("sh make.sh && true && mkdir done", "verified"),
        ("echo 1 > app.py && true && sh /dev/null", "verified"),
        ("python3 missing.py > app.py", "blocked"),
        ("echo 1 > missing/app.py; echo done", "blocked"),
        ("git apply missing.diff; echo done", "blocked"),
    ],
)
def test_what_a_command_did_counts_and_not_what_it_looks_like(agent, model, command, status):
    session = agent(completion_gate=True, verify=["true"]).session()
    session.send("Create app.py.")
    model.next().use(
        ("write_file", {"path": "make.sh", "content": SCRIPTS["make.sh"]}), ("shell", {"command": command})
    )
    model.next().answer(claim := "I created app.py.")
    assert session.wait_for("completion.decided")["status"] == status
    assert (session.ending()["text"] == claim) == (status != "blocked")


@pytest.mark.parametrize(("script", "status"), [("make.sh", "blocked"), ("cache.sh", "verified")])
def test_a_change_after_the_tests_in_the_same_command_voids_them(agent, model, script, status):
    session = agent(completion_gate=True, verify=["sh check.sh"]).session()
    session.send("Run `sh check.sh`.")
    writes = [
        ("write_file", {"path": name, "content": SCRIPTS.get(name, "")}) for name in (script, "check.sh")
    ]
    model.next().use(*writes, ("shell", {"command": f"sh check.sh && sh {script}"}))
    model.next().answer()
    assert session.wait_for("completion.decided")["status"] == status


@pytest.mark.parametrize("text", ["The layout is simple.", "The layout is"])
def test_a_provider_error_releases_held_text_that_is_no_claim(agent, model, text):
    model.autopilot = lambda call: call.say(text).frames({"error": {"code": 403}}).end()
    body = {"model": "default", "stream": True, "messages": [{"role": "user", "content": "go"}]}
    assert text in agent(completion_gate=True).http.post("/v1/chat/completions", json=body).text


@pytest.mark.parametrize(("words", "reason"), [("abcdef", "answered"), ("aaaaaa", "repeated_tool_failure")])
def test_searches_that_find_nothing_are_alike_only_if_they_are_the_same(agent, model, words, reason):
    session = agent().session()
    session.send("Look for it")
    call = model.next()
    model.always_answer()
    call.use(*[("shell", {"command": f"grep -r {word} ."}) for word in words])
    assert session.ending()["exit_reason"] == reason


def test_a_write_that_ends_in_the_background_makes_a_pass_stale(agent, model, tmp_path):
    session = agent(completion_gate=True, verify=["true"]).session()
    os.mkfifo(cue := tmp_path / "cue")
    session.send("Run the tests.")
    later = {"command": f"cat {cue}; echo 1 > app.py", "background": True}
    model.next().use(("shell", later), ("shell", {"command": "true"}))
    call = model.next()
    cue.write_text("")
    session.wait_for("process.ended")
    call.answer()
    assert session.wait_for("completion.decided")["status"] == "blocked"
