"""`RunAgentInput`. Its `state` and `forwardedProps` are passed over."""

from typing import Any, Literal

from msgspec import Struct

from actors.conversation import Json
from actors.session.core.mail import CallResult
from gateway.http.errors import bad_request
from gateway.http.shapes import Label
from gateway.protocols.pages.attachments import FILES_PATH, PageFile

MAX_CONTEXT_BYTES = 64 * 2**10


class Source(Struct, rename="camel"):
    type: Literal["data", "url", "file"]
    value: str
    mime_type: str | None = None


class ContentPart(Struct):
    type: str
    text: str = ""
    source: Source | None = None
    metadata: Any = None

    def read(self) -> str | PageFile:
        if self.type == "text":
            return self.text
        if not (source := self.source):
            raise bad_request(f"messages: a part of the type {self.type[:100]!r} needs a source")
        name = self.metadata.get("filename") if isinstance(self.metadata, dict) else None
        prefix = {"data": f"data:{source.mime_type};base64,", "file": FILES_PATH, "url": ""}[source.type]
        return PageFile(prefix + source.value, source.mime_type, name if isinstance(name, str) else None)


class Message(Struct, rename="camel"):
    id: Label
    role: str
    content: str | list[ContentPart] | Json | None = None
    tool_calls: list[Json] | None = None
    tool_call_id: str | None = None
    error: str | None = None

    @property
    def is_spoken(self) -> bool:
        return self.role in ("user", "assistant")

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "\n".join(part.text for part in self.content if part.text.strip())
        return self.content if isinstance(self.content, str) else ""

    def parts(self) -> list[str | PageFile]:
        return [part.read() for part in self.content] if isinstance(self.content, list) else [self.text]

    def calls(self) -> list[str]:
        return [str(call.get("id")) for call in self.tool_calls or ()]


class Tool(Struct):
    name: str
    description: str = ""
    parameters: Json | None = None


class Context(Struct):
    description: str
    value: str


class Resumption(Struct, rename="camel"):
    interrupt_id: str
    status: Literal["resolved", "cancelled"]
    payload: Any = None

    @property
    def approves(self) -> bool:
        """Nothing but a plain yes does."""
        verdict = self.payload.get("approved") if isinstance(self.payload, dict) else self.payload
        return self.status == "resolved" and verdict is True


class RunInput(Struct, rename="camel"):
    thread_id: str
    run_id: Label
    messages: list[Message] = []
    tools: list[Tool] = []
    context: list[Context] = []
    resume: list[Resumption] = []

    def context_text(self) -> str:
        text = "\n".join(f"{entry.description}: {entry.value}" for entry in self.context)
        if len(text.encode()) > MAX_CONTEXT_BYTES:
            raise bad_request(f"context: at most {MAX_CONTEXT_BYTES // 2**10} KiB in all")
        return text

    def results(self) -> list[CallResult]:
        return [
            CallResult(message.tool_call_id, message.text or message.error or "", bool(message.error) or None)
            for message in self.messages
            if message.role == "tool" and message.tool_call_id
        ]

    def verdicts(self) -> dict[str, bool]:
        return {entry.interrupt_id: entry.approves for entry in self.resume}
