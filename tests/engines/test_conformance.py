"""The promises of docs/guarantees.md hold whichever engine does the work.

Each engine's agent calls the model that the test plays, and has one tool with a side effect.
"""

import json
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from tests.support.agents.rig import ENGINES, Rig, agent_server, pay, prompt_of
from tests.support.collector import Collector
from tests.support.daemon import wait_until

TENANT_KEYS = {name: f"the-key-of-the-tenant-{name}" for name in ("acme", "globex", "thrifty")}
SHARED = {
    **{f"tenants.{name}.keys": [key] for name, key in TENANT_KEYS.items()},
    "tenants.thrifty.tokens_per_day": 1,
}


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    with agent_server(tmp_path_factory.mktemp("agents")) as ports:
        yield ports


@pytest.fixture(scope="module", params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="module")
def shared_rigs(engine):
    rigs = []
    yield rigs
    for rig in rigs:
        rig.close()


@pytest.fixture
def rig(engine, ports, shared_rigs, tmp_path):
    """It goes on to the next test only if this one left it in order."""
    rig = shared_rigs.pop() if shared_rigs else Rig(engine, ports, tmp_path, SHARED)
    rig.bank.calls.clear()
    with ExitStack() as unless_in_order:
        unless_in_order.callback(rig.close)
        yield rig
        check_promises(rig)
        unless_in_order.pop_all()
    shared_rigs.append(rig)


@pytest.fixture
def own_rig(engine, ports, tmp_path):
    """For a test that ends the daemon, or needs other settings."""
    rigs = []

    def make(settings=None):
        rigs.append(Rig(engine, ports, tmp_path, settings))
        return rigs[0]

    yield make
    with closing(rigs[0]) as rig:
        check_promises(rig)


def check_promises(rig):
    """What holds at the end of every test."""
    assert rig.model.unplayed.empty(), "the model was called once too often"
    assert rig.bank.unplayed.empty(), "a side effect was repeated"
    assert [line for line in rig.daemon.log() if line["event"].endswith(".crashed")] == []
    while rig.sessions:
        session = rig.sessions.pop()
        assert (session.get()["pending"], session.get().get("turn")) == (0, None)
        events = session.events()

        def each(field, *kinds, events=events):
            return Counter(event[field] for event in events if event["type"] in kinds)

        turns, results = each("turn", "turn.ended"), each("call", "tool.finished")
        outcomes = each("message", "message.applied", "message.dropped")
        assert turns == each("turn", "turn.started")
        assert results == Counter(call["id"] for event in events for call in event.get("calls", ()))
        assert each("approval", "approval.resolved") == each("approval", "approval.requested")
        assert {*turns.values(), *results.values(), *outcomes.values()} == {1}


def statuses(session):
    return [event["status"] for event in session.events("tool.finished")]


def begin_answer(rig, session):
    """Gives the model's call, once its first words have reached a client."""
    live = session.live()
    with closing(live.response):
        session.send("Book Paris.")
        call = rig.model_call("Book Paris.").say("Paris is ")
        live.until("text.delta")
    return call


def answer_approval(session, *, approve):
    asked = session.wait_for("approval.requested")
    session.request("POST", f"/approvals/{asked['approval']}", approve=approve).raise_for_status()


# Messages


def test_a_turn_is_streamed_as_it_is_logged_and_the_next_remembers_it(rig):
    session = rig.session()
    live = session.live()
    with closing(live.response):
        message = session.send("Refund it.", id="once")
        session.send("Refund it.", id="once")
        rig.model_call().say("One ").say("moment.").use("refund", bank=rig.bank.url)
        pay(rig.bank.next())
        rig.model_call("Paid back.").say("It is ").answer("d\u00f6ne.")
        seen = live.until("turn.ended")
    ending = seen[-1]
    assert (ending["status"], ending["text"], statuses(session)) == ("completed", "It is d\u00f6ne.", ["ok"])
    assert session.receipt(message) == {
        "id": message,
        "state": "applied",
        "turn": ending["turn"],
        "as": "turn",
    }
    assert [event for event in seen if "seq" in event] == session.events()
    logged = {step["step"]: step["text"] for step in session.events("model.responded")}
    assert list(logged.values()) == ["One moment.", "It is d\u00f6ne."]
    deltas = [event for event in seen if event["type"] == "text.delta"]
    assert deltas
    assert all(logged[delta["step"]].startswith(delta["text"], delta["offset"]) for delta in deltas)
    session.send("Thanks.")
    rig.model_call("Refund it.", "Paid back.", "It is ", "Thanks.").answer()
    assert session.ending(2)["status"] == "completed"


def test_a_queued_message_has_the_next_turn(rig):
    session = rig.session()
    call = begin_answer(rig, session)
    queued = session.send("And a hotel.", "queue")
    call.answer("booked.")
    rig.model_call("And a hotel.").answer("That too.")
    assert [session.ending(number)["text"] for number in (1, 2)] == ["Paris is booked.", "That too."]
    assert session.receipt(queued)["turn"] == session.ending(2)["turn"]


@pytest.mark.parametrize("mode", ["steer", "redirect"])
def test_a_message_during_a_call_cuts_nothing_and_joins_the_turn(rig, mode):
    session = rig.session()
    request = rig.begin_refund(session)
    steer = session.send("Tell my bank.", mode)
    pay(request)
    call = rig.model_call("Paid back.")
    if "Tell my bank." not in prompt_of(call):
        assert rig.engine != "builtin"
        call.answer("Refunded.")
        call = rig.model_call("Refunded.", "Tell my bank.")
    call.answer("Told.")
    ending = session.ending()
    assert (ending["text"], statuses(session)) == ("Told.", ["ok"])
    assert (session.receipt(steer)["turn"], session.receipt(steer)["as"]) == (ending["turn"], "steer")


def test_a_redirect_cuts_the_text_and_the_turn_goes_on(rig):
    session = rig.session()
    cut = begin_answer(rig, session)
    redirect = session.send("No, Rome.", "redirect")
    cut.wait_until_abandoned()
    rig.model_call("Book Paris.", "No, Rome.").answer("Rome, then.")
    ending = session.ending()
    steps = [(step["text"], step["finish"]) for step in session.events("model.responded")]
    assert steps == [("Paris is ", "aborted"), ("Rome, then.", "stop")]
    assert (session.receipt(redirect)["turn"], session.receipt(redirect)["as"]) == (
        ending["turn"],
        "redirect",
    )


@pytest.mark.parametrize("mode", ["interrupt", "rollback"])
def test_an_interrupt_ends_the_turn_and_a_rollback_also_hides_it(rig, mode):
    session = rig.session()
    begin_answer(rig, session)
    session.send("Never mind.", mode)
    call = rig.model_call("Never mind.")
    assert ("Paris" in prompt_of(call)) == (mode == "interrupt")
    call.answer("Fine.")
    assert (session.ending()["status"], session.ending()["source"]) == ("interrupted", "user_message")
    assert session.ending(2)["text"] == "Fine."


# Endings


def test_a_stop_closes_the_call_drops_what_waits_and_names_the_user(rig):
    session = rig.session()
    request = rig.begin_refund(session)
    waiting = session.send("And more.", "queue")
    session.stop()
    assert (session.ending()["source"], statuses(session)) == ("user_stop", ["cancelled"])
    assert session.receipt(waiting) == {"id": waiting, "state": "dropped", "reason": "user_stop"}
    session.send("Still there?")
    rig.model_call("Still there?").answer("Yes.")
    assert session.ending(2)["text"] == "Yes."
    pay(request)


@pytest.mark.parametrize(
    ("setting", "source"),
    [("liveness", "turn_liveness_watchdog"), ("inactivity", "gateway_inactivity_watchdog")],
)
def test_a_watchdog_ends_a_silent_turn_and_names_itself(own_rig, setting, source):
    rig = own_rig({f"watchdogs.{setting}": 1})
    session = rig.session()
    session.send("Hello.")
    call = rig.model_call()
    ending = session.ending()
    assert (ending["source"], ending["exit_reason"]) == (source, f"interrupted_during_api_call({source})")
    call.wait_until_abandoned()


def test_a_failure_after_a_call_ends_that_turn_alone_and_repeats_nothing(rig):
    session = rig.session()
    pay(rig.begin_refund(session))
    rig.model_call().refuse(401)
    reason = "provider_error" if rig.engine == "builtin" else "engine_error"
    assert (session.ending()["status"], session.ending()["exit_reason"]) == ("failed", reason)
    session.send("Well?")
    rig.model_call("Paid back.", "Well?").answer("It is done.")
    assert session.ending(2)["text"] == "It is done."


# Restarts


@pytest.mark.parametrize(
    ("how", "source", "status"),
    [(signal.SIGKILL, "turn_lease_lost", "unknown"), (signal.SIGTERM, "gateway_shutdown", "cancelled")],
    ids=["kill", "drain"],
)
def test_a_restart_during_a_call_repeats_nothing_and_the_turn_goes_on(own_rig, how, source, status):
    rig = own_rig({"server.drain": 0.1})
    session = rig.session()
    rig.begin_refund(session)
    steer = session.send("Tell my bank.", "steer")
    rig.restart(how)
    rig.model_call("Refund it.", source, "Tell my bank.").answer("I will check.")
    ending = session.ending()
    assert (ending["text"], statuses(session), len(rig.bank.calls)) == ("I will check.", [status], 1)
    assert session.wait_for("turn.resumed")["source"] == source
    assert session.receipt(steer)["turn"] == ending["turn"]


def test_a_kill_during_the_text_has_it_written_again(own_rig):
    rig = own_rig()
    session = rig.session()
    begin_answer(rig, session)
    rig.restart()
    rig.model_call("Book Paris.").answer("Booked.")
    assert session.ending()["text"] == "Booked."


# Approvals


@pytest.mark.parametrize(("approve", "status"), [(True, "ok"), (False, "denied")])
def test_a_call_waits_for_its_approval(rig, approve, status):
    session = rig.session("careful")
    session.send("Refund it.")
    rig.ask_for_refund()
    asked = session.wait_for("approval.requested")
    assert (asked["name"], asked["arguments"], rig.bank.calls) == ("refund", {"bank": rig.bank.url}, [])
    assert session.get()["approvals"] == [asked["approval"]]
    answer_approval(session, approve=approve)
    if approve:
        pay(rig.bank.next())
    rig.model_call().answer("So be it.")
    assert (session.ending()["text"], statuses(session)) == ("So be it.", [status])
    assert len(rig.bank.calls) == approve


def test_a_stop_closes_an_approval(rig):
    session = rig.session("careful")
    session.send("Refund it.")
    rig.ask_for_refund()
    session.wait_for("approval.requested")
    session.stop()
    assert (session.ending()["source"], statuses(session)) == ("user_stop", ["cancelled"])
    session.send("Hello.")
    rig.model_call("Hello.").answer("Hello.")
    assert (session.ending(2)["text"], rig.bank.calls) == ("Hello.", [])


def test_an_approval_outlives_a_kill_and_is_asked_once(own_rig):
    rig = own_rig()
    session = rig.session("careful")
    session.send("Refund it.")
    rig.ask_for_refund()
    session.wait_for("approval.requested")
    rig.restart()
    answer_approval(session, approve=True)
    if rig.engine == "acp":
        rig.ask_for_refund()  # The process that asked is gone, so the next makes the call anew.
    pay(rig.bank.next())
    rig.model_call("Paid back.").answer("Refunded.")
    assert (session.ending()["text"], statuses(session)[-1]) == ("Refunded.", "ok")
    assert (len(session.events("approval.requested")), len(rig.bank.calls)) == (1, 1)


def test_a_kill_during_an_approved_call_does_not_run_it_again(own_rig):
    rig = own_rig()
    session = rig.session("careful")
    session.send("Refund it.")
    rig.ask_for_refund()
    answer_approval(session, approve=True)
    rig.bank.next()
    session.wait_for("tool.started")
    rig.restart()
    rig.model_call("unknown").answer("I will check.")
    assert (session.ending()["text"], statuses(session), len(rig.bank.calls)) == (
        "I will check.",
        ["unknown"],
        1,
    )


# Tenants


def test_tenants_with_the_same_session_name_share_nothing(rig):
    acme, globex = (rig.daemon.session("same", TENANT_KEYS[name]) for name in ("acme", "globex"))
    acme.send("Our secret is Ruby.")
    held = rig.model_call("Ruby")
    globex.send("What is the secret?")
    call = rig.model_call("What is the secret?")
    assert "Ruby" not in prompt_of(call)
    call.answer("I know none.")
    assert globex.ending()["text"] == "I know none."
    held.answer("Noted.")
    assert acme.ending()["text"] == "Noted."


def test_what_a_turn_uses_counts_against_the_budget(rig):
    session = rig.daemon.session("s", TENANT_KEYS["thrifty"])
    session.send("Hello.")
    rig.model_call().answer("Hello to you.")
    usage = session.ending()["usage"]
    [day] = rig.daemon.client(TENANT_KEYS["thrifty"]).get("/v1/usage").json()["usage"]
    assert day["output"] == usage["output"] > 0
    session.send("Again.")
    assert session.ending(2)["exit_reason"] == "budget_exhausted"


# Other ways in


def test_the_checker_sends_an_answer_back_after_a_takeover(own_rig):
    rig = own_rig({"agents.default.completion_checker": "main"})
    pay(rig.begin_refund(session := rig.session()))
    rig.model_call().answer("I paid twice.")
    rig.model_call("unsupported", "Paid back.", "I paid twice.")
    rig.restart()
    rig.model_call("unsupported").answer('{"unsupported": ["I paid twice."], "missing": []}')
    rig.model_call("compared with the record").answer("I paid once.")
    rig.model_call("unsupported", "I paid once.").answer('{"unsupported": [], "missing": []}')
    assert (session.ending()["text"], session.ending()["can_complete"]) == ("I paid once.", True)


def test_as_a_delegate(rig):
    session = rig.session("boss")
    session.send("Have it refunded.")
    rig.model_call().use("delegate", task="Refund 17.", agent="careful")
    rig.model_call("Refund 17.").use("refund", bank=rig.bank.url)
    answer_approval(session, approve=True)
    pay(rig.bank.next())
    rig.model_call("Paid back.").answer("17 is refunded.")
    rig.model_call("Have it refunded.", "17 is refunded.").answer("Done.")
    assert (session.ending()["text"], statuses(session)) == ("Done.", ["ok"])


@pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])
def test_through_chat_completions(rig, stream):
    messages = [
        {"role": "user", "content": f"My order is {17 + stream}."},
        {"role": "assistant", "content": "Noted."},
        {"role": "user", "content": "Refund it."},
    ]
    body = {"model": "default", "messages": messages, "stream": stream}
    with ThreadPoolExecutor() as threads:
        response = threads.submit(rig.daemon.http.post, "/v1/chat/completions", json=body)
        rig.model_call(*(message["content"] for message in messages)).use("refund", bank=rig.bank.url)
        pay(rig.bank.next())
        rig.model_call("Paid back.").say("It is ").answer("done.")
    response = response.result().raise_for_status()
    if stream:
        chunks = [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data: {")]
        said = "".join(chunk["choices"][0]["delta"].get("content", "") for chunk in chunks)
    else:
        said = response.json()["choices"][0]["message"]["content"]
    assert said == "It is done."


def test_as_a_job_in_which_nobody_can_approve(rig):
    job = {"schedule": {"every": "24h"}, "prompt": "Refund what is due.", "agent": "careful"}
    rig.daemon.http.put("/v1/jobs/refunds", json=job).raise_for_status()
    rig.daemon.http.post("/v1/jobs/refunds/runs").raise_for_status()
    rig.model_call("Refund what is due.").use("refund", bank=rig.bank.url)
    rig.model_call().answer("I was not allowed to.")

    def finished_runs():
        runs = rig.daemon.http.get("/v1/jobs/refunds/runs").json()["runs"]
        return [run for run in runs if run["status"] == "completed"]

    [run] = wait_until(finished_runs)
    session = rig.daemon.session(run["session"])
    assert (session.ending()["text"], statuses(session)) == ("I was not allowed to.", ["denied"])
    assert rig.bank.calls == []


def test_a_turn_is_one_trace(engine, ports, tmp_path):
    with (
        Collector() as collector,
        closing(Rig(engine, ports, tmp_path, {"telemetry.otlp": collector.url})) as rig,
    ):
        pay(rig.begin_refund(session := rig.session()))
        rig.model_call().answer("Refunded.")
        session.ending()
        rig.daemon.process.send_signal(signal.SIGTERM)
        root, asking, refund, answer = collector.turn(session.path.rpartition("/")[2])
    chat = "chat large" if engine == "builtin" else "chat default"
    assert [asking.name, refund.name, answer.name] == [chat, "execute_tool refund", chat]
    assert root["turnkeeper.engine"] == engine
    assert root.start <= asking.start <= refund.start <= refund.end <= answer.start <= answer.end <= root.end
