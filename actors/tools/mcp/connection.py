"""One tenant's connection to a server."""

import math
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

import httpx2
import mcp
import structlog
import trio
from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.client.streamable_http import streamable_http_client
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from actors.conversation import Json
from actors.http.client import tls_context
from actors.http.reach import OutOfReach
from actors.http.reader import HttpError
from actors.offload import offload
from actors.tools.json_schema import for_providers
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.mcp.leniency import mend_answer
from actors.tools.mcp.stderr import Stderr
from actors.tools.mcp.transport import RationedTransport

CONNECT_TIMEOUT_S = 20
PING_TIMEOUT_S = 2
LIST_TIMEOUT_S = 5
LISTEN_AGAIN_S = 5
IDLE_S = 15 * 60
MAX_TOOLS = 256
MAX_LISTING_BYTES = 2 * 2**20

log = structlog.get_logger()


class McpConnection:
    """A task that owns one client, since the client's task groups must be left by the task that entered."""

    def __init__(self, endpoint: Endpoint, tenant: str) -> None:
        self.client: mcp.Client | None = None
        self.tools: list[mcp.types.Tool] = []
        self.tools_changed = False
        self.instructions = ""
        self.problem = "it closed the connection"
        self.settled = trio.Event()
        self.closed_at: float | None = None
        self._endpoint = endpoint
        self._tenant = tenant
        self._stderr = Stderr(endpoint, tenant)
        self._life = trio.move_on_after(CONNECT_TIMEOUT_S)
        self._closed = trio.Event()
        self._listing = trio.Lock()
        self._calls = 0
        self._suspect = False
        self._session_lost = False
        self._status = 200

    async def run(self, places: trio.CapacityLimiter, after: "McpConnection | None") -> None:
        structlog.contextvars.unbind_contextvars("session", "turn")
        cause = f"all {places.total_tokens} connections that max_connections allows are in use"
        try:
            with self._life:
                if after:
                    await after._closed.wait()
                    del after  # Or each would keep all before it in memory.
                async with places, AsyncExitStack() as stack:
                    cause = f"no answer within {CONNECT_TIMEOUT_S} s"
                    client = await stack.enter_async_context(self._open_client())
                    nursery = await stack.enter_async_context(trio.open_nursery())
                    nursery.start_soon(self._listen, client)
                    self.tools = await _list_tools(client)
                    self.client, self.instructions = client, client.instructions or ""
                    self._touch()
                    self.settled.set()
                    await trio.sleep_forever()
            self.problem = self._with_last_words("it was closed" if self.client else cause)
        except* Exception as errors:  # They may come with a cancellation, and must still not end the node.
            self.problem = self._with_last_words(self._cause(errors))
        finally:
            if not self.client:
                log.warning(
                    "mcp.unavailable", server=self._endpoint.name, tenant=self._tenant, cause=self.problem
                )
            self.closed_at = trio.current_time()
            self.settled.set()
            self._closed.set()

    def close(self) -> None:
        self._life.cancel()

    async def is_usable(self) -> bool:
        await self.settled.wait()
        if self.client and self._suspect and self.is_open():
            # A call that was cut off may have left the server stuck. Other sessions' calls are on
            # this connection too, so it is only given up if the server no longer answers at all.
            try:
                with trio.fail_after(PING_TIMEOUT_S):
                    await self.client.list_tools(cache_mode="bypass")
                self._suspect = False
            except Exception:
                self.close()
        return bool(self.client) and self.is_open()

    async def call(self, tool: str, arguments: Json) -> mcp.types.CallToolResult:
        assert self.client
        self._calls += 1
        self._touch()
        answered = False
        try:
            result = await self.client.call_tool(tool, arguments)
            answered = True
            return result
        except SessionNotFoundError:
            self._session_lost = True
            raise
        finally:
            self._suspect |= not answered
            self._calls -= 1
            self._touch()

    async def refresh_tools(self) -> None:
        """If the server does not answer, the old list stays."""
        async with self._listing:
            if not (self.client and self.tools_changed):
                return
            self.tools_changed = False
            try:
                with trio.fail_after(LIST_TIMEOUT_S):
                    self.tools = await _list_tools(self.client)
            except trio.Cancelled:
                self.tools_changed = True
                raise
            except Exception as error:
                log.warning("mcp.list_failed", server=self._endpoint.name, cause=self._cause(error))
                self._suspect = True

    async def explain(self, error: Exception) -> str:
        """Why a call failed. If the process has gone, what it wrote last is part of that."""
        if not isinstance(error, ConnectionClosedError):
            return self._cause(error)
        if self._endpoint.command:
            self.close()
        with trio.move_on_after(PING_TIMEOUT_S):
            await self._closed.wait()
            if self._endpoint.url:
                return self.problem
        return self._with_last_words(self._cause(error))

    def is_answer(self, error: Exception) -> bool:
        """Whether the server works, and has only refused that call."""
        return (
            isinstance(error, MCPError)
            and not isinstance(error, ConnectionClosedError)
            and self._status < 400
        )

    def is_open(self) -> bool:
        return self.closed_at is None and not (self._life.cancel_called or self._session_lost)

    def _touch(self) -> None:
        idle_s = 0 if self._session_lost else IDLE_S
        self._life.deadline = math.inf if self._calls else trio.current_time() + idle_s

    @asynccontextmanager
    async def _open_client(self) -> AsyncIterator[mcp.Client]:
        endpoint = self._endpoint
        async with AsyncExitStack() as stack:
            if endpoint.data:
                await stack.enter_async_context(endpoint.data.in_use(on_erasure=self.close))
            if endpoint.url:
                http = httpx2.AsyncClient(
                    headers={**endpoint.headers, "x-turnkeeper-tenant": self._tenant},
                    auth=await endpoint.login.http_auth() if endpoint.login else None,
                    timeout=httpx2.Timeout(CONNECT_TIMEOUT_S, read=None),
                    verify=tls_context(),
                    transport=RationedTransport(endpoint.reach) if endpoint.reach else None,
                    event_hooks={"response": [self._note_status]},
                )
                transport = streamable_http_client(
                    endpoint.url, http_client=await stack.enter_async_context(http)
                )
            else:
                program, *arguments = endpoint.command
                env = {**endpoint.env, "TURNKEEPER_TENANT": self._tenant}
                parameters = mcp.StdioServerParameters(
                    command=program, args=arguments, env=env, cwd=endpoint.folder
                )
                transport = mcp.stdio_client(parameters, await stack.enter_async_context(self._stderr.pipe()))
            # A call that ran has not failed because its result strays from the schema that was promised.
            client = mcp.Client(
                transport,
                message_handler=self._on_message,
                middleware=[mend_answer],
                validate_tool_results=False,
            )
            yield await stack.enter_async_context(client)

    async def _note_status(self, response: httpx2.Response) -> None:
        """The SDK's error does not say which status it was."""
        if response.request.method == "POST":
            self._status = response.status_code

    async def _on_message(self, message: object) -> None:
        if isinstance(message, mcp.types.ToolListChangedNotification):
            self.tools_changed = True

    async def _listen(self, client: mcp.Client) -> None:
        """Since protocol 2026-07-28, a server tells of changes only on a stream that was asked for."""
        if not (client.server_capabilities.tools and client.server_capabilities.tools.list_changed):
            return
        with suppress(ListenNotSupportedError):
            while True:
                with suppress(SubscriptionLost, MCPError, OAuthError):
                    async with client.listen(tools_list_changed=True) as changes:
                        self.tools_changed |= self.settled.is_set()  # Nothing missed is replayed.
                        async for _ in changes:
                            self.tools_changed = True
                await trio.sleep(LISTEN_AGAIN_S)

    def _cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        for reason in (error, error.__cause__):
            if isinstance(reason, OutOfReach | HttpError):
                return str(reason)
        refused = self._status if isinstance(error, MCPError) and self._status >= 400 else None
        login = self._endpoint.login
        if (
            login
            and login.needs_a_person
            and (isinstance(error, AuthorizationRequiredError) or refused == 401)
        ):
            return f"it wants authorization. The operator can check its headers, or run: {login.command}"
        cause = self._endpoint.hide_secrets(f"{type(error).__name__}: {error}")
        return f"{cause} (HTTP {refused})" if refused else cause

    def _with_last_words(self, cause: str) -> str:
        return f"{cause}. Its stderr ended: {words}" if (words := self._stderr.last_words()) else cause


async def _list_tools(client: mcp.Client) -> list[mcp.types.Tool]:
    tools, size, cursor = list[mcp.types.Tool](), 0, None
    for _ in range(MAX_TOOLS):  # Pages may be empty, and never end.
        page = await client.list_tools(cursor=cursor, cache_mode="bypass")
        if (size := size + len(await offload(page.model_dump_json))) > MAX_LISTING_BYTES:
            raise ValueError(f"its list of tools is larger than {MAX_LISTING_BYTES // 2**20} MiB")
        tools += page.tools
        if not (cursor := page.next_cursor) or len(tools) >= MAX_TOOLS:
            break
    # This client starts no tasks, so every call of a tool that demands one would fail.
    usable = [tool for tool in tools if not (tool.execution and tool.execution.task_support == "required")]
    return await offload(_with_schemas_for_providers, usable[:MAX_TOOLS])


def _with_schemas_for_providers(tools: list[mcp.types.Tool]) -> list[mcp.types.Tool]:
    return [tool.model_copy(update={"input_schema": for_providers(tool.input_schema)}) for tool in tools]
