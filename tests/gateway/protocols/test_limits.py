"""A request must not come to much more than it weighs."""

import msgspec
import pytest

from actors.conversation import ToolCall, ToolSchema
from gateway.http.content import TextPart, read_content
from gateway.http.data_urls import save_data_url
from gateway.http.errors import ApiError
from gateway.http.tool_schemas import as_providers_take
from gateway.protocols.conversation import Conversation


def refusal(read, *arguments):
    with pytest.raises(ApiError) as refused:
        read(*arguments)
    return refused.value.body.error.message


def test_a_message_has_at_most_so_many_parts():
    assert len(read_content([TextPart("a")] * 10_000, "content", {})) == 10_000
    assert "10,000 parts" in refusal(read_content, [TextPart("a")] * 10_001, "content", {})


def test_a_request_has_at_most_so_many_calls():
    conversation = Conversation()
    for number in range(10_000):
        conversation.add_call(ToolCall(str(number), "tool", "{}"), "messages")
    assert "10,000 tool calls" in refusal(conversation.add_call, ToolCall("more", "tool", "{}"), "messages")


async def test_a_large_schema_is_not_copied_for_each_of_many_branches():
    async def adapted(shared_name):
        branches = [{"required": [f"n{number}"]} for number in range(200)]
        [tool] = await as_providers_take(
            [ToolSchema("t", "", {"required": [shared_name], "anyOf": branches})]
        )
        return tool.parameters

    assert "(a, n199)" in (await adapted("a"))["description"]
    assert len(msgspec.json.encode(await adapted("a" * 200_000))) < 2**20


async def test_a_file_with_very_many_escapes_must_be_base64():
    with pytest.raises(ApiError) as refused:
        await save_data_url(None, "data:text/plain," + "%20" * 100_001, "name", "messages")
    assert "base64" in refused.value.body.error.message
