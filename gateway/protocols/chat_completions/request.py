"""Reads a request in OpenAI's chat completions protocol."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from actors.conversation import AssistantMessage, Item, ToolCall, ToolResult, UserMessage
from actors.session.core.mail import Settings
from actors.session.history import with_unique_ids
from actors.text import keep_ends
from actors.tools.tool import MAX_OUTPUT_BYTES
from gateway.http.content import Parts, TextPart, read_content
from gateway.http.errors import bad_request
from gateway.ingress import Submission

MAX_MESSAGES = 10_000


class ChatFunction(Struct):
    name: str
    arguments: str = "{}"


class ChatToolCall(Struct):
    id: str
    function: ChatFunction


class ChatMessage(Struct):
    role: Literal["system", "developer", "user", "assistant", "tool"]
    content: Parts | None = None
    tool_calls: list[ChatToolCall] | None = None
    tool_call_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if isinstance(part, TextPart))
        return self.content or ""


class StreamOptions(Struct):
    include_usage: bool | None = None


class CompletionRequest(Struct):
    """Other fields, such as `temperature`, are ignored: the agent's configuration decides."""

    model: Annotated[str, Meta(min_length=1, max_length=200)]
    messages: Annotated[list[ChatMessage], Meta(min_length=1, max_length=MAX_MESSAGES)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None
    tools: list[Any] | None = None

    def submission(self, *, whole_history: bool) -> Submission:
        if self.tools:
            raise bad_request(
                "tools: a request cannot bring its own; the agent runs those it is configured with"
            )
        spoken = [
            (index, m) for index, m in enumerate(self.messages) if m.role not in ("system", "developer")
        ]
        if not whole_history:
            spoken = [(index, message) for index, message in spoken if message.role == "user"][-1:]
        if not spoken or spoken[-1][1].role != "user":
            raise bad_request("messages: the last one must be the user's")
        images: dict[str, bytes] = {}
        *prelude, last = _read_items(spoken, images)
        assert isinstance(last, UserMessage)
        instructions = "\n\n".join(m.text for m in self.messages if m.role in ("system", "developer"))
        settings = Settings(instructions, short_lived=True) if whole_history else None
        return Submission(
            content=last.content,
            images=images,
            agent=self.model,
            prelude=tuple(prelude),
            settings=settings,
            ephemeral=whole_history,
        )


def _read_items(messages: list[tuple[int, ChatMessage]], images: dict[str, bytes]) -> list[Item]:
    items: list[Item] = []
    used_ids: set[str] = set()
    remaining = iter(messages)
    for index, message in remaining:
        if message.role == "tool":
            raise bad_request(f"messages[{index}]: a tool result without its call")
        if message.role == "user" and not message.content and index != messages[-1][0]:
            continue
        if message.role == "user":
            items.append(
                UserMessage(read_content(message.content or "", f"messages[{index}].content", images))
            )
            continue
        sent = [
            ToolCall(call.id, call.function.name, call.function.arguments)
            for call in message.tool_calls or ()
        ]
        answers = {answer.tool_call_id: answer.text for _, (_, answer) in zip(sent, remaining, strict=False)}
        if len(answers) != len(sent) or any(call.id not in answers for call in sent):
            raise bad_request(
                f"messages[{index}]: each tool call needs its own id, and one result right after it"
            )
        reply = with_unique_ids(AssistantMessage(message.text, tuple(sent)), used_ids)
        used_ids.update(call.id for call in reply.calls)
        results = tuple(
            ToolResult(call.id, keep_ends(answers[original.id], MAX_OUTPUT_BYTES))
            for call, original in zip(reply.calls, sent, strict=True)
        )
        items.append(replace(reply, results=results))
    return items
