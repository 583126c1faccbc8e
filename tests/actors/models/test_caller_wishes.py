"""What a caller asks of the model besides words: a schema, a choice of tool, and images in results."""

import pytest

from actors.conversation import AssistantMessage, Image, ToolCall, ToolChoice, ToolResult, ToolSchema

ANSWERS = {
    "openai": [{"choices": [{"delta": {"content": "ok"}, "finish_reason": "stop"}]}],
    "responses": [{"type": "response.output_text.delta", "delta": "ok"}, {"type": "response.completed"}],
    "anthropic": [
        {"type": "content_block_start", "content_block": {"type": "text", "text": "ok"}},
        {"type": "message_stop"},
    ],
}
TOOLS = [ToolSchema(name, "", {"type": "object"}) for name in "ab"]
OPEN = {"type": "object", "properties": {"n": {"type": "integer", "minimum": 1}}, "required": ["n"]}
CLOSED = OPEN | {"additionalProperties": False}
UNBOUNDED = CLOSED | {"properties": {"n": {"type": "integer"}}}
NAMED = ToolChoice("required", "b", parallel=False)


def refusing(api, is_refused, words):
    def play(call):
        if is_refused(call.body):
            call.refuse(400, {"message": words})
        else:
            call.frames(*ANSWERS[api]).end()

    return play


def fields(call, *names):
    return [call.body.get(name) for name in names]


@pytest.mark.parametrize(
    ("api", "prompt", "field", "sent"),
    [
        (
            "openai",
            {"schema": OPEN},
            "response_format",
            {"type": "json_schema", "json_schema": {"name": "answer", "schema": OPEN, "strict": False}},
        ),
        ("openai", {"schema": OPEN, "tools": TOOLS}, "response_format", None),
        (
            "openai",
            {"schema": {"type": "object"}, "tools": TOOLS, "answer_is_due": True},
            "response_format",
            {"type": "json_object"},
        ),
        (
            "responses",
            {"schema": CLOSED},
            "text",
            {"format": {"type": "json_schema", "name": "answer", "schema": CLOSED, "strict": True}},
        ),
        (
            "anthropic",
            {"schema": OPEN, "effort": "low"},
            "output_config",
            {"effort": "low", "format": {"type": "json_schema", "schema": UNBOUNDED}},
        ),
        ("anthropic", {"schema": {"type": "object"}}, "output_config", None),
    ],
)
async def test_a_schema_goes_in_the_providers_own_field(exchange, model, api, prompt, field, sent):
    await exchange(api, ANSWERS[api], **prompt)
    assert fields(model.calls[0], field) == [sent]


async def test_a_refused_schema_costs_no_other_schema_and_no_effort(exchange, model):
    words = "output_config.format.schema: 'reasoning' is not supported"
    play = refusing("anthropic", lambda body: "required" in str(body["output_config"]), words)
    for schema in (OPEN, OPEN, {"type": "string"}):
        await exchange("anthropic", play, schema=schema, effort="low")
    both, effort = ["effort", "format"], ["effort"]
    assert [list(call.body["output_config"]) for call in model.calls] == [both, effort, effort, both]


async def test_a_refusal_that_names_nothing_is_tried_without_the_schema(exchange, model):
    play = refusing("openai", lambda body: "response_format" in body, "no")
    for _ in range(2):
        await exchange("openai", play, schema=OPEN)
    assert ["response_format" in call.body for call in model.calls] == [True, False] * 2


@pytest.mark.parametrize(
    ("api", "choice", "sent"),
    [
        ("openai", NAMED, [{"type": "function", "function": {"name": "b"}}, False]),
        ("openai", ToolChoice("none"), ["none", None]),
        ("responses", NAMED, [{"type": "function", "name": "b"}, False]),
        ("responses", ToolChoice("required"), ["required", None]),
        ("anthropic", NAMED, [{"type": "tool", "name": "b", "disable_parallel_tool_use": True}, None]),
        ("anthropic", ToolChoice("required"), [{"type": "any"}, None]),
        ("anthropic", ToolChoice("none"), [{"type": "none"}, None]),
    ],
)
async def test_a_choice_of_tool_is_sent(exchange, model, api, choice, sent):
    await exchange(api, ANSWERS[api], tools=TOOLS, tool_choice=choice)
    assert fields(model.calls[0], "tool_choice", "parallel_tool_calls") == sent


async def test_a_refused_name_becomes_the_only_tool(exchange, model):
    play = refusing("openai", lambda body: isinstance(body["tool_choice"], dict), "Invalid tool_choice type")
    for _ in range(2):
        await exchange("openai", play, tools=TOOLS, tool_choice=NAMED)
    assert len(model.calls) == 3
    choice, [tool] = fields(model.calls[-1], "tool_choice", "tools")
    assert (choice, tool["function"]["name"]) == ("required", "b")


async def test_a_choice_that_is_refused_beside_thinking_teaches_nothing(exchange, model):
    words = "Thinking may not be enabled when tool_choice forces tool use."
    play = refusing("anthropic", lambda body: {"tool_choice", "output_config"} <= body.keys(), words)
    for effort in ("high", None):
        await exchange("anthropic", play, tools=TOOLS, tool_choice=ToolChoice("required"), effort=effort)
    assert [fields(call, "tool_choice", "output_config") for call in model.calls[1:]] == [
        [None, {"effort": "high"}],
        [{"type": "any"}, None],
    ]


async def test_a_results_image_reaches_each_protocol(exchange, model):
    image, url = Image.of(b"GIF8"), "data:image/gif;base64,R0lGOA=="
    item = AssistantMessage("", (ToolCall("c", "a", "{}"),), (ToolResult("c", "seen", images=(image,)),))
    for api, name in (("openai", "m"), ("openai", "mistral"), ("responses", "m"), ("anthropic", "m")):
        await exchange(api, ANSWERS[api], item, name=name, images={image.digest: b"GIF8"})
    chat, alternating, responses, anthropic = (call.body for call in model.calls)
    assert [message["role"] for message in chat["messages"][-2:]] == ["tool", "user"]
    assert [message["role"] for message in alternating["messages"][-3:]] == ["tool", "assistant", "user"]
    assert chat["messages"][-1]["content"][1]["image_url"] == {"url": url}
    assert responses["input"][-1]["output"][1]["image_url"] == url
    assert anthropic["messages"][-1]["content"][0]["content"][1]["source"]["data"] == "R0lGOA=="
