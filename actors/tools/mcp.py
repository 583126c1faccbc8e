"""The tools of an MCP server. Each tenant has its own connection, made when first needed."""

import json
import math
import re
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2
import mcp
import structlog
import trio
from mcp.client.streamable_http import streamable_http_client

from actors.models.conversation import Json, ToolSchema
from actors.policies.fact import Fact
from actors.tools.tool import Invocation, Result, Tool, ToolError

CONNECT_TIMEOUT_S = 20
PING_TIMEOUT_S = 2
COOL_DOWN_S = 5
IDLE_S = 15 * 60
MAX_TOOLS = 256

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    command: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


class _Connection:
    """A task that owns one client, since the client's task groups must be left by the task that entered."""

    def __init__(self) -> None:
        self.client: mcp.Client | None = None
        self.tools: list[mcp.types.Tool] = []
        self.problem = "it closed the connection"
        self.settled = trio.Event()
        self.life = trio.move_on_after(CONNECT_TIMEOUT_S)
        self.closed_at: float | None = None
        self.calls = 0
        self.suspect = False

    async def run(self, server: str, endpoint: Endpoint, tenant: str) -> None:
        structlog.contextvars.unbind_contextvars("session", "turn")
        try:
            with self.life:
                async with _open_client(endpoint, tenant) as client:
                    self.tools = await _list_tools(client)
                    self.client = client
                    self.touch()
                    self.settled.set()
                    await trio.sleep_forever()
            self.problem = "it was closed" if self.client else f"no answer within {CONNECT_TIMEOUT_S} s"
        except Exception as error:
            self.problem = _cause(error)
        finally:
            if not self.client:
                log.warning("mcp.unavailable", server=server, tenant=tenant, cause=self.problem)
            self.closed_at = trio.current_time()
            self.settled.set()

    def touch(self) -> None:
        self.life.deadline = math.inf if self.calls else trio.current_time() + IDLE_S

    async def is_usable(self) -> bool:
        await self.settled.wait()
        if self.client and self.suspect and not self.life.cancel_called:
            # A call that was cut off may have left the server stuck. Other sessions' calls are on
            # this connection too, so it is only given up if the server no longer answers at all.
            try:
                with trio.fail_after(PING_TIMEOUT_S):
                    await self.client.list_tools(cache_mode="bypass")
                self.suspect = False
            except Exception:
                self.life.cancel()
        return bool(self.client) and self.closed_at is None and not self.life.cancel_called


class McpServer:
    def __init__(self, name: str, endpoint: Endpoint, nursery: trio.Nursery) -> None:
        self.name = name
        self._endpoint = endpoint
        self._nursery = nursery
        self._connections: dict[str, _Connection] = {}
        self._incarnations: dict[str, str] = {}
        self._known: dict[str, list[Tool[Any]]] = {}

    async def tools(self, tenant: str, incarnation: str) -> Sequence[Tool[Any]]:
        """As last listed. They stay on offer while the server is away, so that a call can say so."""
        if self._incarnations.setdefault(tenant, incarnation) != incarnation:
            self._incarnations[tenant] = incarnation
            self._known.pop(tenant, None)
            if former_owners := self._connections.pop(tenant, None):
                former_owners.life.cancel()
        if tenant not in self._known:
            earlier = self._connections.get(tenant)
            if (
                not earlier
                or earlier.closed_at is None
                or trio.current_time() > earlier.closed_at + COOL_DOWN_S
            ):
                await self.connect(tenant)
        return self._known.get(tenant, ())

    async def connect(self, tenant: str) -> _Connection:
        connection = self._connections.get(tenant)
        if not connection or not await connection.is_usable():
            if self._connections.get(tenant) is connection:
                self._connections[tenant] = fresh = _Connection()
                self._nursery.start_soon(fresh.run, self.name, self._endpoint, tenant)
            connection = self._connections[tenant]
            await connection.settled.wait()
            if connection.client:
                self._known[tenant] = [_McpTool(self, tool) for tool in connection.tools]
        elif tenant not in self._known:
            self._known[tenant] = [_McpTool(self, tool) for tool in connection.tools]
        return connection

    async def call(self, tenant: str, tool: str, arguments: Json) -> mcp.types.CallToolResult:
        """Never repeats a call: if the server fails during one, nobody knows what it has done."""
        connection = await self.connect(tenant)
        if not connection.client:
            raise ToolError(f"The MCP server {self.name} is unavailable: {connection.problem}")
        connection.calls += 1
        connection.touch()
        answered = False
        try:
            result = await connection.client.call_tool(tool, arguments)
            answered = True
            return result
        except Exception as error:
            raise ToolError(f"The MCP server {self.name} failed: {_cause(error)}") from None
        finally:
            connection.suspect |= not answered
            connection.calls -= 1
            connection.touch()


class _McpTool(Tool[Json]):
    def __init__(self, server: McpServer, listed: mcp.types.Tool) -> None:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server.name}__{listed.name}")[-64:]
        self.schema = ToolSchema(name, listed.description or "", listed.input_schema)
        self._server = server
        self._listed = listed

    def read_arguments(self, given: Json) -> Json:
        return given

    def fact(self, arguments: Json, workspace: Path) -> Fact:
        hints = self._listed.annotations
        if hints and hints.read_only_hint:
            return Fact("read", "high", read_only=True)
        return Fact("other", "critical" if hints and hints.destructive_hint else "high")

    async def run(self, arguments: Json, invocation: Invocation) -> Result:
        result = await self._server.call(invocation.context.tenant, self._listed.name, arguments)
        output = "\n".join(map(_render, result.content)) or json.dumps(result.structured_content)
        return Result(output, "error" if result.is_error else "ok")


@asynccontextmanager
async def _open_client(endpoint: Endpoint, tenant: str) -> AsyncIterator[mcp.Client]:
    async with AsyncExitStack() as stack:
        if endpoint.url:
            headers = {**endpoint.headers, "x-turnkeeper-tenant": tenant}
            http = httpx2.AsyncClient(headers=headers, timeout=httpx2.Timeout(CONNECT_TIMEOUT_S, read=None))
            transport = streamable_http_client(
                endpoint.url, http_client=await stack.enter_async_context(http)
            )
        else:
            program, *arguments = endpoint.command
            env = {**endpoint.env, "TURNKEEPER_TENANT": tenant}
            parameters = mcp.StdioServerParameters(
                command=program, args=arguments, env=env, cwd=endpoint.folder
            )
            # Its stderr could hold its secrets, and would break the log's one object a line.
            silence = stack.enter_context(Path("/dev/null").open("w"))  # noqa: ASYNC230, SIM115
            transport = mcp.stdio_client(parameters, errlog=silence)
        yield await stack.enter_async_context(mcp.Client(transport))


async def _list_tools(client: mcp.Client) -> list[mcp.types.Tool]:
    page = await client.list_tools()
    tools = list(page.tools)
    while page.next_cursor and len(tools) < MAX_TOOLS:
        page = await client.list_tools(cursor=page.next_cursor)
        tools += page.tools
    return tools[:MAX_TOOLS]


def _render(block: mcp.types.ContentBlock) -> str:
    text = getattr(getattr(block, "resource", block), "text", None)
    return text if isinstance(text, str) else f"[{block.type} content, which cannot be shown here]"


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    # An address may carry a key in its path or query.
    return re.sub(r"(https?://)(?:[^/\s@]*@)?([^/\s]+)\S*", r"\1\2", f"{type(error).__name__}: {error}")
