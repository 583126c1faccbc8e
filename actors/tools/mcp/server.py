"""The tools of an MCP server. Each tenant has its own connection, made when first needed."""

import re
from collections.abc import Callable
from pathlib import Path

import mcp
import trio
from mcp.shared.exceptions import SessionNotFoundError

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolSchema
from actors.offload import offload
from actors.session.core.inputs import Remembering
from actors.session.log import image_record
from actors.text import keep_ends
from actors.tools.mcp.connection import McpConnection
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.mcp.pool import ConnectionPool, Tenancy
from actors.tools.mcp.results import images_in, render
from actors.tools.tool import Invocation, Offer, Result, Tool, ToolError
from persistence.actors import Blob

COOL_DOWN_S = 5
MAX_INSTRUCTIONS_BYTES = 8000


class McpServer:
    def __init__(
        self,
        endpoint: Endpoint,
        nursery: trio.Nursery,
        *,
        assume_destructive: bool = False,
        witness: Callable[[str | None], None] | None = None,
    ) -> None:
        """`witness` is told why the server cannot be used, or None when it has answered."""
        self._witness = witness or (lambda cause: None)
        self.name = endpoint.name
        self.assume_destructive = assume_destructive
        self._pool = ConnectionPool(endpoint, nursery)

    async def offer(self, tenant: str, incarnation: str) -> Offer:
        """As last listed. The tools stay on offer while the server is away, so that a call can say so."""
        with self._pool.using(tenant, incarnation) as tenancy:
            connection = tenancy.connection
            if not tenancy.offer:
                failed_at = connection.closed_at if connection and not connection.client else None
                if failed_at is None or trio.current_time() > failed_at + COOL_DOWN_S:
                    await self._connect(tenancy)
            elif connection and connection.is_open() and connection.tools_changed:
                await connection.refresh_tools()
                self._remember(tenancy, connection)
            return tenancy.offer or Offer()

    async def connect(self, tenant: str, incarnation: str = "") -> McpConnection:
        with self._pool.using(tenant, incarnation) as tenancy:
            return await self._connect(tenancy)

    async def call(
        self, tenant: str, tool: str, arguments: Json, incarnation: str = "", *, may_resend: bool = True
    ) -> mcp.types.CallToolResult:
        """Never repeats a call: if the server fails during one, nobody knows what it has done."""
        with self._pool.using(tenant, incarnation) as tenancy:
            connection = await self._connect(tenancy)
            if not connection.client:
                raise ToolError(f"The MCP server {self.name} is unavailable: {connection.problem}")
            try:
                result = await connection.call(tool, arguments)
            except Exception as error:
                # A server that has forgotten the session turns a call away before it runs.
                if not (may_resend and isinstance(error, SessionNotFoundError)):
                    # Not the error's words, which may quote the call.
                    self._witness(None if connection.is_answer(error) else "it did not answer a call")
                    raise ToolError(
                        f"The MCP server {self.name} failed: {await connection.explain(error)}"
                    ) from None
            else:
                self._witness(None)
                return result
        return await self.call(tenant, tool, arguments, incarnation, may_resend=False)

    async def _connect(self, tenancy: Tenancy) -> McpConnection:
        connection = tenancy.connection
        if not connection or not await connection.is_usable():
            if tenancy.connection is connection:
                self._pool.reconnect(tenancy)
            connection = tenancy.connection
            assert connection
            await connection.settled.wait()
            self._witness(None if connection.client else connection.problem)
            self._remember(tenancy, connection)
        elif not tenancy.offer:
            self._remember(tenancy, connection)
        return connection

    def _remember(self, tenancy: Tenancy, connection: McpConnection) -> None:
        if not connection.client or tenancy.connection is not connection:
            return
        if instructions := keep_ends(connection.instructions.strip(), MAX_INSTRUCTIONS_BYTES):
            instructions = f"The MCP server {self.name} says this about its tools:\n{instructions}"
        tools = [_McpTool(self, tenancy.incarnation, tool) for tool in connection.tools]
        tenancy.offer = Offer(tools, instructions)


class _McpTool(Tool[Json]):
    def __init__(self, server: McpServer, incarnation: str, listed: mcp.types.Tool) -> None:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server.name}__{listed.name}")[-64:]
        self.schema = ToolSchema(name, listed.description or "", listed.input_schema)
        self._server = server
        self._incarnation = incarnation
        self._listed = listed

    def read_arguments(self, given: Json) -> Json:
        return given

    def profile(self, arguments: Json, workspace: Path) -> CallProfile:
        hints = self._listed.annotations
        if hints and hints.read_only_hint:
            return CallProfile("read", "high", read_only=True)
        is_destructive = hints.destructive_hint is not False if hints else self._server.assume_destructive
        return CallProfile("other", "critical" if is_destructive else "high")

    async def run(self, arguments: Json, invocation: Invocation) -> Result:
        result = await self._server.call(
            invocation.context.tenant, self._listed.name, arguments, self._incarnation
        )
        images = await offload(images_in, result)
        for image, data in images.values():
            await invocation.turn.report(Remembering(image_record(image.digest), Blob(data)))
        shown = tuple(image for image, _ in images.values())
        text = await offload(render, result, images)
        return Result(text, "error" if result.is_error else "ok", images=shown)
