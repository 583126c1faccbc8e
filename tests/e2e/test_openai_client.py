"""The OpenAI-compatible routes, through the official client."""

import json
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from tests.support.daemon import KEY

HELLO = [{"role": "user", "content": "Hello."}]


@pytest.fixture
def daemon(start):
    return start({"models.main.retries": 1})


@pytest.fixture
def client(daemon):
    with openai.OpenAI(base_url=daemon.url + "/v1", api_key=KEY) as client:
        yield client


def test_models_are_the_agents(client):
    assert [model.id for model in client.models.list()] == ["default"]
    with pytest.raises(openai.NotFoundError, match="nobody"):
        client.chat.completions.create(model="nobody", messages=HELLO)


def test_without_a_session_the_request_is_the_whole_history(client, model):
    model.always_answer("Four.")
    call = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a":2}'}}
    history = [
        {"role": "system", "content": "Be exact."},
        {"role": "user", "content": "2 + 2?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "4"},
        {"role": "user", "content": "In words?"},
    ]
    completion = client.chat.completions.create(model="default", messages=history)
    assert model.calls[0].body["messages"] == history
    assert (completion.choices[0].message.content, completion.usage.total_tokens) == ("Four.", 47)
    for broken in (
        history[:3] + history[4:],
        history[3:],
        [*history[:2], {"role": "assistant", "content": "Hm."}],
    ):
        with pytest.raises(openai.BadRequestError, match="messages"):
            client.chat.completions.create(model="default", messages=broken)


def test_a_session_keeps_its_own_history(client, model):
    model.always_answer("[DONE]")
    options = {
        "extra_headers": {"X-Session-Id": "s"},
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    for text in ("one", "two"):
        messages = [*HELLO, {"role": "user", "content": text}]
        *chunks, last = client.chat.completions.create(model="default", messages=messages, **options)
    assert [(c.choices[0].delta.content, c.choices[0].finish_reason) for c in chunks] == [
        ("[DONE]", None),
        (None, "stop"),
    ]
    assert last.usage.prompt_tokens_details.cached_tokens == 32
    assert model.calls[-1].texts("user") == ["one", "two"]


@pytest.mark.parametrize(
    ("retry", "rest"), [("It is sunny.", "sunny."), ("Sunny.", "\n\nSunny."), ("It", "")]
)
def test_a_retry_repeats_nothing_that_was_streamed(client, model, retry, rest):
    stream = client.chat.completions.create(model="default", messages=HELLO, stream=True)
    call = model.next().say("It is ")
    assert next(stream).choices[0].delta.content == "It is "
    call.hang_up()
    model.next().answer(retry)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == rest


@pytest.mark.parametrize("said", ["", "Half."])
def test_a_providers_error_is_the_last_frame(daemon, model, said):
    error = {"error": {"message": "too rude", "code": 403}}
    model.autopilot = lambda call: call.say(said).frames(error).end()
    wire = daemon.http.post(
        "/v1/chat/completions", json={"model": "default", "messages": HELLO, "stream": True}
    ).text
    *frames, last = [json.loads(frame.removeprefix("data: ")) for frame in wire.split("\n\n")[:-1]]
    assert last["error"]["status"] == 403 and "too rude" in last["error"]["message"]
    summary = [(frame["choices"][0]["delta"].get("content"), "usage" in frame) for frame in frames]
    assert summary == ([("Half.", False), (None, True)] if said else [])


def test_a_failed_turn_is_not_posted_again_by_the_client(client, model):
    model.autopilot = lambda call: call.refuse(400)
    with pytest.raises(openai.InternalServerError, match="status 400"):
        client.chat.completions.create(model="default", messages=HELLO)
    assert len(model.calls) == 1


def test_hanging_up_stops_a_turn_that_nobody_else_can_read(client, model):
    with client.chat.completions.create(model="default", messages=HELLO, stream=True):
        call = model.next()
    call.wait_until_abandoned()


def test_a_shutdown_tells_the_client_not_to_post_again(start, model):
    daemon = start({"server.drain": 0})
    model.autopilot = lambda call: daemon.process.terminate()
    response = daemon.http.post("/v1/chat/completions", json={"model": "default", "messages": HELLO})
    assert (response.status_code, response.headers["x-should-retry"]) == (503, "false")


def test_an_idempotency_key_applies_a_message_once(client, model):
    model.always_answer()
    request = {"model": "default", "messages": HELLO, "extra_headers": {"Idempotency-Key": "k"}}
    client.chat.completions.create(**request)
    with pytest.raises(openai.ConflictError):
        client.chat.completions.create(**request)
    assert len(model.calls) == 1


class Unreliable(httpx2.HTTPTransport):
    """Loses each first try with `lose`, and sends the retries to `retry_url`, as a load balancer may."""

    def __init__(self, lose, retry_url):
        super().__init__()
        self._lose, self._retry_port = lose, httpx2.URL(retry_url).port

    def handle_request(self, request):
        if request.headers["x-stainless-retry-count"] == "0":
            self._lose(lambda: super(Unreliable, self).handle_request(request))
            raise httpx2.ReadError("the connection broke")
        request.url = request.url.copy_with(port=self._retry_port)
        return super().handle_request(request)


def unreliable_client(first, second, lose):
    http = httpx2.Client(transport=Unreliable(lose, second.url), trust_env=False)
    return openai.OpenAI(base_url=first.url + "/v1", api_key=KEY, http_client=http)


def test_a_retry_gets_the_answer_that_was_lost_and_a_deliberate_repeat_runs(daemon, model):
    model.autopilot = lambda call: call.answer(f"Run {len(model.calls)}.")
    answers = []
    with unreliable_client(daemon, daemon, lambda send: send().read()) as client:
        for headers in ({}, {"X-Session-Id": "s"}, {"Idempotency-Key": "k"}):
            request = {"model": "default", "messages": HELLO, "extra_headers": headers}
            answers.append(client.chat.completions.create(**request).choices[0].message.content)
            if "Idempotency-Key" not in headers:
                chunks = client.chat.completions.create(**request, stream=True)
                answers.append("".join(chunk.choices[0].delta.content or "" for chunk in chunks))
                answers.append(client.chat.completions.create(**request).choices[0].message.content)
    assert answers == [f"Run {number}." for number in range(1, 8)] and len(model.calls) == 7


def test_a_turn_outlives_a_timeout_only_if_a_retry_comes_for_it_on_any_node(start, redis, model):
    first, second = (start({"store.url": redis.url}, name) for name in "ab")

    def time_out(send):
        with pytest.raises(httpx2.ReadTimeout):
            send()

    request = {"model": "default", "messages": HELLO}
    with unreliable_client(first, second, time_out) as client, ThreadPoolExecutor() as pool:
        retried = pool.submit(
            client.with_options(timeout=2, max_retries=9).chat.completions.create, **request
        )
        kept = model.next()
        with pytest.raises(openai.APIConnectionError):
            client.with_options(timeout=3, max_retries=0).chat.completions.create(**request, seed=1)
        model.next().wait_until_abandoned()  # Its wait for a retry began later than the first one's.
        kept.answer("Once.")
        assert retried.result().choices[0].message.content == "Once." and len(model.calls) == 2


def test_the_retry_of_a_refused_request_is_not_taken_for_an_earlier_one(start, model):
    model.always_answer()
    daemon = start({"tenants.acme.keys": ["acme-key-of-the-tests"], "tenants.acme.messages_per_minute": 1})
    http, body = daemon.client("acme-key-of-the-tests"), {"model": "default", "messages": HELLO}
    tries = [{"x-stainless-retry-count": count} for count in "0101"]
    statuses = [http.post("/v1/chat/completions", json=body, headers=one).status_code for one in tries]
    assert statuses == [200, 200, 429, 429] and len(model.calls) == 1
