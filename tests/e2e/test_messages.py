"""Anthropic's Messages protocol, through its own SDK."""

import base64

import anthropic
import httpx2
import pydantic
import pytest

from tests.support.daemon import KEY

BASH = {"name": "Bash", "input_schema": {"type": "object"}}
PNG = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(b"\x89PNG picture").decode()}
GUARD = """
from gateway.plugins import Terminate, on_tool_call

@on_tool_call
def guard(call):
    return Terminate("forbidden")
"""


def user(content):
    return {"role": "user", "content": content}


def results(reply, content="done", **fields):
    calls = (block for block in reply.content if block.type == "tool_use")
    return user([{"type": "tool_result", "tool_use_id": c.id, "content": content, **fields} for c in calls])


def texts(reply):
    return [block.text for block in reply.content if block.type == "text"]


def sessions(daemon):
    return [daemon.session(one["id"]) for one in daemon.http.get("/v1/sessions").json()["sessions"]]


def sdk(daemon, key=KEY, **options):
    return anthropic.Anthropic(
        base_url=daemon.url, api_key=key, http_client=httpx2.Client(trust_env=False), **options
    )


def asker(daemon, streams=True, **options):
    messages = sdk(daemon, **options).messages

    def ask(*history, **fields):
        request = {"model": "default", "max_tokens": 99, "messages": history, "tools": [BASH]} | fields
        if not streams:
            return messages.create(**request)
        with messages.stream(**request) as stream:
            return stream.get_final_message()

    return ask


@pytest.fixture(params=[True, False], ids=["streamed", "whole"])
def streams(request):
    return request.param


@pytest.fixture
def named(daemon):
    """Asks as a client that names its conversation."""
    return asker(daemon, default_headers={"x-claude-code-session-id": "one"})


def test_a_task_with_reasoning_parallel_calls_and_a_picture(daemon, model, streams):
    def play(call):
        if call.texts("tool"):
            return call.answer("Done.")
        call.frames({"choices": [{"delta": {"reasoning_content": "Hm."}}]}).say("I will look.")
        return call.use(("Bash", {"command": "ls"}), ("Bash", {"command": "pwd"}))

    ask, model.autopilot = asker(daemon, streams), play
    first = ask(user("work"), thinking={"type": "adaptive"}, output_config={"effort": "low"})
    thought, remark, *calls = first.content
    assert (thought.thinking, remark.text, first.stop_reason) == ("Hm.", "I will look.", "tool_use")
    assert [call.input for call in calls] == [{"command": "ls"}, {"command": "pwd"}]
    assert model.calls[0].body["reasoning_effort"] == "low"

    output = [{"type": "text", "text": "broken"}, {"type": "image", "source": PNG}]
    last = ask(user("work"), first.to_param(), results(first, output, is_error=True))
    assert (texts(last), last.stop_reason) == (["Done."], "end_turn")
    assert (last.usage.input_tokens, last.usage.cache_read_input_tokens, last.usage.output_tokens) == (
        8,
        32,
        7,
    )
    assert model.calls[1].raw.decode().count(PNG["data"]) == len(calls)
    (session,) = sessions(daemon)
    assert len(session.events("turn.started")) == 1
    assert [event["status"] for event in session.events("tool.finished")] == ["error", "error"]


def test_a_termination_is_a_clean_ending_that_says_why(start, model, tmp_path, streams):
    (tmp_path / "rules.py").write_text(GUARD)
    ask = asker(start({"agents.default.hooks": ["rules:guard"]}), streams)
    model.autopilot = lambda call: call.use("Bash")
    for _ in range(2):
        reply = ask(user("work"))
        assert reply.stop_reason == "end_turn" and len(reply.content) == 1 and "forbidden" in texts(reply)[0]
    assert len(model.calls) == 1


def test_stop_reasons_and_errors(daemon, model, streams):
    ask = asker(daemon, streams)
    for finish, stop_reason in (("length", "max_tokens"), ("content_filter", "refusal")):
        ending = {"choices": [{"delta": {"content": "Half"}, "finish_reason": finish}]}
        model.autopilot = lambda call, ending=ending: call.frames(ending).write(b"data: [DONE]\n\n").end()
        reply = ask(user("go"))
        assert (texts(reply), reply.stop_reason) == (["Half"], stop_reason)

    model.autopilot, model.calls = lambda call: call.refuse(401), []
    with pytest.raises(anthropic.InternalServerError) as failure:
        ask(user("go"))
    assert failure.value.body["error"]["type"] == "api_error" and len(model.calls) == 1

    model.autopilot = lambda call: call.refuse(400, {"code": "context_length_exceeded", "message": "no"})
    with pytest.raises(anthropic.BadRequestError, match="prompt is too long"):
        ask(user("go"))
    with pytest.raises(anthropic.NotFoundError, match=r"Agents: default.*not_found_error"):
        ask(user("go"), model="claude-haiku")
    with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
        asker(daemon, streams, key="wrong")(user("go"))


def test_a_failure_in_mid_answer_is_an_error_event(daemon, model):
    model.autopilot = lambda call: call.say("Half") if len(model.calls) == 1 else call.refuse(401)
    with sdk(daemon).messages.stream(model="default", max_tokens=9, messages=[user("go")]) as stream:
        assert next(stream.text_stream) == "Half"
        model.calls[0].hang_up()
        with pytest.raises(anthropic.APIStatusError, match=r"The model failed.*api_error"):
            stream.until_done()


def test_a_text_that_a_retry_replaces_does_not_lose_the_session(daemon, model, named):
    model.autopilot = lambda call: call.say("Half") if len(model.calls) == 1 else call.answer("Whole.")
    client = sdk(daemon, default_headers={"x-claude-code-session-id": "one"})
    with client.messages.stream(model="default", max_tokens=9, messages=[user("go")]) as stream:
        assert next(stream.text_stream) == "Half"
        model.calls[0].hang_up()
        reply = stream.get_final_message()
    assert texts(reply) == ["Half", "Whole."]
    named(user("go"), reply.to_param(), user("more"))
    assert model.calls[-1].texts("assistant") == ["Whole."] and len(sessions(daemon)) == 1


def test_side_requests_are_taken_back(daemon, model, named):
    model.always_answer()
    history = [user("hello")]
    history.append(named(*history).to_param())
    for aside in ("Suggest a reply.", "Sum it up."):
        named(*history, user(aside))
        assert model.calls[-1].texts("user") == ["hello", aside]
    named(*history, user("more"))
    assert model.calls[-1].texts("user") == ["hello", "more"]
    (session,) = sessions(daemon)
    assert len(session.events("history.rolled_back")) == 2


def test_a_history_that_goes_back_two_turns_has_neither(daemon, model, named):
    model.always_answer()
    history = []
    for text in ("one", "two", "three"):
        history += [user(text), named(*history, user(text)).to_param()]
    named(*history[:2], user("other"))
    assert model.calls[-1].texts("user") == ["one", "other"]


def test_the_same_words_under_other_instructions_are_no_repeat(daemon, model, named):
    model.autopilot = lambda call: call.answer(call.texts("system")[0])
    for system in ("Give it a title.", "Do it.", "Do it."):
        assert texts(named(user("work"), system=system)) == [system]
    assert len(model.calls) == 2


def test_a_reminder_does_not_start_a_stopped_turn_again(daemon, model, named):
    model.autopilot = lambda call: call.use("Bash")
    reply = named(user("work"))
    (session,) = sessions(daemon)
    session.stop()
    session.ending()
    late = named(user("work"), reply.to_param(), results(reply), {"role": "system", "content": "It is late."})
    assert (
        late.stop_reason == "end_turn" and "Stopped by the user" in texts(late)[0] and len(model.calls) == 1
    )


def test_structured_output(daemon, model):
    class City(pydantic.BaseModel):
        name: str

    model.autopilot = lambda call: call.answer(
        '{"name": "Oslo"}' if len(model.calls) > 1 else "Oslo, I think."
    )
    request = {"model": "default", "max_tokens": 99, "messages": [user("A city?")], "output_format": City}
    with sdk(daemon).messages.stream(**request) as stream:
        assert stream.get_final_message().parsed_output == City(name="Oslo")
    assert sdk(daemon).messages.parse(**request).parsed_output == City(name="Oslo")


def test_a_named_session_takes_only_the_end(daemon, model):
    ask = asker(daemon, default_headers={"x-session-id": "s"})
    model.autopilot = lambda call: call.answer() if call.texts("tool") else call.use("Bash")
    reply = ask(user("old"), {"role": "assistant", "content": "Old."}, user("work"))
    assert texts(ask(reply.to_param(), results(reply))) == ["ok"]
    assert model.calls[-1].texts("user") == ["work"] and len(daemon.session().events("turn.started")) == 1


def test_counting_tokens_and_listing_models_ask_no_model(daemon, model):
    client = sdk(daemon)
    assert client.messages.count_tokens(model="default", messages=[user("word" * 100)]).input_tokens == 100
    with_tool = client.messages.count_tokens(model="default", messages=[user("word" * 100)], tools=[BASH])
    assert with_tool.input_tokens > 100
    assert [(one.id, one.display_name) for one in client.models.list()] == [("default", "default")]
    assert client.models.retrieve("default").created_at.year == 1970 and not model.calls


def test_what_the_model_needs_of_its_thinking_is_kept_on_our_side(start, model):
    def block(index, begun, *deltas):
        yield {"type": "content_block_start", "index": index, "content_block": begun}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}

    model.autopilot = lambda call: call.frames(
        {"type": "message_start", "message": {"usage": {"input_tokens": 5}}},
        *block(
            0,
            {"type": "thinking", "thinking": ""},
            {"type": "thinking_delta", "thinking": "Hm."},
            {"type": "signature_delta", "signature": "sealed"},
        ),
        *block(1, {"type": "tool_use", "id": "c", "name": "Bash", "input": {}}),
        {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 2}},
        {"type": "message_stop"},
    ).end()
    ask = asker(start({"models.main.api": "anthropic"}))
    reply = ask(user("work"))
    assert [block.type for block in reply.content] == ["tool_use"]
    forged = {"type": "thinking", "thinking": "Forged.", "signature": "other"}
    ask(user("work"), {"role": "assistant", "content": [forged, *reply.content]}, results(reply))
    thought, call = model.calls[1].body["messages"][1]["content"]
    assert (thought["thinking"], thought["signature"], call["name"]) == ("Hm.", "sealed", "Bash")
