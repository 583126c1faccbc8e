"""Routes that change a session, describe it, fork it and erase it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import asdict

from actors.conversation import Json, ToolSchema
from actors.session.core.events import ToolRequested
from actors.session.core.mail import decode_settings
from actors.session.core.state import SessionState, decode_state
from actors.session.log import SessionLog
from gateway.api.listing import SessionSummary, summary_of
from gateway.config.table import BadSetting
from gateway.config.timezones import zone_named
from gateway.http.call import Call
from gateway.http.errors import bad_request
from gateway.http.metadata import checked_metadata
from gateway.http.routes import Routes
from gateway.http.shapes import Done, Label, LabelOrEmpty
from gateway.http.tool_schemas import MAX_TOOLS, as_providers_take, read_tool
from gateway.sessions.erasure import Eraser
from gateway.sessions.forking import fork
from persistence.actors import SETTINGS
from persistence.address import Address
from persistence.catalog import OWNER, TITLE

MAX_TOOLS_BYTES = 2**20
T = TypeVar("T")

routes = Routes()


class DeclaredTool(Struct, forbid_unknown_fields=True):
    name: Annotated[str, Meta(pattern=r"^[A-Za-z0-9_-]{1,64}$(?!\n)")]
    parameters: Json = {}
    description: str = ""


class SessionChanges(Struct, forbid_unknown_fields=True):
    tools: Annotated[list[DeclaredTool], Meta(max_length=MAX_TOOLS)] | None = None
    agent: Label | None = None
    instructions: str | None = None
    metadata: Json | None = None
    timezone: LabelOrEmpty | None = None
    title: LabelOrEmpty | None = None
    owner: LabelOrEmpty | None = None


class Fork(Struct):
    to: str
    before: Label | None = None


class Session(SessionSummary):
    instructions: str
    metadata: Json
    timezone: str
    """Empty if it has its agent's."""
    tools: Sequence[ToolSchema]
    calls: list[ToolRequested]
    """Those that wait for the caller to run them."""


@routes.add("PUT", "/v1/sessions/{session}", callers="user", on_unknown="warn", opens_session=True)
async def configure_session(call: Call, body: SessionChanges) -> Session:
    """Creates or changes a session, from its next turn on. What is left out stays as it is."""
    tools = await call.offload(_read_tools, body.tools or [])
    changes = {
        "instructions": body.instructions,
        "metadata": body.metadata and checked_metadata(body.metadata),
        "tools": None if body.tools is None else _within_size(await as_providers_take(tools)),
        "timezone": body.timezone and _zone_name(body.timezone),
    }
    labels = {TITLE: body.title, OWNER: body.owner}
    await call.ingress.configure(call.session, body.agent, _given(changes), _given(labels))
    return await get_session(call)


@routes.add("GET", "/v1/sessions/{session}", callers="user", on_unknown="warn")
async def get_session(call: Call) -> Session:
    """A session's state."""
    return await _describe(call, call.session)


@routes.add("DELETE", "/v1/sessions/{session}", callers="user", on_unknown="warn")
async def erase_session(call: Call, eraser: Eraser) -> Done:
    """Stops a session and erases it for good."""
    await eraser.erase(call.session)
    return Done()


@routes.add("POST", "/v1/sessions/{session}/fork", 201, callers="user")
async def fork_session(call: Call, body: Fork) -> Session:
    """Makes the session `to`, with this one's settings and its conversation up to the message `before`."""
    await call.require_own_or_new(to := call.session_named(body.to))
    await fork(call.store, call.ingress, call.session, to, body.before)
    return await _describe(call, to)


async def _describe(call: Call, address: Address) -> Session:
    head = await call.store.head(address)
    settings = decode_settings(await call.store.read_record(address, SETTINGS))
    return Session(
        **asdict(summary_of(head)),
        # These two are between the backend and the agent.
        instructions="" if call.user else settings.instructions,
        metadata={} if call.user else settings.metadata,
        timezone=settings.timezone,
        tools=settings.tools,
        calls=await _requested_calls(SessionLog(call.store, address), decode_state(head.state)),
    )


def _given(fields: Mapping[str, T | None]) -> dict[str, T]:
    return {name: value for name, value in fields.items() if value is not None}


def _zone_name(written: str) -> str:
    try:
        return zone_named(written).key
    except BadSetting as error:
        raise bad_request(str(error)) from None


def _read_tools(declared: list[DeclaredTool]) -> tuple[ToolSchema, ...]:
    tools: dict[str, ToolSchema] = {}
    for index, tool in enumerate(declared):
        if tool.name in tools:
            raise bad_request(f"tools[{index}]: two tools are named {tool.name!r}")
        tools[tool.name] = read_tool(tool.name, tool.description, tool.parameters, f"tools[{index}]")
    return tuple(tools.values())


def _within_size(tools: tuple[ToolSchema, ...]) -> tuple[ToolSchema, ...]:
    if len(msgspec.json.encode(tools)) > MAX_TOOLS_BYTES:
        raise bad_request(f"tools: at most {MAX_TOOLS_BYTES // 2**20} MiB in all")
    return tools


async def _requested_calls(log: SessionLog, state: SessionState) -> list[ToolRequested]:
    waiting = (
        [call for call in state.turn.calls if call.by_caller and call.suspended_until] if state.turn else []
    )
    return [requested for call in waiting if (requested := await log.tool_request(call.id))]
