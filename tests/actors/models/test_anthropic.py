import pytest
from msgspec.structs import replace

from actors.conversation import Image, ToolResult, ToolSchema, Usage, UserMessage
from actors.models.errors import ContextOverflow, ModelError

THINKING = {"type": "thinking", "thinking": "Hmm.", "signature": "sig"}
REDACTED = {"type": "redacted_thinking", "data": "opaque"}


def block(index, start, *deltas):
    yield {"type": "content_block_start", "index": index, "content_block": start}
    yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
    yield {"type": "content_block_stop", "index": index}


def message(*frames, stop_reason="end_turn"):
    usage = {
        "input_tokens": 5,
        "cache_read_input_tokens": 100,
        "cache_creation_input_tokens": 20,
        "output_tokens": 1,
    }
    return [
        {"type": "message_start", "message": {"usage": usage}},
        *frames,
        {"type": "message_delta", "delta": {"stop_reason": stop_reason}, "usage": {"output_tokens": 9}},
        {"type": "message_stop"},
    ]


RICH = message(
    *block(
        0,
        {"type": "thinking", "thinking": ""},
        {"type": "thinking_delta", "thinking": "Hmm."},
        {"type": "signature_delta", "signature": "sig"},
    ),
    *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Looking."}),
    *block(2, {"type": "server_tool_use", "id": "x"}, {"type": "input_json_delta", "partial_json": "{}"}),
    *block(3, REDACTED),
    *block(
        4,
        {"type": "tool_use", "id": "a", "name": "f"},
        {"type": "input_json_delta", "partial_json": '{"n":1}'},
    ),
    *block(5, {"type": "tool_use", "id": "b", "name": "f", "input": {}}),
)


async def test_thinking_goes_back_in_order_while_its_prefix_stands(exchange, model):
    reply, reasoning = await exchange("anthropic", RICH)
    assert (reply.message.text, reasoning, reply.usage) == ("Looking.", "Hmm.", Usage(125, 100, 9))
    answered = replace(reply.message, results=(ToolResult("a", "one"), ToolResult("b", "no", failed=True)))
    for change in ({}, {"revision": 7}, {"system": "Be terse."}, {"tools": [ToolSchema("f", "", {})]}):
        await exchange("anthropic", message(), answered, **change)
    same, *changed = (call.body["messages"] for call in model.calls[1:])
    text = {"type": "text", "text": "Looking."}
    uses = [
        {"type": "tool_use", "id": i, "name": "f", "input": given}
        for i, given in (("a", {"n": 1}), ("b", {}))
    ]
    assert same[1]["content"] == [THINKING, text, REDACTED, *uses]
    assert [(result["tool_use_id"], result["is_error"]) for result in same[2]["content"]] == [
        ("a", False),
        ("b", True),
    ]
    assert [messages[1]["content"] for messages in changed] == [[text, *uses]] * 3


async def test_the_request(exchange, model):
    picture = UserMessage((Image("image/png", "d"),))
    await exchange("anthropic", message(), picture, images={"d": b"png"}, effort="low")
    [call] = model.calls
    assert (call.path, call.headers["x-api-key"], call.headers["anthropic-version"]) == (
        "/v1/messages",
        "secret",
        "2023-06-01",
    )
    assert call.body["messages"][1]["content"][0]["source"] == {
        "type": "base64",
        "media_type": "image/png",
        "data": "cG5n",
    }
    assert call.body["cache_control"] == call.body["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert (
        call.body["max_tokens"]
        and call.body["output_config"] == {"effort": "low"}
        and "tools" not in call.body
    )


async def test_a_call_cut_off_by_the_output_limit_has_no_arguments_made_up(exchange):
    frames = message(
        *block(0, {"type": "tool_use", "id": "a", "name": "f", "input": {}}), stop_reason="max_tokens"
    )
    with pytest.raises(ValueError, match="truncated"):
        (await exchange("anthropic", frames))[0].message.calls[0].parse_arguments()


async def test_failures_after_a_200(exchange):
    with pytest.raises(ModelError, match="529"):
        await exchange(
            "anthropic", [{"type": "error", "error": {"type": "overloaded_error", "message": "Busy"}}]
        )
    with pytest.raises(ContextOverflow):
        await exchange("anthropic", message(stop_reason="model_context_window_exceeded"))
    with pytest.raises(ModelError, match="stopped before"):
        await exchange("anthropic", RICH[:-2])
