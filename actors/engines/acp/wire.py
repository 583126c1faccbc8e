"""What we read of version 1 of the Agent Client Protocol."""

from typing import Annotated, Any

from msgspec import Meta, Raw, Struct, field

from actors import conversation

VERSION = 1
_Count = Annotated[int, Meta(ge=0, le=10**12)]


class _Wire(Struct, rename="camel"):
    pass


class Switches(_Wire):
    image: bool | None = None
    http: bool | None = None
    resume: Any = None


class Capabilities(_Wire):
    load_session: bool | None = None
    prompt_capabilities: Switches | None = None
    mcp_capabilities: Switches | None = None
    session_capabilities: Switches | None = None


class AgentInfo(_Wire):
    name: str = ""
    version: str = ""


class Initialized(_Wire):
    protocol_version: int
    agent_capabilities: Capabilities | None = None
    agent_info: AgentInfo | None = None


class NewSession(_Wire):
    session_id: str


class Notification(_Wire):
    session_id: str
    update: Raw


class Update(_Wire):
    session_update: str


class Block(_Wire):
    type: str
    text: str | None = None
    uri: str | None = None

    @property
    def as_text(self) -> str:
        return self.text if self.text is not None else self.uri or f"[{self.type}]"


class Chunk(_Wire):
    content: Block
    message_id: str | None = None


class CallContent(_Wire):
    content: Block | None = None
    path: str | None = None
    """Of a diff."""


class Location(_Wire):
    path: str


class CallUpdate(_Wire):
    """A field that is None has not changed."""

    tool_call_id: str
    name: str | None = None
    title: str | None = None
    kind: str | None = None
    status: str | None = None
    content: list[CallContent] | None = None
    locations: list[Location] | None = None
    raw_input: Any = None
    raw_output: Any = None
    meta: Any = field(default=None, name="_meta")


class Option(_Wire):
    option_id: str
    kind: str


class PermissionRequest(_Wire):
    tool_call: CallUpdate
    options: list[Option]

    def option(self, *, approved: bool) -> str | None:
        """Never "always" while there is a choice: the next call is the gateway's to judge too."""
        kinds = ("allow_once", "allow_always") if approved else ("reject_once", "reject_always")
        fitting = (option.option_id for kind in kinds for option in self.options if option.kind == kind)
        return next(fitting, None)


class Usage(_Wire):
    total_tokens: _Count | None = None
    input_tokens: _Count | None = None
    output_tokens: _Count | None = None
    cached_read_tokens: _Count | None = None

    def as_ours(self) -> conversation.Usage:
        # Agents differ on whether `inputTokens` has the cached ones. The total has them.
        output = self.output_tokens or 0
        whole_input = max((self.total_tokens or 0) - output, self.input_tokens or 0)
        return conversation.Usage(whole_input, self.cached_read_tokens or 0, output)


class Cost(_Wire):
    amount: float = 0
    currency: str = ""


class RunningTotal(_Wire):
    cost: Cost | None = None
    """Of the whole session."""
    cumulative_usage: Usage | None = None


class PromptResult(_Wire):
    stop_reason: str
    usage: Usage | None = None
