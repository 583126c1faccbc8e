"""The examples in docs/ run as they are written."""

from tests.support.examples import start_example


def test_tools(daemons, model):
    start_example("tools.md", daemons(), model).session().send("Where is my order?", sender="ada")
    model.next().use(("lookup_order", {"order_id": "17"}), ("units__to_celsius", {"fahrenheit": 212}))
    assert model.next().texts("tool") == ["shipped", "100.0"]
