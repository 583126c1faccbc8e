"""Skipping the middle of a queue changes nothing but what is read."""

import random
import sqlite3
from contextlib import closing, suppress
from datetime import UTC, datetime

import pytest
from msgspec.json import encode

from actors.session import mailbox
from actors.session.core.decide import decide
from actors.session.core.endings import Interrupt
from actors.session.core.inputs import Activated, DecisionContext, Draining, Nudged
from actors.session.core.mail import Clear, Destination, Message, Stop, Undo, Withdrawal
from actors.session.core.state import decode_state
from gateway.channels.outbound.chat_news import tell_the_chat
from persistence.actors import CLAIMED_MAIL, Post
from persistence.errors import Outdated
from persistence.sqlite import leasing, writes
from tests.simulation.world import ADDRESS, SCHEMA, ThreadlessStore, now

MODES = ["queue"] * 30 + ["collect", "steer", "interrupt"]
ENDING = Interrupt("turn_liveness_watchdog")


@pytest.fixture
def db():
    with closing(sqlite3.connect(":memory:")) as db:
        db.executescript(SCHEMA)
        yield db


def post(db, item):
    is_message = isinstance(item, Message)
    writes.post(db, ADDRESS, Post(encode(item), item.id if is_message else None, "a", control=not is_message))


def activate(db, meanwhile=lambda: None, leaving=ENDING):
    """Returns what was decided, and how much mail was held for it."""
    claims = [claim for claim in leasing.claim(db, 1, 60, {}) if claim.lease.address == ADDRESS]
    if not claims:
        return [], 0
    box, state, decided = mailbox.Mailbox(ThreadlessStore(db), claims[0]), decode_state(claims[0].state), []

    def take(input):
        nonlocal state
        at, turn = datetime(2030, 1, 1, tzinfo=UTC), str(state.seq)
        context = DecisionContext(
            now=at, node="n", tenant="acme", session="s", parent=None, fresh_id=turn, agent="a",
            settings="", max_resumes=2, has_slot=True, mail=box.items, model_call=None,
        )  # fmt: skip
        while True:
            decision = decide(state, input, context, [tell_the_chat])
            with suppress(Outdated):
                now(box.commit(state, decision))
                break
            now(box.refresh())
        state = decision.state
        decided.append((decision.events, decision.sends))

    take(Activated())
    held = len(box.items)
    if state.turn:
        meanwhile()
        now(box.refresh())
        take(Nudged())
    if state.turn:
        take(leaving)
    return decided, held


def play(db, seed):
    draw, decided = random.Random(seed), []

    def send_some():
        for _ in range(draw.choice([0, 0, 0, 1, 2, 9])):
            chat = Destination("chat", draw.choice("xy")) if draw.random() < seed % 3 / 3 else None
            name, said = f"m{draw.getrandbits(40)}", draw.random() < 0.05
            post(db, Message(name, ("words",), draw.choice(MODES), reply_to=chat, already_said=said))
        if draw.random() < 0.12:
            post(db, draw.choice([Stop(), Stop(keep_pending=True), Undo(), Undo(), Clear()]))
        query = "SELECT id FROM mail WHERE NOT control AND actor = (SELECT min(id) FROM actors)"
        if draw.random() < 0.2 and (waiting := db.execute(query).fetchall()):
            [name] = draw.choice(waiting)
            writes.withdraw(db, ADDRESS, name, b"withdrawn", encode(Withdrawal(name)))

    db.execute("BEGIN")
    post(db, Message("first", ("words",), "queue"))
    for _ in range(20):
        send_some()
        decided += activate(db, send_some, draw.choice([ENDING, Draining()]))[0]
    db.rollback()
    return decided


@pytest.mark.parametrize("claimed", [1, 3])
def test_the_same_is_decided_as_on_the_whole_mailbox(db, monkeypatch, claimed):
    def play_with(limit, seed):
        for module in (mailbox, leasing):
            monkeypatch.setattr(module, "CLAIMED_MAIL", limit)
        return play(db, seed)

    for seed in range(20):
        assert play_with(claimed, seed) == play_with(10**6, seed), seed


def test_a_long_queue_is_read_whole_only_once(db):
    for number in range(10 * CLAIMED_MAIL):
        post(db, Message(f"m{number}", ("words",), "queue"))
    assert [activate(db)[1] + 1 for _ in range(3)] == [10 * CLAIMED_MAIL, CLAIMED_MAIL, CLAIMED_MAIL]
