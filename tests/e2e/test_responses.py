"""OpenAI's Responses protocol, through the official SDK, which checks all of it against its types."""

import base64
from concurrent.futures import ThreadPoolExecutor

import openai
import pydantic
import pytest

from tests.e2e.test_recognition import GUARD, sessions, user
from tests.support.daemon import KEY

BASH = {"type": "function", "name": "Bash", "parameters": {"type": "object"}, "strict": False}
PATCH = {
    "type": "custom",
    "name": "patch",
    "format": {"type": "grammar", "syntax": "lark", "definition": "start: HUNK+"},
}
FILES = {"type": "namespace", "name": "files", "description": "About files.", "tools": [BASH]}
PICTURE = "data:image/png;base64," + base64.b64encode(b"\x89PNG pixels").decode()


class Client:
    def __init__(self, daemon, key=KEY):
        self.daemon = daemon
        self.sdk = openai.OpenAI(
            base_url=f"{daemon.url}/v1",
            api_key=key,
            max_retries=0,
            http_client=daemon.client(key),
            _strict_response_validation=True,
        ).responses

    def ask(self, given, **fields):
        return self.sdk.create(**{"model": "default", "input": given} | fields)

    def stream(self, given, **fields):
        with self.sdk.stream(model="default", input=given, **fields) as stream:
            self.events = list(stream)
        assert [event.sequence_number for event in self.events] == list(range(len(self.events)))
        return self.events[-1].response

    def session(self, response):
        return self.daemon.session(response.turnkeeper["session"])


@pytest.fixture
def client(daemon, model):
    model.always_answer()
    return Client(daemon)


def output(call, given="done"):
    return {"type": f"{call.type}_output", "call_id": call.call_id, "output": given}


def echo(response):
    return [
        item.model_dump(exclude_none=True, exclude={"parsed_arguments"}, warnings=False)
        for item in response.output
    ]


@pytest.mark.parametrize("how", ["ask", "stream"])
def test_a_task_with_every_kind_of_tool_is_one_turn(client, model, how):
    def work(call):
        call.frames({"choices": [{"delta": {"reasoning_content": "Hm."}}]}).say("On it.")
        call.use(("Bash", {"command": "ls"}), ("patch", {"input": "+ a"}), ("files__Bash", {}))

    ask, model.autopilot = getattr(client, how), work
    fields = {"tools": [BASH, PATCH, FILES, {"type": "web_search"}], "instructions": "Be brief."}
    history = [{"role": "developer", "content": "Use tabs."}, user("work")]
    first = ask(history, **fields, tool_choice="required", reasoning={"effort": "high"})
    reasoning, remark, bash, patch, grouped = first.output
    assert (reasoning.summary[0].text, first.output_text, remark.phase) == ("Hm.", "On it.", "commentary")
    assert (bash.arguments, patch.input) == ('{"command":"ls"}', "+ a")
    assert (grouped.namespace, grouped.name) == ("files", "Bash")
    asked = model.calls[0].body
    offered = {tool["function"]["name"]: tool["function"].get("description") for tool in asked["tools"]}
    assert list(offered) == ["Bash", "patch", "files__Bash"] and "start: HUNK+" in offered["patch"]
    assert (asked["tool_choice"], asked["reasoning_effort"]) == ("required", "high")
    assert model.calls[0].texts("system") == ["Be brief.\n\nUse tabs."]

    model.always_answer("Done.")
    seen = [{"type": "input_text", "text": "a picture"}, {"type": "input_image", "image_url": PICTURE}]
    history += [*echo(first), {"type": "news"}, output(bash), output(patch), output(grouped, seen)]
    second = ask(history, **fields)
    assert (second.status, second.output_text, second.output[0].phase) == (
        "completed",
        "Done.",
        "final_answer",
    )
    assert (second.usage.total_tokens, second.usage.input_tokens_details.cached_tokens) == (47, 32)
    assert PICTURE.encode() in model.calls[1].raw and second.turnkeeper["turn"] == first.turnkeeper["turn"]
    ask([*history, *echo(second), user("Thanks.")], **fields)
    assert sessions(client.daemon) == 1 and not client.session(second).events("history.replaced")


def test_the_latest_response_goes_on_and_an_older_one_branches(client, model):
    picture = {"type": "input_image", "image_url": PICTURE}
    first = client.ask([{"role": "developer", "content": "Lasts."}, user([picture])], instructions="Once.")
    second = client.stream("two", previous_response_id=first.id)
    assert sessions(client.daemon) == 1 and model.calls[-1].texts("system") == ["Lasts."]
    branch = client.ask("other", previous_response_id=first.id, instructions="Now.")
    assert model.calls[-1].texts("system") == ["Now.\n\nLasts."] and PICTURE.encode() in model.calls[-1].raw
    for previous, said in ((second, "two"), (branch, "other")):
        client.ask([{"role": "system", "content": "Lasts."}, user("three")], previous_response_id=previous.id)
        assert model.calls[-1].texts("user")[1:] == [said, "three"]
        assert model.calls[-1].texts("system") == ["Lasts."]
    assert sessions(client.daemon) == 2


def test_results_follow_a_previous_response(client, model):
    model.autopilot = lambda call: call.use(("Bash", {}), ("Bash", {}))
    first = client.ask("work", tools=[BASH])
    model.always_answer()
    for text, tries in (("as the latest", 2), ("as an older one", 1)):
        for wrong in ([output(first.output[0])], "Never mind."):
            with pytest.raises(openai.BadRequestError, match="result"):
                client.ask(wrong, previous_response_id=first.id)
        results = [output(call, text) for call in first.output]
        answers = [client.ask(results, previous_response_id=first.id) for _ in range(tries)]
        assert {answer.id for answer in answers} == {answers[0].id} and answers[0].output_text == "ok"
        assert model.calls[-1].texts("tool") == [text] * 2
    assert len(model.calls) == 3 and sessions(client.daemon) == 2


def test_a_response_is_known_only_to_its_tenant(start, model):
    daemon = start({"tenants.acme.keys": ["acme-key"]})
    model.always_answer()
    known = Client(daemon).ask("one").id
    for key, given in (("acme-key", known), (KEY, known + "0"), (KEY, "resp_"), (KEY, "../x-1")):
        with pytest.raises(openai.BadRequestError) as refusal:
            Client(daemon, key).ask("two", previous_response_id=given)
        assert (refusal.value.code, refusal.value.param) == (
            "previous_response_not_found",
            "previous_response_id",
        )


def test_only_a_thread_makes_the_same_words_a_retry(client, model):
    for fields in ({"user": "ada"}, {"prompt_cache_key": "faq"}):
        assert client.ask("A joke?", **fields).id != client.ask("A joke?", **fields).id
    thread = {"extra_headers": {"thread-id": "t"}}
    first = client.ask("A joke?", **thread)
    assert client.ask([user("A joke?"), *echo(first)], **thread).id == first.id and len(model.calls) == 5


def test_a_named_session_takes_only_the_end(client, model):
    named = {"extra_headers": {"x-session-id": "s"}}
    client.ask("one", **named)
    client.ask([user("other"), {"role": "assistant", "content": "Edited."}, user("two")], **named)
    assert model.calls[-1].texts("user") == ["one", "two"]


def test_a_named_session_takes_the_instructions_after_the_last_message(client, model):
    said = [{"role": "assistant", "content": "Hi."}, user("Why?"), {"role": "developer", "content": "Short."}]
    client.ask([user("old"), *said], extra_headers={"x-session-id": "s"})
    assert " ".join(model.calls[-1].texts("user")).split() == ["Why?", "Short."]


def test_a_named_session_does_not_take_again_a_message_whose_reply_the_client_lacks(client, model):
    client.ask([user("one")], extra_headers={"x-session-id": "s"})
    client.ask([user("one"), user("two")], extra_headers={"x-session-id": "s"})
    assert model.calls[-1].texts("user") == ["one", "two"]


def test_a_stream_parses_only_the_answer_that_fits_its_schema(client, model):
    class City(pydantic.BaseModel):
        name: str

    answers = iter(["Oslo, I think.", '{"name": "Oslo"}'])
    model.autopilot = lambda call: call.answer(next(answers))
    assert client.stream("A city?", text_format=City).output_parsed == City(name="Oslo")


def test_a_cut_answer_is_incomplete(client, model):
    cut = {"choices": [{"delta": {"content": "Once upon"}, "finish_reason": "length"}]}
    model.autopilot = lambda call: call.frames(cut).write(b"data: [DONE]\n\n").end()
    for response in (client.ask("A story?"), client.stream("A story?")):
        assert (response.status, response.output_text) == ("incomplete", "Once upon")
        assert response.incomplete_details.reason == "max_output_tokens"


def test_a_text_that_a_retry_replaces_is_taken_back(daemon, model):
    client = Client(daemon)
    with client.sdk.stream(model="default", input="hi") as stream:
        call = model.next().say("Hel")
        next(event for event in stream if event.type == "response.output_text.delta")
        call.hang_up()
        model.next().answer("Good day.")
        response = stream.get_final_response()
    assert response.output_text == "Good day."
    assert [item.status for item in response.output] == ["incomplete", "completed"]


def test_a_termination_and_a_stop_are_completed_responses_that_say_why(start, model, tmp_path):
    (tmp_path / "rules.py").write_text(GUARD)
    client = Client(start({"agents.default.hooks": ["rules:guard"]}))
    with ThreadPoolExecutor(1) as pool:
        asked = pool.submit(client.stream, "work", tools=[BASH])
        model.next().use("Bash")
    assert [item.type for item in asked.result().output] == ["message"]
    assert asked.result().status == "completed" and "forbidden" in asked.result().output_text
    with client.sdk.stream(model="default", input="hi", extra_headers={"x-session-id": "s"}) as stream:
        model.next().say("Hel")
        next(event for event in stream if event.type == "response.output_text.delta")
        client.daemon.session().stop()
        assert stream.get_final_response().output_text == "Hel\n\nStopped by the user (user_stop)."


def test_errors_are_in_the_words_of_the_protocol(client, model):
    with pytest.raises(openai.NotFoundError) as refusal:
        client.ask("hi", model="nobody")
    assert (refusal.value.type, refusal.value.code) == ("invalid_request_error", "model_not_found")
    with pytest.raises(openai.AuthenticationError) as refusal:
        Client(client.daemon, "wrong").ask("hi")
    assert refusal.value.code == "invalid_api_key"

    model.autopilot = lambda call: call.refuse(401)
    assert client.stream("hi").error.code == "invalid_prompt"
    model.autopilot = lambda call: call.refuse(400, {"code": "context_length_exceeded", "message": "long"})
    with pytest.raises(openai.BadRequestError) as refusal:
        client.ask("hi")
    assert refusal.value.code == "context_length_exceeded"
    assert refusal.value.response.headers["x-should-retry"] == "false"
    # The SDK's type lacks this code, so the stream is read as it comes.
    streamed = client.daemon.http.post(
        "/v1/responses", json={"model": "default", "input": "hi", "stream": True}
    )
    assert '"code":"context_length_exceeded"' in streamed.text.partition("event: response.failed")[2]
