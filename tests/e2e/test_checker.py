"""The completion checker, through real turns."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

CLAIM, TRUTH = "Ich habe bezahlt.", "Es ging nicht."
CLEAN = '{"unsupported": [], "missing": []}'
FAULTY = json.dumps({"unsupported": [CLAIM], "missing": []})
RULES = """
from dataclasses import replace
from gateway.plugins import on_request, on_response

@on_request
def hide(request):
    return replace(request, messages=[replace(m, text=m.text.replace("4111", "#")) for m in request.messages])

@on_response
def mask(response):
    return replace(response, text=response.text.replace("hunter2", "#"))
"""


@pytest.fixture
def checked(start, model):
    def checked(more=None, name="a", **settings):
        own = {"tools": ["shell"], "approval": "never", "completion_checker": "judge", **settings}
        judge = {"models.judge.base_url": model.url, "models.judge.model": "judge", "models.judge.retries": 0}
        return start(
            {f"agents.default.{key}": value for key, value in own.items()} | judge | (more or {}), name
        )

    return checked


def check(model):
    call = model.next()
    assert call.body["model"] == "judge" and "tools" not in call.body
    return call


def case_in(call):
    return json.loads(call.texts("user")[0])


def test_a_false_answer_goes_back_and_every_call_is_counted(checked, model):
    daemon = checked()
    session = daemon.session()
    session.send("Zahle.")
    model.next().use("shell", command="echo refused; false")
    model.next().answer(CLAIM)
    (first := check(model)).answer(f"```json\n{FAULTY}\n```")
    (told := model.next()).answer(TRUTH)
    check(model).answer(CLEAN)
    ended, decided, case = session.ending(), session.wait_for("completion.decided"), case_in(first)
    [call] = case["record"]
    assert (case["request"], case["answer"], call["status"]) == ("Zahle.", CLAIM, "error")
    assert "refused" in call["output"] and CLAIM in told.texts("user")[-1]
    assert (ended["text"], decided["status"], decided["by"]) == (TRUTH, "satisfied", "checker")
    assert ended["usage"]["output"] == 5 * 7 and '"judge"' in daemon.http.get("/v1/usage").text
    said = [(m["role"], m["content"]) for m in session.get("/transcript")["messages"][-3:]]
    assert (said[0], said[1][0], said[2]) == (("assistant", CLAIM), "system", ("assistant", TRUTH))
    assert f"The checker judge found unsupported: {CLAIM}" in daemon.command("why", "s").stdout

    session.send("Und jetzt?")
    model.next().answer()
    case = case_in(check(model))
    assert (case["request"], case["record"]) == ("Und jetzt?", []) and "refused" in case["earlier"]


def test_a_takeover_repeats_only_the_check_and_tells_the_agent_once(checked, model):
    daemon = checked({"store.lease_ttl": 1})
    daemon.session().send("Zahle.")
    for _ in range(2):
        model.next().answer(CLAIM)
        check(model)
        daemon.kill()
        daemon.start()
        check(model).answer(FAULTY)
    ended = daemon.session().ending()
    assert ended["text"] == f'The task is incomplete: the record does not show "{CLAIM}".\n\n{CLAIM}'
    assert (ended["status"], ended["can_complete"], len(model.calls)) == ("completed", False, 6)


def test_a_held_answer_outlives_its_checkers_removal(checked, model):
    daemon = checked({"store.lease_ttl": 1})
    daemon.session().send("Zahle.")
    model.next().answer(TRUTH)
    check(model)
    daemon.kill()
    daemon.configure({"agents.default.completion_checker": None})
    assert daemon.start().session().ending()["text"] == TRUTH


def test_a_checker_that_fails_leaves_the_answer_unverified(checked, model):
    daemon = checked({"watchdogs.liveness": 0.7}, checker_timeout=1)
    failures = {
        "no verdict in JSON": lambda call: call.answer("Looks fine."),
        "401": lambda call: call.refuse(401),
        "longer than": lambda call: call.say("x" * 70_000),
        "cut short": lambda call: call.say(CLEAN).frames({"choices": [{"finish_reason": "length"}]}).end(),
        "within 1 s": lambda call: call.wait_until_abandoned(),
    }
    for number, (cause, fail) in enumerate(failures.items()):
        session = daemon.session(f"s{number}")
        session.send("Zahle.")
        model.next().answer(CLAIM)
        fail(check(model))
        ended = session.ending()
        assert cause in session.wait_for("completion.checked")["error"]
        assert (ended["text"], session.wait_for("completion.decided")["status"]) == (CLAIM, "unverified")
        assert (ended["usage"]["input"] > 40) == (cause != "401")


def test_an_overflow_halves_the_record_and_a_fallback_is_tried(checked, model):
    session = checked({"models.judge.context_tokens": 4000, "models.judge.fallback": ["main"]}).session()
    session.send("Count.")
    model.next().use("shell", command="seq 9000")
    model.next().answer(CLAIM)
    (first := check(model)).refuse(400, {"message": "the prompt is too long"})
    (second := check(model)).refuse(401)
    model.next().answer(CLEAN)
    assert len(second.texts("user")[0]) <= 4000 < len(first.texts("user")[0]) <= 8000
    assert session.wait_for("completion.checked")["model"] == "main"


@pytest.mark.parametrize("mode", ["redirect", "steer"])
def test_a_message_waits_for_the_check_and_a_stop_does_not(checked, model, mode):
    session = checked().session()
    session.send("one")
    model.next().answer(CLAIM)
    call = check(model)
    session.send("two", mode)
    call.answer(FAULTY)
    (told := model.next()).answer("second")
    call = check(model)
    assert told.texts("user")[-1] == "two" and case_in(call)["request"] == "one\n\ntwo"
    session.send("three", mode)
    call.answer(CLEAN)
    assert session.ending()["text"] == "second"
    (following := model.next()).answer("third")
    cut = check(model)
    session.stop()
    cut.wait_until_abandoned()
    assert following.texts("user")[-1] == "three" and session.ending(2)["source"] == "user_stop"
    assert session.get("/transcript")["messages"][-1]["content"] == "third"


@pytest.mark.parametrize(
    ("limit", "checks"),
    [
        ({"agents.default.max_steps": 1}, 1),
        ({"tenants.default.tokens_per_day": 50}, 1),
        ({"tenants.default.tokens_per_day": 40}, 0),
    ],
)
def test_at_a_limit_the_answer_is_kept(checked, model, limit, checks):
    model.autopilot = lambda call: call.answer(FAULTY if call.body["model"] == "judge" else CLAIM)
    ended = checked(limit).session().ask("Zahle.")
    assert (ended["status"], ended["can_complete"], len(model.calls)) == ("completed", not checks, 1 + checks)
    assert ended["text"].endswith(CLAIM)


def test_a_profile_without_the_gate_has_no_checker_until_it_escalates(checked, model):
    session = checked(profile="fast").session()
    session.send("Hello.")
    model.next().answer()
    assert "can_complete" not in session.ending()
    session.send("Clean up.")
    model.next().use("shell", command="rm -r missing")
    model.next().answer()
    check(model).answer(CLEAN)
    assert session.ending(2)["can_complete"]


def test_a_send_back_at_a_profiles_step_limit_escalates(checked, model):
    session = checked(
        {"profiles.p.max_steps": 1, "profiles.p.escalate_on.max_steps": True}, profile="p"
    ).session()
    session.send("Zahle.")
    for answer in (CLAIM, FAULTY, TRUTH, CLEAN):
        model.next().answer(answer)
    assert (session.ending()["text"], session.ending()["posture_escalations"]) == (TRUTH, 1)


def test_a_stream_has_both_answers_but_only_the_accepted_json(checked, model):
    http = checked().http

    def content(first, second, **fields):
        body = {"model": "default", "messages": [{"role": "user", "content": "Zahle."}], **fields}
        with ThreadPoolExecutor() as pool:
            response = pool.submit(http.post, "/v1/chat/completions", json=body)
            for answer in (first, FAULTY, second, CLEAN):
                model.next().answer(answer)
        if not fields.get("stream"):
            return response.result().json()["choices"][0]["message"]["content"]
        frames = [json.loads(frame[6:]) for frame in response.result().text.split("\n\n")[:-2]]
        return "".join(frame["choices"][0]["delta"].get("content", "") for frame in frames)

    assert content(CLAIM, TRUTH) == TRUTH
    assert content(CLAIM, TRUTH, stream=True) == f"{CLAIM}\n\n{TRUTH}"
    as_json = {"stream": True, "response_format": {"type": "json_object"}}
    assert content('{"paid": true}', '{"paid": false}', **as_json) == '{"paid": false}'


def test_json_that_fails_twice_stays_bare(checked, model):
    session = checked().session()
    session.send("Zahle.", schema={"type": "object"})
    for answer in ("no JSON", "{}", FAULTY):
        model.next().answer(answer)
    (told := model.next()).answer('{"paid": true}')
    check(model).answer(FAULTY)
    ended = session.ending()
    assert "response_format" not in told.body, "it would keep the model from its tools"
    assert (ended["text"], ended["output"], ended["can_complete"]) == (
        '{"paid": true}',
        {"paid": True},
        False,
    )
    assert CLAIM in ended["notice"]


def test_hooks_see_what_goes_to_the_checker_and_what_comes_back(checked, model, tmp_path):
    (tmp_path / "rules.py").write_text(RULES)
    session = checked(hooks=["rules:hide", "rules:mask"], max_steps=1).session()
    session.send("Pay with 4111.")
    model.next().answer()
    (call := check(model)).answer('{"missing": ["log in with hunter2"]}')
    assert "log in with #" in session.ending()["text"] and "hunter2" not in json.dumps(session.events())
    assert case_in(call)["request"] == "Pay with #."


@pytest.mark.parametrize("ends", ["kill", "terminate"])
def test_another_node_takes_over_a_check(checked, model, redis, ends):
    shared = {"store.url": redis.url, "store.lease_ttl": 1, "server.drain": 0.1}
    first = checked(shared)
    first.session().send("Zahle.")
    model.next().answer(CLAIM)
    check(model).answer(FAULTY)
    model.next().answer(TRUTH)
    check(model)
    second = checked(shared, name="b")
    getattr(first.process, ends)()
    (again := check(model)).answer(CLEAN)
    assert case_in(again)["answer"] == TRUTH
    ended = second.session().ending()
    assert (ended["text"], ended["can_complete"], len(model.calls)) == (TRUTH, True, 5)
    assert ended["usage"]["output"] == 4 * 7


def test_a_job_delivers_and_a_parent_reads_only_the_checked_answer(checked, model, webhook, receiver):
    daemon = checked(webhook, tools=["delegate"])
    job = {"schedule": {"every": "100d"}, "prompt": "Zahle.", "deliver": {"channel": "hook"}}
    daemon.http.put("/v1/jobs/j", json=job).raise_for_status()
    daemon.http.post("/v1/jobs/j/runs").raise_for_status()
    model.next().use("delegate", task="Zahle du.")
    for request in ("Zahle du.", "Zahle."):
        (answering := model.next()).answer(CLAIM)
        (call := check(model)).answer(FAULTY)
        assert case_in(call)["request"] == request
        model.next().answer(TRUTH)
        check(model).answer(CLEAN)
    assert answering.texts("tool") == [TRUTH]
    assert json.loads(receiver.next().raw)["data"]["text"] == TRUTH
