"""What a request in Anthropic's Messages protocol comes to."""

import msgspec
import pytest

from actors.conversation import ToolChoice, UserMessage
from gateway.http.errors import ApiError
from gateway.protocols.messages.request import MessagesRequest, Prompt

BASH = {"name": "Bash", "input_schema": {"type": "object"}}
LATE = BASH | {"name": "Late", "defer_loading": True}
WEB_SEARCH = {"type": "web_search_20250305", "name": "web_search"}
USE = {"role": "assistant", "content": [{"type": "tool_use", "id": "c", "name": "Bash", "input": {}}]}


def text(words):
    return {"type": "text", "text": words}


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def system(*blocks):
    return {"role": "system", "content": list(blocks)}


def result(*blocks, **fields):
    return {"type": "tool_result", "tool_use_id": "c", "content": list(blocks), **fields}


def read(*messages, headers=None, **fields):
    body = {"model": "default", "messages": [user(text("go")), *messages], **fields}
    return Prompt(msgspec.convert(body, MessagesRequest)).as_request(headers or {})


def test_only_opening_system_text_joins_the_instructions():
    blocks = [text("x-anthropic-billing-header: cc_version=1.a2f;"), text("Be brief.")]
    request = read(system(text("In /repo.")), USE, user(result()), system(text("Late.")), system=blocks)
    assert request.setup.instructions == "Be brief.\n\nIn /repo."
    assert request.conversation.items[-1] == UserMessage(("<system-reminder>\nLate.\n</system-reminder>",))
    assert request.adds_no_words and not read(USE, user(result(), text("Wait."))).adds_no_words


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ({"type": "document", "title": "T", "source": {"type": "text", "data": "Words."}}, "T\nWords."),
        ({"type": "document", "source": {"type": "content", "content": [text("a"), text("b")]}}, "a\nb"),
        (
            {"type": "document", "source": {"type": "base64", "data": "JVBERg=="}},
            "[A document was left out here: only text can be passed on.]",
        ),
        ({"type": "search_result", "title": "T", "source": "S", "content": [text("a")]}, "T\nS\na"),
        ({"type": "thinking", "thinking": "Hm.", "signature": "s"}, ""),
        ({"type": "novel", "text": 3, "content": {}}, ""),
    ],
)
def test_blocks_as_text(block, expected):
    assert read(USE, user(result(block))).conversation.results["c"].output == expected


@pytest.mark.parametrize(
    ("fields", "failed"), [({}, False), ({"is_error": True}, True), ({"status": "failed"}, True)]
)
def test_a_result_always_says_whether_it_failed(fields, failed):
    assert read(USE, user(result(**fields))).conversation.results["c"].failed is failed


@pytest.mark.parametrize(
    ("tools", "block", "offered"),
    [
        ([BASH, LATE, WEB_SEARCH, {"type": "novel"}], text("a"), ["Bash"]),
        ([BASH, LATE], result({"type": "tool_reference", "tool_name": "Late"}), ["Bash", "Late"]),
        ([LATE, {"type": "tool_search_tool_regex_20251119", "name": "search"}], text("a"), ["Late"]),
        ([LATE], {"type": "tool_addition", "tool": {"name": "Late"}}, ["Late"]),
        ([], {"type": "tool_addition", "tool": {"definition": BASH}}, ["Bash"]),
        ([BASH], {"type": "tool_removal", "tool": {"name": "Bash"}}, []),
    ],
)
def test_the_tools_on_offer(tools, block, offered):
    messages = [user(block)] if block["type"] == "tool_result" else [user(result()), system(block)]
    assert [tool.name for tool in read(USE, *messages, tools=tools).setup.tools] == offered


@pytest.mark.parametrize(
    ("given", "choice"),
    [
        ({"type": "auto"}, None),
        ({"type": "none"}, ToolChoice("none")),
        ({"type": "any", "disable_parallel_tool_use": True}, ToolChoice("required", parallel=False)),
        ({"type": "tool", "name": "Bash"}, ToolChoice("required", "Bash")),
        ({"type": "tool", "name": "web_search"}, None),
    ],
)
def test_tool_choice(given, choice):
    assert read(tools=[BASH, WEB_SEARCH], tool_choice=given).setup.tool_choice == choice


@pytest.mark.parametrize(
    ("headers", "user_id", "name"),
    [
        ({"x-claude-code-session-id": "a"}, '{"session_id":"b"}', "a"),
        ({}, '{"device_id":"d","session_id":"b-1"}', "b-1"),
        ({}, "user_d_account__session_b-1", "b-1"),
        ({}, "customer-7", ""),
    ],
)
def test_the_name_of_the_conversation(headers, user_id, name):
    assert read(headers=headers, metadata={"user_id": user_id}).client_session == name


def test_the_older_output_format():
    schema = {"type": "object"}
    assert read(output_format={"type": "json_schema", "schema": schema}).schema == schema


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (user({"text": "a"}), "messages[1]: a content block needs its type"),
        (user({"type": "text"}), "missing required field `text`"),
        (user({"type": "image", "source": {"type": "url"}}), "No address is fetched"),
        (user({"type": "image", "source": {"type": "base64", "data": "AAAA"}}), "must be PNG"),
        (user(result()), "without its call"),
        (USE, "needs one result"),
        ({"role": "assistant", "content": "It is"}, "the last one must be the user's"),
    ],
)
def test_bad_input_names_its_cause(message, cause):
    with pytest.raises(ApiError) as refusal:
        read(message)
    assert refusal.value.status == 400 and cause in refusal.value.body.error.message
