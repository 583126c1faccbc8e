import json

import pytest
from msgspec.structs import replace

from actors.conversation import AssistantMessage, ToolCall, ToolResult, Usage
from actors.models.errors import ModelError

STOP = {"choices": [{"delta": {}, "finish_reason": "stop"}]}


def delta(**fields):
    return {"choices": [{"delta": fields}]}


def piece(index=None, call_id=None, name=None, arguments=None):
    return delta(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    )


@pytest.mark.parametrize(
    "frames",
    [
        [
            piece(0, "a", "f", '{"n"'),
            piece(1, "b", "f", '{"n"'),
            piece(0, arguments=":1}"),
            piece(1, arguments=":2}"),
        ],
        [piece(None, "a", "f", '{"n":1}'), piece(None, "b", "f", '{"n"'), piece(arguments=":2}")],
        [piece(None, None, "f", '{"n":1}'), piece(None, None, "f", '{"n":2}')],
        [piece(0, "a", "f", '{"n":1}'), piece(0, "b", "f", '{"n":2}')],
        [piece(0, "a", "f", '{"n":1}'), piece(0, "a", "f", '{"n":2}')],
        [piece(3, "a", "f", '{"n"'), piece(3, "a", "f", ":1}"), piece(7, "b", "f", {"n": 2})],
        [piece(0, "a", "f", ""), piece(0, "x", "", '{"n":1}'), piece(1, "b"), piece(1, None, "f", '{"n":2}')],
        [piece(None, "a", "f", '{"n"'), piece(None, "b", "f", '{"n":2}'), piece(None, "a", None, ":1}")],
    ],
    ids=[
        "interleaved",
        "no index",
        "no index or id",
        "one index",
        "one id",
        "repeated name",
        "late name",
        "ids alone",
    ],
)
async def test_two_calls_are_two_calls_in_every_dialect(exchange, frames):
    reply, _ = await exchange("openai", [*frames, STOP])
    assert [(call.name, call.parse_arguments()) for call in reply.message.calls] == [
        ("f", {"n": 1}),
        ("f", {"n": 2}),
    ]


@pytest.mark.parametrize(
    "thinking",
    [
        delta(reasoning_content="Hmm."),
        delta(reasoning="Hmm.", reasoning_details=[{"type": "reasoning.text", "text": "Hmm."}]),
        delta(reasoning_details=[{"type": "reasoning.text", "text": "Hmm."}]),
        delta(content=[{"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}]),
        delta(content="\n<think>Hmm.</think>\n"),
    ],
)
async def test_reasoning_is_never_text(exchange, thinking):
    reply, reasoning = await exchange(
        "openai", [{}, {"choices": None}, thinking, delta(content="Yes."), STOP]
    )
    assert (reply.message.text, reasoning) == ("Yes.", "Hmm.")


@pytest.mark.parametrize(
    ("whole", "starts_thinking", "expected"),
    [
        ("<think>a < b</think> Use <think> tags.", False, ("Use <think> tags.", "a < b")),
        ("<think>unfinished </th", False, ("", "unfinished </th")),
        ("<thinker>", False, ("<thinker>", "")),
        (" <th", False, (" <th", "")),
        ("thoughts</think>4", False, ("4", "thoughts")),
        ("2 < 4.\n</think>\n\n4", False, ("4", "2 < 4.\n")),
        ("a ` is four </think>4", False, ("4", "a ` is four ")),
        ("thoughts</think>4", True, ("4", "thoughts")),
        ("No thoughts.", True, ("No thoughts.", "No thoughts.")),
        *(
            (mention, False, (mention, ""))
            for mention in (
                "End with `</think>`.",
                "The </think> tag",
                'Say "</think>"',
                "A <think>b</think>",
            )
        ),
    ],
)
async def test_think_tags_wherever_the_stream_is_cut(exchange, whole, starts_thinking, expected):
    settings = {"dialect": {"starts_thinking": starts_thinking}}
    for size in range(1, len(whole) + 1):
        frames = [delta(content=whole[start : start + size]) for start in range(0, len(whole), size)]
        reply, reasoning = await exchange("openai", [*frames, STOP], settings=settings)
        assert (reply.message.text, reasoning) == expected


@pytest.mark.parametrize("field", ["reasoning_content", "reasoning"])
@pytest.mark.parametrize("words", ["Hm.", ""])
async def test_reasoning_goes_back_in_the_field_that_it_came_in(exchange, model, field, words):
    reply, _ = await exchange("openai", [delta(**{field: words}), piece(0, "a", "f", "{}"), STOP])
    await exchange("openai", [STOP], replace(reply.message, results=(ToolResult("a", "done"),)))
    sent = model.calls[1].body["messages"][2]
    assert {key: value for key, value in sent.items() if "reasoning" in key} == {field: words}


async def test_reasoning_goes_back_with_its_calls_to_its_own_model_only(exchange, model):
    signed = delta(tool_calls=[{"id": "a", "function": {"name": "f"}, "extra_content": {"signature": "s"}}])
    reply, _ = await exchange(
        "openai", [delta(reasoning_content="Hm"), delta(reasoning_content="m."), signed, STOP]
    )
    answered = replace(reply.message, results=(ToolResult("a", "done"),))
    await exchange("openai", [STOP], answered)
    await exchange("openai", [STOP], answered, name="other")
    own, other = (call.body["messages"][2] for call in model.calls[1:])
    assert (own["reasoning_content"], own["tool_calls"][0]["extra_content"]) == ("Hmm.", {"signature": "s"})
    assert "Hmm" not in json.dumps(other) and "extra_content" not in other["tool_calls"][0]


async def test_a_broken_call_goes_back_legal_but_not_empty(exchange, model):
    broken = AssistantMessage("", (ToolCall("a", "no such.tool", '{"path": '),), (ToolResult("a", "error"),))
    await exchange("openai", [STOP], broken)
    function = model.calls[0].body["messages"][2]["tool_calls"][0]["function"]
    assert (function["name"], json.loads(function["arguments"])) == (
        "no_such_tool",
        {"unreadable_arguments": '{"path": '},
    )


def test_arguments_that_were_encoded_twice_go_back_as_an_object():
    assert ToolCall("a", "f", json.dumps('{"n": 1}')).legal_arguments() == {"n": 1}


async def test_an_emoji_split_between_frames_is_joined(exchange):
    reply, _ = await exchange("openai", [delta(content="a\ud83d"), delta(content="\udc4b\udc4b"), STOP])
    assert reply.message.text == "a👋\ufffd"


async def test_usage_is_reported_or_marked_as_an_estimate(exchange):
    usage = {
        "choices": [],
        "usage": {"prompt_tokens": 9, "completion_tokens": 2, "prompt_cache_hit_tokens": 4},
    }
    assert (await exchange("openai", [STOP, usage]))[0].usage == Usage(9, 4, 2)
    assert (await exchange("openai", [delta(content="12345678"), STOP]))[0].usage == Usage(
        9, 0, 2, estimated=True
    )


@pytest.mark.parametrize(
    "play",
    [
        lambda call: call.say("Yes.").write(b"data: [DONE]").end(),
        lambda call: call.say("Yes.").write(b"data: [DONE]\r\n\r\n"),
        lambda call: call.say("Yes.").frames(STOP).hang_up(),
        lambda call: call.refuse(
            200, b'{"choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}]}'
        ),
    ],
    ids=["unterminated", "never closed", "cut after the finish", "not streamed"],
)
async def test_a_whole_reply_counts_however_the_stream_ends(exchange, play):
    assert (await exchange("openai", play))[0].message.text == "Yes."


@pytest.mark.parametrize(
    ("play", "cause", "retryable"),
    [
        (lambda call: call.say("Ha").end(), "stopped before", True),
        (lambda call: call.write(b"data: [DONE]\n\n").end(), "stopped before", True),
        (
            lambda call: call.frames(piece(0, "a", "f")).write(b"data: [DONE]\n\n").end(),
            "stopped before",
            True,
        ),
        (lambda call: call.frames(piece(0, "a", 5), STOP).end(), "not text", True),
        (lambda call: call.frames({"choices": [{"finish_reason": "abort"}]}).end(), "abort", True),
        (lambda call: call.say("Ha").hang_up(), "broke", True),
        (lambda call: call.write(b"data: {broken\n\n").end(), "not of its protocol", True),
        (lambda call: call.frames({"error": {"message": "rude", "code": 400}}).end(), "400: rude", False),
        (lambda call: call.frames({"choices": [{"finish_reason": "error"}]}).end(), "502", True),
        (lambda call: call.refuse(200, {"message": "no key", "code": 401}), "401: no key", False),
        (lambda call: call.refuse(200, b"<html>Log in</html>"), "Log in", True),
        (lambda call: call.refuse(502, b"<html>Bad gateway</html>"), "Bad gateway", True),
    ],
)
async def test_a_200_is_not_success(exchange, play, cause, retryable):
    with pytest.raises(ModelError, match=cause) as error:
        await exchange("openai", play)
    assert error.value.retryable == retryable


async def test_a_connection_is_used_again(exchange, model):
    for _ in range(2):
        await exchange("openai", lambda call: call.answer())
    assert model.calls[0].connection is model.calls[1].connection
    assert model.calls[0].path == "/v1/chat/completions"
