"""`turn.ended.actions`, however a turn ends."""

import pytest

SHOP = """
from gateway.plugins import effect, read_only

@effect("refund")
async def pay_back(order: str) -> str:
    raise RuntimeError("the bank refused")

def send_email(to: str) -> str:
    return "sent"

def get_order(order: str) -> str:
    return "open"

@read_only
def stock() -> int:
    return 1
"""
TOOLS = ["shell", "files", "shop:pay_back", "shop:send_email", "shop:get_order", "shop:stock"]


@pytest.fixture
def agent(start, tmp_path):
    (tmp_path / "shop.py").write_text(SHOP)

    def agent(**settings):
        own = {"tools": TOOLS, "approval": "never", **settings}
        return start({f"agents.default.{key}": value for key, value in own.items()})

    return agent


def listed(ended):
    return [(action["name"], action.get("effect"), action["status"]) for action in ended["actions"]]


def test_only_calls_that_change_something_are_listed_also_after_a_takeover(agent, model):
    daemon = agent()
    daemon.session().send("go")
    model.next().use(
        ("pay_back", {"order": "1"}),
        ("get_order", {"order": "1"}),
        ("stock", {}),
        ("shell", {"command": "ls"}),
        ("shell", {"command": "touch a"}),
        ("send_email", {"to": "a"}),
    )
    model.next()
    daemon.kill()
    daemon.start()
    model.next().answer("Done.")
    assert listed(daemon.session().ending()) == [
        ("pay_back", "refund", "error"),
        ("shell", None, "ok"),
        ("send_email", "send_email", "ok"),
    ]


def test_a_turn_that_is_stopped_while_it_waits_lists_what_was_denied_and_cancelled(agent, model):
    session = agent(approval="always", **{"effects.book": "booking"}).session()
    session.request("PUT", "", tools=[{"name": "book", "parameters": {"type": "object"}}])
    session.send("go")
    model.next().use(("write_file", {"path": "a", "content": ""}), ("book", {}))
    session.request("POST", f"/approvals/{session.wait_for('approval.requested')['approval']}", approve=False)
    session.wait_for("tool.requested")
    session.request("POST", "/stop")
    assert listed(session.ending()) == [("write_file", None, "denied"), ("book", "booking", "cancelled")]


def test_a_declared_effect_is_judged_though_its_tool_was_never_called(agent, model):
    session = agent(completion_gate=True).session()
    session.send("Hello.")
    model.next().answer("I refunded you. I sent the email. I booked a table.")
    assert session.ending()["text"] == "I booked a table."


@pytest.mark.parametrize(("gate", "actions"), [(True, []), (False, None)])
def test_the_gate_alone_turns_the_list_on(agent, model, gate, actions):
    session = agent(tools=["files"], completion_gate=gate).session()
    session.send("Hello.")
    model.next().answer("Hello.")
    assert session.ending().get("actions") == actions
