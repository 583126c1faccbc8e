"""Each check of the chaos run passes a sound record, and fails on one with the flaw that it is for."""

import asyncio
from collections import Counter

import pytest

from ops.chaos import trial
from ops.chaos.checker import check_jobs, check_session, wrong_effects, wrong_log_lines
from ops.chaos.messages import Message, parts_said
from ops.chaos.model import is_valid
from ops.chaos.record import Record, SessionRecord


def event(kind, turn, **fields):
    return {"type": kind, "turn": turn, **fields}


def applied(name, turn):
    return event("message.applied", turn, message=name, text=f"<{name}>")


def turn(name, *middle, **ending):
    ending = ending or {"status": "completed", "text": f"answer {name}"}
    return [event("turn.started", name), *middle, event("turn.ended", name, **ending)]


def dropped(name, reason):
    return {"type": "message.dropped", "message": name, "reason": reason}


def session(*events, modes=("queue", "queue"), **changes):
    """The messages a, b and so on were accepted. The model and the readers saw what the events say."""
    events = [each | {"seq": seq} for seq, each in enumerate(events, 1)]
    said = tuple(each["text"] for each in events if each["type"] == "message.applied")
    sent = {name: Message(name, mode) for name, mode in zip("abc", modes, strict=False)}
    sound = {"accepted": set(sent), "prompts": {said}, "transcript": said, "events_when_idle": events}
    return SessionRecord("s", sent, events=events, **sound | changes)


def in_order(names, *modes):
    return session(*(each for name in names for each in turn(name, applied(name, name))), modes=modes)


def with_call(*outputs, accepted=True, **ending):
    outcomes = [
        event("tool.finished", "2", call="c", status="ok" if output else "unknown", output=output)
        for output in outputs
    ]
    second = turn("2", applied("b", "2"), event("tool.requested", "2", call="c"), *outcomes, **ending)
    results = {"results": {"c": "42"}, "accepted_results": {"c"} if accepted else set()}
    return session(*FIRST, *second, causes=Counter(["user_stop"]), **results)


def in_chat(*texts, uncertain=()):
    return session(*BOTH, chat=dict(enumerate(texts)), uncertain=Counter(uncertain))


def ended(*middle, causes=(), **ending):
    return session(*FIRST, *turn("2", applied("b", "2"), *middle, **ending), causes=Counter(causes))


FIRST, SECOND = turn("1", applied("a", "1")), turn("2", applied("b", "2"))
BOTH = [*FIRST, *SECOND]
RESUMED = event("turn.resumed", "2", source="turn_lease_lost")
STOPPED = {"status": "interrupted", "source": "user_stop"}
DOUBT = "An answer may not have arrived."

SOUND = [
    session(*BOTH, receipts={"a": {"state": "applied", "turn": "1"}}),
    session(*FIRST, dropped("b", "withdrawn"), maybe_withdrawn={"b"}, withdrawn={"b"}),
    session(*FIRST, dropped("b", "user_stop"), causes=Counter(["user_stop"])),
    in_order("ba", "queue", "steer"),
    session(*turn("1", applied("a", "1"), applied("c", "1")), *SECOND, modes=("collect", "queue", "collect")),
    ended(causes=["user_stop"], **STOPPED),
    ended(RESUMED, RESUMED, RESUMED, status="interrupted", source="turn_lease_lost"),
    ended(status="failed", error={"status": 503}),
    with_call("42"),
    with_call(None, **STOPPED),
    in_chat("answer 1", "answer 2"),
    in_chat("answer 1", DOUBT, uncertain=["2"]),
    in_chat("answer 2", "answer 1", DOUBT, uncertain=["1"]),
]
FLAWED = {
    "messages lost": [
        session(*FIRST),
        session(*BOTH, prompts={("<a>",)}),
        session(*FIRST, dropped("b", "withdrawn")),
        session(*FIRST, dropped("b", "user_stop")),
        session(*FIRST, dropped("b", "another reason"), maybe_withdrawn={"b"}),
    ],
    "chat messages lost": [session(*FIRST, chat={1: "answer 1"})],
    "messages applied twice": [session(*BOTH, *turn("3", applied("b", "3")))],
    "false receipts or refusals": [
        session(*BOTH, receipts={"a": {}}),
        session(*BOTH, receipts={"a": {"state": "applied", "turn": "2"}}),
        session(*BOTH, withdrawn={"b"}),
        session(*BOTH, refused={"b"}),
    ],
    "messages out of order": [
        in_order("ba", "queue", "queue"),
        in_order("ba", "steer", "redirect"),
        in_order("ba", "steer", "queue"),
        in_order("ba", "queue", "collect"),
        session(*turn("1", applied("a", "1"), applied("c", "1"), applied("b", "1")), modes=["collect"] * 3),
    ],
    "model requests with a false history": [
        session(*BOTH, prompts={("<a>",), ("<b>",)}),
        session(*BOTH, prompts={("<b>", "<a>")}),
        session(*BOTH, prompts={("<a>", "<b>", "<b>")}),
    ],
    "histories not read back whole": [
        session(*BOTH, transcript=("<b>",)),
        session(*BOTH, events_when_idle=[event("turn.started", "0", seq=1)]),
        session(
            *FIRST,
            *turn("2", applied("b", "2") | {"text": "<"}, status="failed", error={"status": 503}),
            prompts={("<a>",)},
            transcript=("<a>", "<b>"),
        ),
    ],
    "turns overlapping or unended": [
        session(*BOTH[:-1]),
        session(*FIRST[:-1], *SECOND, FIRST[-1]),
        session(*BOTH, SECOND[-1]),
    ],
    "turns that failed without a cause": [ended(status="failed")],
    "interrupts with the wrong source": [
        ended(**STOPPED),
        ended(RESUMED, status="interrupted", source="turn_lease_lost"),
    ],
    "caller's results lost": [with_call(None)],
    "caller's results doubled or false": [
        with_call("42", "42"),
        with_call("43"),
        with_call("42", accepted=False),
    ],
    "chat answers lost": [
        in_chat("answer 1"),
        in_chat("answer 1", uncertain=["2"]),
        in_chat("answer 1", DOUBT, uncertain=["1"]),
    ],
    "chat answers doubled": [in_chat("answer 1", "answer 2", "answer 2")],
    "chat answers out of order": [
        in_chat("answer 2", "answer 1"),
        in_chat("answer 2", "answer 1", DOUBT, uncertain=["2"]),
    ],
}


@pytest.mark.parametrize("seen", SOUND)
def test_a_sound_session_passes(seen):
    assert +check_session(seen) == {}


@pytest.mark.parametrize(("kind", "seen"), [(kind, seen) for kind in FLAWED for seen in FLAWED[kind]])
def test_a_flaw_in_a_session_is_found_under_its_name(kind, seen):
    assert list(+check_session(seen)) == [kind]


def test_no_check_of_a_session_goes_untried():
    assert {kind for seen in SOUND for kind in check_session(seen)} == FLAWED.keys()


def run(turns=1, delivery="sent"):
    return {"due": "noon", "session": "s", "delivery": delivery, "events": [{"type": "turn.ended"}] * turns}


@pytest.mark.parametrize(
    ("runs", "webhook_ids", "found"),
    [
        ([run()], ["w", "w"], []),
        ([], [], ["job runs lost"]),
        ([run(turns=0)], ["w"], ["job runs lost"]),
        ([run(turns=2)], ["w"], ["job runs doubled"]),
        ([run(), run()], ["w"], ["job runs doubled"]),
        ([run()], [], ["deliveries lost or doubled"]),
        ([run()], ["w", "x"], ["deliveries lost or doubled"]),
        ([run(delivery="pending")], ["w"], ["deliveries lost or doubled"]),
    ],
)
def test_jobs(tmp_path, runs, webhook_ids, found):
    record = Record(tmp_path)
    record.runs = {"j": runs}
    record.deliveries = [(webhook_id, {"job": "j", "due": "noon"}) for webhook_id in webhook_ids]
    assert list(+Counter(check_jobs(record))) == found


@pytest.mark.parametrize(
    ("status", "side_effects", "twice", "off_the_record"),
    [
        ("ok", "e", [], []),
        ("unknown", "", [], []),
        ("unknown", "ee", ["e"], []),
        ("ok", "", [], ["e"]),
        ("ok", "ef", [], ["f"]),
    ],
)
def test_side_effects(tmp_path, status, side_effects, twice, off_the_record):
    record = Record(tmp_path)
    started = event("tool.started", "1", name="act", call="c", arguments={"effect": "e"})
    record.take_events([started, event("tool.finished", "1", call="c", status=status)])
    found = wrong_effects(record, Counter(side_effects))
    assert found == {"tools run twice": twice, "tools off the record": off_the_record}


def test_log_lines(tmp_path):
    record = Record(tmp_path)
    record.take_events([event("turn.ended", "1", **STOPPED)])
    *right, wrong = (
        {"event": "turn.interrupted", "turn": "1", "source": source}
        for source in ("user_stop", "turn_lease_lost", "user_message")
    )
    crash = {"event": "outbox.crashed"}
    found = wrong_log_lines(record, [*right, wrong, crash])
    assert found == {"crashes in a node's log": [crash], "interrupts with the wrong source": [wrong]}


@pytest.mark.parametrize("left", [[], ["default/mail/1"]])
def test_objects_that_are_left_after_the_erasure(tmp_path, monkeypatch, left):
    monkeypatch.setattr(trial, "COLLECTION_S", 0)
    record = Record(tmp_path)
    asyncio.run(trial.check_objects(lambda: left, record, wait_s=0))
    assert record.found == {"objects that outlive their sessions": len(left)}
    assert len(list(tmp_path.glob("found-*.json"))) == len(left)


def test_a_request_to_the_model_needs_one_result_after_each_call():
    user = {"role": "user"}
    call, result = {"role": "assistant", "tool_calls": [{"id": "c"}]}, {"role": "tool", "tool_call_id": "c"}
    assert is_valid([user, call, result, user])
    for wrong in [call], [result], [call, user, result], [call, result, result], [call, result] * 2:
        assert not is_valid([user, *wrong])


def test_a_changed_byte_in_a_large_message_or_a_missing_image_shows():
    message = Message("s/0", "queue", is_large=True, image=0)
    text, image = message.body["content"]
    changed = text | {"text": text["text"][:-2] + "!>"}
    read = [
        parts_said([{"role": "user", "content": parts}])
        for parts in ([text, image], [changed, image], [text])
    ]
    assert [parts == message.parts for parts in read] == [True, False, False]


def test_a_step_that_raises_fails_the_run(tmp_path):
    record = Record(tmp_path)
    with record.carrying_on("a session"):
        raise TimeoutError
    assert record.found == {"steps of the run that failed": 1}
