"""What the default transport posts. A page may add any fields and parts of its own."""

from typing import Any, Literal

import msgspec
from msgspec import Struct

from actors.conversation import Json
from actors.session.core.mail import CallResult
from gateway.http.shapes import Label
from gateway.protocols.pages.attachments import PageFile


class Approval(Struct):
    id: str
    approved: bool | None = None


class MessagePart(Struct, rename="camel"):
    type: str
    text: str = ""
    url: str = ""
    media_type: str | None = None
    filename: str | None = None
    tool_call_id: str | None = None
    state: str = ""
    output: Any = None
    error_text: str | None = None
    approval: Approval | None = None


class UiMessage(Struct):
    id: Label
    role: Literal["system", "user", "assistant"]
    parts: list[MessagePart]

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.type == "text")

    def content(self) -> list[str | PageFile]:
        return [
            part.text if part.type == "text" else PageFile(part.url, part.media_type, part.filename)
            for part in self.parts
            if part.type in ("text", "file")
        ]

    def calls(self) -> list[str]:
        return [part.tool_call_id for part in self.parts if part.tool_call_id]


class PageTool(Struct):
    description: str = ""
    parameters: Json = {}


class ChatRequest(Struct, rename="camel"):
    id: str
    messages: list[UiMessage]
    trigger: Literal["submit-message", "regenerate-message"] = "submit-message"
    message_id: str | None = None
    tools: dict[str, PageTool] = {}
    """Not the SDK's own: a page that has tools adds them with the transport's `body`."""

    def results(self) -> list[CallResult]:
        return [
            _result(part.tool_call_id, part)
            for part in self._parts_of_replies()
            if part.tool_call_id and part.state in ("output-available", "output-error")
        ]

    def verdicts(self) -> dict[str, bool]:
        approvals = (part.approval for part in self._parts_of_replies() if part.approval)
        return {approval.id: approval.approved for approval in approvals if approval.approved is not None}

    def _parts_of_replies(self) -> list[MessagePart]:
        return [part for message in self.messages if message.role == "assistant" for part in message.parts]


def _result(call: str, part: MessagePart) -> CallResult:
    if part.state == "output-error":
        return CallResult(call, part.error_text or "", failed=True)
    output = part.output
    return CallResult(call, output if isinstance(output, str) else msgspec.json.encode(output).decode())
