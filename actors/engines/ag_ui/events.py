"""The events of AG-UI that mean something to a session. Any other only shows that the agent is at work."""

import json
import re
from collections import defaultdict
from encodings.utf_16_le import IncrementalDecoder as Utf16Decoder
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from actors.conversation import Json, Usage
from actors.engines.external.errors import broke_protocol
from actors.json_values import TOO_MANY_VALUES, has_too_many_values
from actors.text import well_formed

_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_Count = Annotated[int, Meta(ge=0, le=10**12)]


class _Wire(Struct, rename="camel"):
    pass


class _Event(_Wire, tag_field="type", kw_only=True):
    subagent_run_id: str | None = None


class RunStarted(_Event, tag="RUN_STARTED"):
    pass


class Interrupt(_Wire):
    id: str
    reason: str = ""
    message: str | None = None
    tool_call_id: str | None = None


class Outcome(_Wire):
    type: str = "success"
    interrupts: list[Interrupt] = []


class TokenUsage(_Wire):
    input_tokens: _Count | None = None
    cached_input_tokens: _Count | None = None
    output_tokens: _Count | None = None

    def as_ours(self) -> Usage:
        return Usage(self.input_tokens or 0, self.cached_input_tokens or 0, self.output_tokens or 0)


class _RunEnd(_Event):
    usage: Annotated[list[TokenUsage], Meta(max_length=4096)] | None = None

    @property
    def total_usage(self) -> Usage | None:
        return sum((part.as_ours() for part in self.usage), Usage()) if self.usage else None


class RunFinished(_RunEnd, tag="RUN_FINISHED"):
    outcome: Outcome | None = None


class RunError(_RunEnd, tag="RUN_ERROR"):
    message: str = "no reason given"


class TextStart(_Event, tag="TEXT_MESSAGE_START"):
    message_id: str
    role: str | None = None


class TextContent(_Event, tag="TEXT_MESSAGE_CONTENT"):
    message_id: str
    delta: str


class TextEnd(_Event, tag="TEXT_MESSAGE_END"):
    message_id: str


class TextChunk(_Event, tag="TEXT_MESSAGE_CHUNK"):
    message_id: str | None = None
    delta: str | None = None
    role: str | None = None


class Reasoning(_Event, tag="REASONING_MESSAGE_CONTENT"):
    delta: str | None = None


class ReasoningChunk(Reasoning, tag="REASONING_MESSAGE_CHUNK"):
    pass


class Thinking(Reasoning, tag="THINKING_TEXT_MESSAGE_CONTENT"):
    """Its name before version 1."""


class CallStart(_Event, tag="TOOL_CALL_START"):
    tool_call_id: str
    tool_call_name: str
    parent_message_id: str | None = None
    raw_event: Any = None

    @property
    def first_fragment(self) -> str:
        """ag-ui-langgraph 0.0.47 sends no TOOL_CALL_ARGS for what its model wrote along with the name."""
        match self.raw_event:
            case {"data": {"chunk": {"tool_call_chunks": [{"args": str(fragment)}, *_]}}}:
                return fragment
        return ""


class CallArguments(_Event, tag="TOOL_CALL_ARGS"):
    tool_call_id: str
    delta: str


class CallEnd(_Event, tag="TOOL_CALL_END"):
    tool_call_id: str


class CallChunk(_Event, tag="TOOL_CALL_CHUNK"):
    tool_call_id: str | None = None
    tool_call_name: str | None = None
    parent_message_id: str | None = None
    delta: str | None = None


class ContentPart(_Wire):
    type: str
    text: str | None = None


class CallResult(_Event, tag="TOOL_CALL_RESULT"):
    tool_call_id: str
    content: str | list[ContentPart]
    message_id: str | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(f"[{part.type}]" if part.text is None else part.text for part in self.content)


class StateSnapshot(_Event, tag="STATE_SNAPSHOT"):
    snapshot: Any = None


class StateDelta(_Event, tag="STATE_DELTA"):
    delta: list[Json]


class CallReference(_Wire):
    id: str


class SnapshotMessage(_Wire):
    id: str
    role: str
    content: Any = None
    tool_call_id: str | None = None
    tool_calls: list[CallReference] | None = None


class MessagesSnapshot(_Event, tag="MESSAGES_SNAPSHOT"):
    messages: list[SnapshotMessage]


class Custom(_Event, tag="CUSTOM"):
    name: str
    value: Any = None
    raw_event: Any = None


Event = (
    RunStarted | RunFinished | RunError | TextStart | TextContent | TextEnd | TextChunk | Reasoning
    | ReasoningChunk | Thinking | CallStart | CallArguments | CallEnd | CallChunk | CallResult
    | StateSnapshot | StateDelta | MessagesSnapshot | Custom
)  # fmt: skip


_KINDS: dict[str, type[Event]] = {kind.__struct_config__.tag: kind for kind in Event.__args__}


class EventDecoder:
    """For one run. An agent in JavaScript may split an emoji's surrogate pair between two deltas."""

    def __init__(self) -> None:
        self._deltas: dict[type[Event], Utf16Decoder] = defaultdict(lambda: Utf16Decoder("replace"))

    def decode(self, data: str) -> Event | None:
        if has_too_many_values(data):
            raise broke_protocol(f"it sent an event of {TOO_MANY_VALUES}")
        try:
            fields = json.loads(data)  # Not msgspec, which refuses half of a pair.
            if not (kind := _KINDS.get(fields["type"])):
                return None
            if isinstance(delta := fields.get("delta"), str):
                fields["delta"] = self._deltas[kind].decode(delta.encode("utf-16-le", "surrogatepass"))
            return msgspec.convert(well_formed(fields) if _SURROGATE.search(data) else fields, kind)
        except msgspec.ValidationError as error:
            raise broke_protocol(f"its {fields['type']} is malformed: {error}") from None
        except RecursionError:
            raise broke_protocol("it sent an event that is nested too deep") from None
        except (ValueError, TypeError, KeyError):
            raise broke_protocol("it sent an event that is not a JSON object with a type") from None
