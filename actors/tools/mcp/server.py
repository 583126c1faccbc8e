"""The tools of an MCP server. Each tenant has its own connection, made when first needed."""

import re
from pathlib import Path

import mcp
import trio
from mcp.shared.exceptions import SessionNotFoundError

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolSchema
from actors.session.core.inputs import Remembering
from actors.session.log import image_record
from actors.text import keep_ends
from actors.tools.json_schema import for_providers
from actors.tools.mcp.connection import Connection
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.mcp.results import images_in, render
from actors.tools.tool import Invocation, Offer, Result, Tool, ToolError
from persistence.actors import Blob

COOL_DOWN_S = 5
MAX_INSTRUCTIONS_BYTES = 8000


class McpServer:
    def __init__(
        self, endpoint: Endpoint, nursery: trio.Nursery, *, assume_destructive: bool = False
    ) -> None:
        self.name = endpoint.name
        self.assume_destructive = assume_destructive
        self._endpoint = endpoint
        self._nursery = nursery
        self._connections: dict[str, Connection] = {}
        self._incarnations: dict[str, str] = {}
        self._known: dict[str, Offer] = {}

    async def offer(self, tenant: str, incarnation: str) -> Offer:
        """As last listed. The tools stay on offer while the server is away, so that a call can say so."""
        if self._incarnations.setdefault(tenant, incarnation) != incarnation:
            self._incarnations[tenant] = incarnation
            self._known.pop(tenant, None)
            if former_owners := self._connections.pop(tenant, None):
                former_owners.close()
        connection = self._connections.get(tenant)
        if tenant not in self._known:
            closed_at = connection.closed_at if connection else None
            if closed_at is None or trio.current_time() > closed_at + COOL_DOWN_S:
                await self.connect(tenant)
        elif connection and connection.client and connection.tools_changed:
            await connection.refresh_tools()
            self._remember(tenant, connection)
        return self._known.get(tenant, Offer())

    async def connect(self, tenant: str) -> Connection:
        connection = self._connections.get(tenant)
        if not connection or not await connection.is_usable():
            if self._connections.get(tenant) is connection:
                self._connections[tenant] = fresh = Connection(self._endpoint, tenant)
                self._nursery.start_soon(fresh.run)
            connection = self._connections[tenant]
            await connection.settled.wait()
            self._remember(tenant, connection)
        elif tenant not in self._known:
            self._remember(tenant, connection)
        return connection

    async def call(
        self, tenant: str, tool: str, arguments: Json, *, may_resend: bool = True
    ) -> mcp.types.CallToolResult:
        """Never repeats a call: if the server fails during one, nobody knows what it has done."""
        connection = await self.connect(tenant)
        if not connection.client:
            raise ToolError(f"The MCP server {self.name} is unavailable: {connection.problem}")
        try:
            return await connection.call(tool, arguments)
        except Exception as error:
            # A server that has forgotten the session turns a call away before it runs.
            if not (may_resend and isinstance(error, SessionNotFoundError)):
                raise ToolError(
                    f"The MCP server {self.name} failed: {await connection.explain(error)}"
                ) from None
        return await self.call(tenant, tool, arguments, may_resend=False)

    def _remember(self, tenant: str, connection: Connection) -> None:
        if not connection.client or self._connections.get(tenant) is not connection:
            return
        if instructions := keep_ends(connection.instructions.strip(), MAX_INSTRUCTIONS_BYTES):
            instructions = f"The MCP server {self.name} says this about its tools:\n{instructions}"
        self._known[tenant] = Offer([_McpTool(self, tool) for tool in connection.tools], instructions)


class _McpTool(Tool[Json]):
    def __init__(self, server: McpServer, listed: mcp.types.Tool) -> None:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server.name}__{listed.name}")[-64:]
        self.schema = ToolSchema(name, listed.description or "", for_providers(listed.input_schema))
        self._server = server
        self._listed = listed

    def read_arguments(self, given: Json) -> Json:
        return given

    def fact(self, arguments: Json, workspace: Path) -> CallProfile:
        hints = self._listed.annotations
        if hints and hints.read_only_hint:
            return CallProfile("read", "high", read_only=True)
        is_destructive = hints.destructive_hint is not False if hints else self._server.assume_destructive
        return CallProfile("other", "critical" if is_destructive else "high")

    async def run(self, arguments: Json, invocation: Invocation) -> Result:
        result = await self._server.call(invocation.context.tenant, self._listed.name, arguments)
        images = images_in(result)
        for image, data in images.values():
            await invocation.turn.report(Remembering(image_record(image.digest), Blob(data)))
        shown = tuple(image for image, _ in images.values())
        return Result(render(result, images), "error" if result.is_error else "ok", images=shown)
