"""What differs between providers: by the table, by a setting, and as their refusals teach it."""

import re
from itertools import pairwise
from pathlib import Path

import pytest

from actors.conversation import AssistantMessage, ToolCall, ToolResult, ToolSchema, UserMessage
from actors.models.dialect import Dialect, dialect_of
from actors.models.errors import ModelError
from actors.models.probe import ProbeFailed, probe
from gateway.config.build.models import build_model
from gateway.config.convert import convert_table
from gateway.config.environment import config_from_environment
from gateway.config.models import DialectSettings, ModelSettings

CALLED = AssistantMessage(
    "", (ToolCall("call_of_another", "f", "{}"),), (ToolResult("call_of_another", "done"),)
)
STEERED = (CALLED, UserMessage(("steer",)))
TOOLS = [ToolSchema(f"t{number}", "", {}) for number in range(130)]


def remote(**settings):
    return build_model("main", convert_table({"model": "m"} | settings, ModelSettings, Path.cwd()))


def roles(body):
    return [message["role"] for message in body["messages"]]


def calls_in(body):
    return [call for message in body["messages"] for call in message.get("tool_calls", ())]


def provider(is_wrong, message, status=400):
    def play(call):
        if is_wrong(call.body):
            call.refuse(status, {"message": message})
        elif call.path.endswith("/responses"):
            call.frames({"type": "response.completed"}).end()
        elif call.path.endswith("/messages"):
            call.frames({"type": "message_stop"}).end()
        else:
            call.answer()

    return play


@pytest.mark.parametrize(
    ("host", "name", "entries"),
    [
        ("api.openai.com", "gpt-5.6-sol", {"api": "responses", "max_tools": 128}),
        ("api.openai.com", "gpt-4.1", {"api": "responses", "efforts": ()}),
        ("api.openai.com.example", "gpt-5.6-sol", {"api": "openai"}),
        ("api.mistral.ai", "x", {"max_tokens_field": "max_tokens", "call_ids": "nine_characters"}),
        ("localhost:8080", "Gemma-3-12b", {"alternate_roles": True}),
        ("openrouter.ai", "google/gemini-3-pro", {"thought_signatures": True}),
        ("api.anthropic.com", "claude-haiku-4-5", {"efforts": ()}),
        ("api.anthropic.com", "claude-3-haiku-20240307", {"max_output_tokens": 4096}),
    ],
)
def test_the_table(host, name, entries):
    assert {entry: getattr(dialect_of(host, name), entry) for entry in entries} == entries


def test_a_setting_overrides_every_entry():
    assert set(Dialect.__struct_fields__) <= {
        *DialectSettings.__struct_fields__,
        *ModelSettings.__struct_fields__,
    }
    dialect = remote(base_url="https://api.mistral.ai/v1", dialect={"call_ids": "unchanged"}).dialect
    assert (dialect.call_ids, dialect.alternate_roles) == ("unchanged", True)


def test_openais_own_host_gets_responses_unless_the_settings_say_otherwise(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setenv("OPENAI_API_KEY", "key")
    monkeypatch.setenv("TURNKEEPER_MODEL", "gpt-5.6-sol")
    quick_start = config_from_environment().models["main"]
    assert build_model("main", quick_start).dialect.api == "responses"
    for settings in ({"api": "openai"}, {"options": {"seed": 1}}):
        assert remote(base_url=quick_start.base_url, **settings).dialect.api == "openai"


@pytest.mark.parametrize(
    ("efforts", "wanted", "sent"),
    [
        (("low", "high"), "max", "high"),
        (("low", "high"), "medium", "high"),
        (("low",), "none", "low"),
        ((), "low", None),
    ],
)
def test_the_nearest_effort_is_sent(efforts, wanted, sent):
    assert Dialect(efforts=efforts).nearest_effort(wanted) == sent


async def test_neighbouring_user_messages_are_one_also_when_the_first_was_encoded_before(exchange, model):
    encodings, answer = {}, provider(lambda body: False, "")
    for items in ((), [UserMessage(("again",))], [UserMessage(("again",)), UserMessage(("more",)), *STEERED]):
        await exchange("openai", answer, *items, encodings=encodings)
    assert [call.body["messages"][1]["content"] for call in model.calls] == [
        "hi",
        "hi\n\n---\n\nagain",
        "hi\n\n---\n\nagain\n\n---\n\nmore",
    ]
    assert roles(model.calls[-1].body) == ["system", "user", "assistant", "tool", "user"]


async def test_roles_alternate_for_a_template_that_wants_it(exchange, model):
    items = [AssistantMessage("A reminder."), AssistantMessage("Another."), UserMessage(("go",)), *STEERED]
    await exchange("openai", provider(lambda body: False, ""), items=items, name="gemma-3")
    assert roles(model.calls[0].body)[1:] == ["user", "assistant"] * 3 + ["tool", "assistant", "user"]


@pytest.mark.parametrize(
    ("api", "is_wrong", "message"),
    [
        (
            None,
            lambda body: "messages" in body,
            "Function tools with reasoning_effort are not supported for m in /v1/chat/completions."
            " To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
        ),
        (
            "openai",
            lambda body: ("tool", "user") in pairwise(roles(body)),
            "Unexpected role 'user' after role 'tool'",
        ),
        (
            "openai",
            lambda body: not re.fullmatch("[A-Za-z0-9]{9}", calls_in(body)[0]["id"]),
            "Tool call id was call_of_another but must be a-z, A-Z, 0-9, with a length of 9.",
        ),
        (
            "openai",
            lambda body: "reasoning_content" not in body["messages"][2],
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        ),
        (
            "openai",
            lambda body: "extra_content" not in calls_in(body)[0],
            "Function call is missing a thought_signature in functionCall parts.",
        ),
        (
            "openai",
            lambda body: body.get("max_tokens") != 99,
            "body.max_completion_tokens: Extra inputs are not permitted",
        ),
        ("openai", lambda body: "stream_options" in body, "Unknown parameter: 'stream_options'."),
        (
            "openai",
            lambda body: "temperature" in body,
            "Unsupported value: 'temperature' does not support 0.2.",
        ),
        (
            "openai",
            lambda body: "reasoning_effort" in body,
            "Unrecognized request argument supplied: reasoning_effort",
        ),
        ("openai", lambda body: "reasoning_effort" in body, '"m" does not support thinking'),
        (
            "responses",
            lambda body: body["reasoning"] != {"effort": "high"},
            "Unsupported value: 'xhigh' is not supported with this model. Nor is 'max'.",
        ),
        (
            "anthropic",
            lambda body: "output_config" in body,
            "This model does not support the effort parameter.",
        ),
        (
            "openai",
            lambda body: len(body["tools"]) != 128,
            "Invalid 'tools': array too long. Expected an array with maximum length 128, but got 130.",
        ),
    ],
)
async def test_a_refusal_that_names_its_cause_is_met_once(exchange, model, api, is_wrong, message):
    settings = {"max_output_tokens": 99, "options": {"temperature": 0.2}}
    for _ in range(2):
        calls = len(model.calls)
        await exchange(
            api, provider(is_wrong, message), *STEERED, settings=settings, effort="xhigh", tools=TOOLS
        )
    assert calls > 1 and len(model.calls) == calls + 1


async def test_the_default_output_limit_gives_way_to_a_smaller_model(exchange, model):
    await exchange("anthropic", provider(lambda body: body["max_tokens"] > 8192, "max_tokens: 32000 > 8192"))
    assert [call.body["max_tokens"] for call in model.calls] == [32_000, 8192]


async def test_one_conversations_overflow_lowers_nobody_elses_output_limit(exchange, model):
    wording = "input length and `max_tokens` exceed context limit: 170000 + 32000 > 200000"
    await exchange("anthropic", provider(lambda body: body["max_tokens"] > 8192, wording))
    await exchange("anthropic", provider(lambda body: False, ""))
    await exchange(
        "anthropic", provider(lambda body: False, ""), name="small", settings={"context_tokens": 32_768}
    )
    assert [call.body["max_tokens"] for call in model.calls] == [32_000, 8192, 32_000, 8192]


async def test_a_correction_that_does_not_help_is_forgotten(exchange, model):
    with pytest.raises(ModelError):
        await exchange("openai", provider(lambda body: True, "The user said: unknown stream_options"))
    await exchange("openai", provider(lambda body: False, ""))
    assert ["stream_options" in call.body for call in model.calls] == [True, False, True]


async def test_a_setting_is_not_corrected_but_named(exchange):
    with pytest.raises(ModelError, match=r'Try api = "responses" under \[models.main\]'):
        await exchange("openai", provider(lambda body: True, "Please use /v1/responses instead."))


async def test_an_option_removes_a_field(exchange, model):
    await exchange(
        "openai", provider(lambda body: False, ""), settings={"options": {"stream_options": "unset"}}
    )
    assert "stream_options" not in model.calls[0].body


async def test_numbered_call_ids_go_back_in_their_form(exchange, model):
    call = {"id": "functions.f:0", "function": {"name": "f", "arguments": "{}"}}
    await exchange("openai", [{"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}]}])
    await exchange("openai", provider(lambda body: False, ""), CALLED)
    reply, result = model.calls[1].body["messages"][2:]
    assert reply["tool_calls"][0]["id"] == result["tool_call_id"] == "functions.f:0"


async def test_thinking_pauses_for_calls_that_another_model_began(exchange, model):
    settings = {"options": {"thinking": {"type": "enabled", "budget_tokens": 1024}}}
    for items in ([CALLED], STEERED):
        await exchange("anthropic", provider(lambda body: False, ""), *items, settings=settings)
    assert ["thinking" in call.body for call in model.calls] == [False, True]


@pytest.mark.parametrize(
    ("is_wrong", "message", "status", "works", "advice"),
    [
        (lambda body: "image_url" in str(body), "no", 400, True, "set dialect.images = false"),
        (
            lambda body: "stream_options" in body,
            "Unknown: stream_options",
            422,
            True,
            "dialect.refused_fields = ",
        ),
        (lambda body: "tool" in roles(body), "no", 400, False, "set tools = []"),
        (lambda body: True, "no", 401, False, "Check api_key"),
        (lambda body: True, "no", 404, False, "Check base_url, model and api"),
    ],
)
async def test_the_probe_says_which_setting_to_change(model, is_wrong, message, status, works, advice):
    model.autopilot, probed = provider(is_wrong, message, status), remote(base_url=model.url)
    try:
        outcome = True, await probe(probed, None, needs_tools=True)
    except ProbeFailed as failure:
        outcome = False, str(failure)
    probed.close()
    assert outcome[0] == works and advice in outcome[1]
