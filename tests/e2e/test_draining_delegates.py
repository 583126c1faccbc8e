"""A drain, and the turns that its node has suspended for a delegate."""

import pytest

PATIENT = {"agents.default.tools": ["delegate"], "server.drain": "1h"}


@pytest.fixture
def patient(start, store_url):
    return lambda settings=None: start(PATIENT | {"store.url": store_url} | (settings or {}))


def delegate(daemon, model):
    daemon.session().send("go")
    model.next().use("delegate", task="t")
    return model.next()


def drain(daemon):
    daemon.process.terminate()
    daemon.wait_for_log("daemon.draining")


def test_a_stop_reaches_the_delegate(patient, model):
    child = delegate(daemon := patient(), model)
    drain(daemon)
    daemon.session().stop()
    child.wait_until_abandoned()
    assert (daemon.process.wait(20), len(model.calls)) == (0, 2)


def test_parents_finish_in_turn_and_nothing_new_begins(patient, model):
    delegate(daemon := patient({"server.max_running_turns": 1}), model).use("delegate", task="deeper")
    grandchild, live = model.next(), daemon.session().live()
    daemon.session().send("next", "queue")
    daemon.session("other").send("new")
    drain(daemon)
    grandchild.answer("Seven.")
    for _ in range(2):
        parent = model.next()
        parent.answer(*parent.texts("tool"))
    assert live.until("turn.ended")[-1]["text"] == "Seven."
    assert (daemon.process.wait(20), len(model.calls)) == (0, 5)


def test_a_parent_that_was_already_waiting_for_a_slot_gets_one(patient, model):
    child = delegate(daemon := patient({"server.max_running_turns": 1}), model)
    daemon.session("other").send("ahead of the parent")
    child.answer("Seven.")
    other = model.next()
    assert other.texts("user") == ["ahead of the parent"]
    # Mail is read in order, so by now the parent has used up the mail about its delegate's end.
    message = daemon.session().send("never mind", "queue")
    daemon.session().request("DELETE", f"/messages/{message}").raise_for_status()
    daemon.session().wait_for("message.dropped")
    drain(daemon)
    other.answer()
    parent = model.next()
    assert parent.texts("tool") == ["Seven."]
    parent.answer()
    assert daemon.process.wait(20) == 0


def test_a_delegate_that_outlasts_the_drain_is_handed_back(start, model):
    delegate(daemon := start(PATIENT | {"server.drain": 0.3}), model)
    drain(daemon)
    assert daemon.process.wait(20) == 0
    daemon.start()
    model.next().answer("Seven.")
    assert model.next().texts("tool") == ["Seven."]


def test_a_parent_that_another_node_has_taken_is_not_waited_for(start, model, redis):
    settings = PATIENT | {"store.url": redis.url, "server.max_running_turns": 1}
    child = delegate(first := start(settings), model)
    first.session("other").send("takes the slot")
    child.answer("Seven.")
    other = model.next()
    second = start(settings, "b")
    parent = model.next()
    drain(first)
    other.answer()
    assert first.process.wait(20) == 0
    parent.answer("From b.")
    assert second.session().ending()["text"] == "From b."
