import pytest
from msgspec.structs import replace

from actors.conversation import Image, ToolResult, ToolSchema, Usage, UserMessage
from actors.models.errors import ContextOverflow, ModelError

USAGE = {"input_tokens": 30, "input_tokens_details": {"cached_tokens": 20}, "output_tokens": 4}
COMPLETED = {"type": "response.completed", "response": {"usage": USAGE}}
REASONING = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "final"}
CALL = {"type": "function_call", "call_id": "a", "name": "f", "arguments": '{"n":1}'}


def item(stage, index, **fields):
    return {"type": f"response.output_item.{stage}", "output_index": index, "item": fields}


async def test_reasoning_and_phase_go_back_as_they_finally_came(exchange, model):
    frames = [
        item("added", 0, **REASONING | {"encrypted_content": "early"}),
        {"type": "response.reasoning_summary_text.delta", "delta": "Hmm."},
        item("done", 0, **REASONING),
        item("done", 1, type="web_search_call"),
        {"type": "response.output_text.delta", "output_index": 2, "delta": "Looking."},
        item("done", 2, type="message", phase="commentary", content=[{"text": "Looking."}]),
        item("added", 3, **CALL | {"arguments": ""}),
        {"type": "response.function_call_arguments.delta", "output_index": 3, "delta": '{"n":1}'},
        item("done", 3, **CALL),
        COMPLETED,
    ]
    reply, reasoning = await exchange("responses", frames)
    assert (reply.message.text, reasoning, reply.usage) == ("Looking.", "Hmm.", Usage(30, 20, 4))
    await exchange("responses", [COMPLETED], replace(reply.message, results=(ToolResult("a", "one"),)))
    assert model.calls[1].body["input"][1:] == [
        REASONING,
        {"type": "message", "role": "assistant", "content": "Looking.", "phase": "commentary"},
        CALL,
        {"type": "function_call_output", "call_id": "a", "output": "one"},
    ]


async def test_the_request(exchange, model):
    picture, tools = (
        UserMessage((Image("image/png", "d"),)),
        [ToolSchema("f", "Does it.", {"type": "object"})],
    )
    await exchange(
        "responses", [COMPLETED], picture, images={"d": b"png"}, tools=tools, cache_key="k", effort="low"
    )
    body = model.calls[0].body
    assert body["input"][1]["content"][0]["image_url"] == "data:image/png;base64,cG5n"
    assert (body["store"], body["prompt_cache_key"], body["reasoning"]) == (False, "k", {"effort": "low"})
    assert (body["instructions"], body["tools"][0]["name"], body["tools"][0]["strict"]) == (
        "Be kind.",
        "f",
        False,
    )


async def test_a_reply_that_comes_only_with_its_end(exchange):
    output = [{"type": "message", "content": [{"type": "output_text", "text": "Ha"}]}]
    response = {"output": output, "incomplete_details": {"reason": "max_output_tokens"}}
    reply, _ = await exchange("responses", [{"type": "response.incomplete", "response": response}])
    assert (reply.message.text, reply.finish) == ("Ha", "length")


async def test_failures_after_a_200(exchange):
    def failed(code):
        return [{"type": "response.failed", "response": {"error": {"code": code, "message": "no"}}}]

    with pytest.raises(ContextOverflow):
        await exchange("responses", failed("context_length_exceeded"))
    with pytest.raises(ModelError, match="429") as error:
        await exchange("responses", failed("insufficient_quota"))
    assert not error.value.retryable
    with pytest.raises(ModelError, match="stopped before"):
        await exchange("responses", [item("done", 0, **CALL)])
