"""Reading and encoding OpenAI's Responses protocol, without a daemon."""

import json

import msgspec
import pytest
import trio

from actors.conversation import AssistantMessage, ToolChoice, Usage, UserMessage
from actors.session.core.endings import Error
from actors.session.core.events import TurnEnded
from actors.session.view.parts import EndingPart, ReasoningChunk, TextChunk
from gateway.http.errors import ApiError
from gateway.protocols.placement import Placement
from gateway.protocols.responses.reply import KEEP_ALIVE_INTERVAL_S, ResponsesReply
from gateway.protocols.responses.request import ResponsesRequest
from persistence.address import Address

HI = {"role": "user", "content": "hi"}
CALL = {"type": "function_call", "call_id": "c", "name": "a", "arguments": "{}"}
A, B = ({"type": "function", "name": name} for name in "ab")


def body(**fields):
    return msgspec.convert({"model": "default", "input": "hi"} | fields, ResponsesRequest)


def reply(**fields):
    request, placement = body(**fields), Placement(address=Address("t", "s"), response_id="r", view=None)
    return ResponsesReply(placement, request, request.read({})[1])


def events(frames):
    return [json.loads(line[5:]) for line in frames.splitlines() if line.startswith(b"data:")]


def ending(status="completed", reason="answered", **fields):
    ended = TurnEnded(
        turn="t", status=status, exit_reason=reason, text="", usage=Usage(), first_seq=1, **fields
    )
    return EndingPart(ended, Usage(), "stop")


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"input": " "}, "the last one must be"),
        ({"input": [HI, {"role": "assistant", "content": "So"}]}, "the last one must be"),
        ({"input": [HI, CALL, HI]}, "input[1]: the tool call 'c' needs one result"),
        ({"input": [{"type": "function_call_output", "call_id": "c", "output": ""}]}, "without its call"),
        ({"input": [{"type": "function_call"}]}, "input[0]: Object missing required field `call_id`"),
        ({"input": [{"type": ["message"]}]}, "input[0].type"),
        ({"input": [{"type": "item_reference", "id": "msg_1"}, HI]}, "store: false"),
        ({"input": [{"content": [{"type": "input_file", "file_id": "f"}]}]}, "'input_file'"),
        ({"input": [{"content": [{"type": "input_image", "file_id": "f"}]}]}, "must be inline"),
        ({"tools": [A, A]}, "tools[1]: two tools"),
        ({"text": {"format": {"type": "json_schema"}}}, "text.format.schema"),
        ({"background": True}, "background"),
        ({"conversation": "conv_1"}, "conversation"),
    ],
)
def test_a_refusal_names_its_cause(fields, cause):
    with pytest.raises(ApiError) as refusal:
        body(**fields).read({})
    assert refusal.value.status == 400 and cause in refusal.value.body.error.message


@pytest.mark.parametrize(
    ("choice", "names", "read"),
    [
        ("auto", "ab", None),
        ("none", "ab", ToolChoice("none")),
        (B, "ab", ToolChoice("required", "b")),
        ({"type": "web_search"}, "ab", None),
        ({"type": "allowed_tools", "mode": "required", "tools": [B]}, "b", ToolChoice("required")),
    ],
)
def test_tool_choice(choice, names, read):
    setup = body(tools=[A, B], tool_choice=choice).read({})[0].setup
    assert ([tool.name for tool in setup.tools], setup.tool_choice) == (list(names), read)


def test_the_input_may_add_tools_and_a_late_system_message_keeps_its_place():
    added = {"type": "additional_tools", "role": "developer", "tools": [A, B]}
    early, late = ({"role": "developer", "content": text} for text in ("early", "late"))
    given = [added, HI, early, {"role": "assistant", "content": "ok"}, late, added]
    request, _ = body(input=given, tools=[A]).read({})
    assert ([tool.name for tool in request.setup.tools], request.setup.instructions) == (["a", "b"], "early")
    assert request.conversation.items == [
        UserMessage(("hi",)),
        AssistantMessage("ok"),
        UserMessage(("late",)),
    ]


def test_the_outputs_of_one_script_are_one_result():
    call = {"type": "custom_tool_call", "call_id": "c", "name": "exec", "input": "notify(1)"}
    outputs = [{"type": "custom_tool_call_output", "call_id": "c", "output": text} for text in "ab"]
    assert body(input=[HI, call, *outputs]).read({})[0].conversation.results["c"].output == "a\nb"


@pytest.mark.parametrize(
    ("parts", "texts"),
    [
        ([TextChunk(1, "begins", "abc"), TextChunk(1, "shortens", "ab", "answer")], ["ab"]),
        ([TextChunk(1, "begins", "secret"), TextChunk(1, "shortens", "", "aborted")], [""]),
        (
            [TextChunk(1, "begins", "a"), ReasoningChunk(1, "begins", "x"), TextChunk(1, "replaces", "b")],
            ["", "b"],
        ),
        ([TextChunk(1, "begins", "a", "aborted"), TextChunk(2, "begins", "b", "answer")], ["a", "b"]),
        ([TextChunk(1, "begins", "a", "answer"), TextChunk(2, "begins", "No.", "gate_notice")], ["a\n\nNo."]),
    ],
)
async def test_each_message_is_done_with_what_the_log_has(parts, texts):
    sent = events(reply().frames([*parts, ending()]))
    done = [event["item"] for event in sent if event["type"] == "response.output_item.done"]
    assert ["".join(part["text"] for part in item["content"]) for item in done] == texts
    assert sent[-1]["response"]["output"] == done


async def test_with_a_schema_only_the_answer_is_kept():
    parts = [
        TextChunk(1, "begins", "Oslo, I think.", "answer"),
        TextChunk(2, "begins", "{}", "answer"),
        ending(),
    ]
    sent = events(reply(text={"format": {"type": "json_object"}}).frames(parts))
    assert [event["text"] for event in sent if event["type"] == "response.output_text.done"] == ["{}"]


@pytest.mark.parametrize(
    ("reason", "status", "code"),
    [
        ("provider_error", None, "server_error"),
        ("provider_error", 429, "server_error"),
        ("provider_error", 403, "invalid_prompt"),
        ("max_steps", None, "invalid_prompt"),
        ("budget_exhausted", None, "insufficient_quota"),
    ],
)
async def test_a_failure_says_whether_to_retry(reason, status, code):
    last = events(reply().frames([ending("failed", reason, error=Error("no", status), notice="Why.")]))[-1]
    assert (last["type"], last["response"]["error"]) == ("response.failed", {"code": code, "message": "Why."})


async def test_a_quiet_stream_gets_an_event(autojump_clock):
    quiet = reply()
    assert quiet.frames([]) and not quiet.frames([])
    await trio.sleep(KEEP_ALIVE_INTERVAL_S)
    assert [event["type"] for event in events(quiet.frames([]))] == ["response.in_progress"]


@pytest.mark.parametrize(
    ("field", "cause"), [("description", "characters of description"), ("name", "length <= 200")]
)
def test_a_namespace_is_not_copied_into_its_members_without_bound(field, cause):
    members = [{"name": f"t{number}"} for number in range(100)]
    namespace = {"type": "namespace", "name": "n", "tools": members, field: "a" * 100_000}
    with pytest.raises(ApiError) as refused:
        ResponsesRequest("default", "Hi.", tools=[namespace]).read({})
    assert cause in refused.value.body.error.message
