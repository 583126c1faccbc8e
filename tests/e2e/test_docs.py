"""The examples in docs/ run as they are written."""

import runpy

from tests.support.examples import start_example


def test_tools(daemons, model):
    start_example("tools.md", daemons(), model).session().send("Where is my order?", sender="ada")
    model.next().use(("lookup_order", {"order_id": "17"}), ("units__to_celsius", {"fahrenheit": 212}))
    assert model.next().texts("tool") == ["shipped", "100.0"]


def test_backend(daemons, model, tmp_path):
    daemon = daemons()
    daemon.env["SHOP_KEY"] = "shop-key"
    start_example("backend.md", daemon, model)
    backend = runpy.run_path(tmp_path / "backend.py")["Backend"](daemon.url, "shop-key", tmp_path / "cursor")
    model.autopilot = lambda call: call.answer(call.texts("system")[0].split()[-1])
    answers = backend.answers()
    for user, language in (("ada", "French"), ("bo", "Dutch")):
        backend.user_signed_in(user, language)
        backend.user_typed(user, "m1", "Hello.")
        assert next(answers) == (user, f"{language}.")
    assert next(backend.answers()) == ("bo", "Dutch.")
    assert [message["content"] for message in backend.page("ada")] == ["Hello.", "French."]
