"""The session routes, their refusals, and live events."""

import base64
import functools
import gzip
import json
import socket
from contextlib import ExitStack

import psutil
import pytest

from tests.support.daemon import KEY

PNG = "data:image/png;base64," + base64.b64encode(b"\x89PNG\r\n\x1a\n-pixels-").decode()


def test_bad_requests_name_their_cause_and_store_nothing(daemon):
    def image(url):
        return {"content": [{"type": "image_url", "image_url": {"url": url}}]}

    cases = [
        (b'{"text": ', 400, "truncated"),
        (b'{"text": "\xff"}', 400, "UTF-8"),
        (b'{"text": "x", "metadata": {"a": [' + b"[]," * 2_000_000 + b"[]]}}", 400, "metadata: a body holds"),
        (b'{"text": "x", "metadata": {"a": ' + b"[" * 100_000 + b"]" * 100_000 + b"}}", 400, "nested"),
        (b'{"text": "x", "metadata": {"a": ' + b"[" * 100 + b"]" * 100 + b"}}", 400, "metadata"),
        ({}, 400, "text"),
        ({"text": " \n"}, 400, "empty"),
        ({"text": "x", "mode": "stear"}, 400, "mode"),
        ({"text": "x", "mod": "steer"}, 400, "mod"),
        ({"text": "x", "id": "a\n"}, 400, "id"),
        ({"text": "x", "agent": "nobody"}, 400, "nobody"),
        (image("http://127.0.0.1/cat.png"), 400, "inline"),
        (image("data:image/png;base64,???"), 400, "base64"),
        (image("data:image/png;base64,aGVsbG8="), 400, "PNG"),
        ({"text": "x" * 9 * 2**20}, 413, "8 MiB"),
    ]
    for body, status, cause in cases:
        content = body if isinstance(body, bytes) else json.dumps(body)
        response = daemon.http.post("/v1/sessions/s/messages", content=content)
        assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True), cause
    assert daemon.http.post("/v1/sessions/a b/messages", json={"text": "x"}).status_code == 400
    assert daemon.http.get("/v1/sessions/s/events?after=-1").status_code == 400
    packed = {"content": gzip.compress(b'{"text": "x"}'), "headers": {"content-encoding": "gzip"}}
    assert "uncompressed" in daemon.http.post("/v1/sessions/s/messages", **packed).text
    assert "Bearer KEY" in daemon.http.get("/v1/sessions", headers={"authorization": f"Token {KEY}"}).text
    assert daemon.http.patch("/v1/sessions/s").status_code == 405
    assert daemon.http.get("/v1/sessions").json() == {"sessions": [], "next": None}


def test_unknown_input_is_named_in_a_warning_or_a_refusal(daemon, model):
    model.always_answer()
    http, part = daemon.http, {"type": "text", "text": "cut \ud83d", 'a"\r\nb': 1}
    posted = http.post("/v1/sessions/s/messages?wait=", content=json.dumps({"content": [part]}))
    named = "query parameter wait, field content[0].a%22%0D%0Ab"
    assert (posted.status_code, posted.headers["warning"]) == (202, f'299 turnkeeper "ignored: {named}"')
    assert daemon.session().wait_for("message.applied")["text"] == "cut \ufffd"
    assert [line["ignored"] for line in daemon.log("request.input_ignored")] == [named]
    with http.stream("GET", "/v1/events?since=1", headers={"accept": "text/event-stream"}) as stream:
        assert "since" in stream.headers["warning"]
    assert "the body" in http.request("GET", "/v1/sessions", content="not JSON").headers["warning"]
    assert "warning" not in http.put("/v1/tenants/acme", json={}).headers
    for request in ({"json": {"expires_in": 60}}, {"params": {"expires_in": 60}}):
        refused = http.post("/v1/tenants/acme/keys", **request)
        assert refused.status_code == 400 and "expires_in" in refused.text
    assert http.post("/v1/tenants/acme/keys", content="expires_in=60").status_code == 400
    assert http.get("/v1/tenants/acme/keys").json() == {"keys": []}
    chat = {"model": "default", "messages": [{"role": "user", "content": "Hi", "name": "a"}], "seed": 1}
    answered = http.post("/v1/chat/completions?api-version=1", json=chat)
    assert answered.status_code == 200 and "warning" not in answered.headers


def test_over_its_rate_a_tenant_has_only_repeats_decoded(start, model):
    model.always_answer()
    daemon = start({"tenants.acme.keys": ["acme-key-of-the-tests"], "tenants.acme.messages_per_minute": 1})
    post = functools.partial(daemon.client("acme-key-of-the-tests").post, "/v1/sessions/s/messages")
    accepted = json.dumps({"text": "x" * 2**17 + "\ud83d", "id": "m1"})
    assert [post(content=accepted).status_code for _ in range(2)] == [202, 202]
    undecodable = {"model": 1, "text": 1, "id": "m2", "padding": "x" * 2**17}
    assert post(json=undecodable).status_code == 429
    assert (
        daemon.client("acme-key-of-the-tests").post("/v1/chat/completions", json=undecodable).status_code
        == 429
    )


def test_refused_bodies_do_not_stay_in_memory(daemon, model):
    daemon.session().send("Stay busy")
    text, process = "x" * 7 * 2**20, psutil.Process(daemon.process.pid)
    refusals = [
        (413, "/v1/sessions/s/messages", {"text": text * 2}),
        (400, "/v1/sessions/s/messages", {"text": text, "mode": "shout"}),
        (409, "/v1/sessions/s/messages", {"text": text, "mode": "reject"}),
        (404, "/v1/chat/completions", {"model": "none", "messages": [{"role": "user", "content": text}]}),
    ]
    for status, path, body in refusals:
        before, content = process.memory_info().rss, json.dumps(body).encode()
        for _ in range(20):
            assert daemon.http.post(path, content=content).status_code == status
        assert process.memory_info().rss - before < 100 * 2**20, status


def test_every_route_is_described_and_needs_its_key(daemon):
    document = daemon.client("wrong").get("/openapi.json").json()
    operations = [(method, path) for path, methods in document["paths"].items() for method in methods]
    statuses = {path: daemon.client("wrong").request(method, path).status_code for method, path in operations}
    assert {path for path, status in statuses.items() if status != 401} == {
        "/healthz",
        "/readyz",
        "/openapi.json",
    }
    references = {part.split('"')[0] for part in json.dumps(document).split("#/components/schemas/")[1:]}
    bodies = {
        path: methods["post"].get("requestBody")
        for path, methods in document["paths"].items()
        if "post" in methods
    }
    assert (
        bodies["/v1/chat/completions"]["required"] and not bodies["/v1/sessions/{session}/stop"]["required"]
    )
    assert "TurnEnded" in references and references <= document["components"]["schemas"].keys()


def test_settings_apply_from_the_next_turn(start, model):
    daemon = start({"agents.default.system": "Be kind.", "agents.other.model": "main"})
    session = daemon.session()
    session.request("PUT", instructions="Speak French.", metadata={"plan": "pro"}).raise_for_status()
    session.send("one", sender="Ada")
    first = model.next()
    assert (
        first.body["messages"][0]["content"] == "Be kind.\n\nSpeak French."
        and "Ada" in first.texts("user")[0]
    )
    changed = session.request("PUT", agent="other", instructions="Speak Dutch.").json()
    assert (changed["agent"], changed["metadata"]) == ("other", {"plan": "pro"})
    session.send("redirected")
    assert model.next().texts("system") == first.texts("system")
    daemon.kill()
    daemon.start()
    again = model.next()
    assert again.texts("system") == first.texts("system")
    again.answer()
    session.send("two", "queue")
    assert model.next().texts("system") == ["Speak Dutch."]


def test_an_image_reaches_the_model_after_a_restart_but_not_the_events(daemon, model):
    model.always_answer()
    session = daemon.session()
    content = [{"type": "text", "text": "What is it?"}, {"type": "image_url", "image_url": {"url": PNG}}]
    session.ask(None, content=content)
    daemon.kill()
    daemon.start()
    session.ask("And now?")
    assert model.calls[-1].texts("user")[0] == session.get("/transcript")["messages"][0]["content"] == content
    assert PNG.partition(",")[2] not in json.dumps(session.events())


def test_lists_and_transcripts_are_paged(daemon, model):
    model.always_answer()
    for name in "cab":
        daemon.session(name).ask("one")
    page = daemon.http.get("/v1/sessions?limit=2").json()
    rest = daemon.http.get(f"/v1/sessions?after={page['next']}").json()
    assert ([s["id"] for s in page["sessions"] + rest["sessions"]], rest["next"]) == (["a", "b", "c"], None)
    session = daemon.session("a")
    session.ask("two")
    newest = session.get("/transcript?limit=3")
    earlier = session.get(f"/transcript?before={newest['next']}")
    assert [m["content"] for m in earlier["messages"] + newest["messages"]] == ["one", "ok", "two", "ok"]


def test_one_who_joins_in_mid_answer_gets_the_text_so_far_once(daemon, model):
    session = daemon.session()
    early = session.live()
    session.send("go")
    call = model.next().say("Grüß ")
    early.until("text.delta")
    late = session.live(last_event_id="1")
    assert [event.get("seq", event.get("text")) for event in late.until("text.delta")] == [2, "Grüß "]
    call.answer("👋")
    for live in (early, late):
        deltas = [event for event in live.until("turn.ended") if event["type"] == "text.delta"]
        assert [(delta["offset"], delta["text"]) for delta in deltas] == [(5, "👋")]


def test_erasure_stops_the_turn_and_ends_its_streams(daemon, model):
    session = daemon.session()
    message = session.send("a secret")
    call, live = model.next(), session.live()
    assert session.request("DELETE").status_code == 200
    call.wait_until_abandoned()
    assert list(live.events)[-1]["source"] == "user_stop"
    assert (
        session.request("GET").status_code
        == session.request("GET", f"/messages/{message}").status_code
        == 404
    )
    session.send("anew", id=message)
    assert model.next().texts("user") == ["anew"]
    assert session.live(last_event_id="3").response.status_code == 410


@pytest.fixture
def deaf_subscriber(daemon):
    with socket.socket() as connection:
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.connect(("127.0.0.1", daemon.http.base_url.port))
        headers = f"host: x\r\nauthorization: Bearer {KEY}\r\naccept: text/event-stream"
        connection.sendall(f"GET /v1/sessions/s/events HTTP/1.1\r\n{headers}\r\n\r\n".encode())
        assert b"200" in connection.recv(100)
        yield connection


def test_a_subscriber_that_stops_reading_holds_nobody_up(daemon, model, deaf_subscriber):
    model.always_answer("x" * 2**20)
    session = daemon.session()
    for _ in range(5):
        assert session.ask("go")["status"] == "completed"
        session.request("POST", "/undo")
    daemon.process.terminate()
    assert daemon.process.wait(20) == 0


def test_subscribers_that_stop_reading_a_long_past_hold_little_of_it(daemon, model):
    model.always_answer("x" * 100_000)
    session, process = daemon.session(), psutil.Process(daemon.process.pid)
    for _ in range(20):
        session.ask("go")
        session.request("POST", "/undo")
    before, paths = process.memory_info().rss, ["/v1/events", "/v1/sessions/s/events"] * 20
    with ExitStack() as streams:
        unread = [
            streams.enter_context(daemon.http.stream("GET", path, headers={"accept": "text/event-stream"}))
            for path in paths
        ]
        assert {response.status_code for response in unread} == {200}
        assert process.memory_info().rss - before < len(paths) * 2**20


def test_a_subscriber_that_fell_behind_misses_no_event(daemon, model):
    model.always_answer("x" * 2**20)
    session = daemon.session()
    live = session.live()
    for _ in range(6):
        session.ask("go")
        session.request("POST", "/undo")
    seen = [event for _ in range(6) for event in live.until("history.undone") if "seq" in event]
    assert seen == session.events()
