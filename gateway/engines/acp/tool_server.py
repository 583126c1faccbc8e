"""Serves our tools to an agent's processes: MCP over HTTP, on a loopback port of its own.

It has no sessions and no streams. The bearer token says whose tools are meant.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import msgspec
import trio
from msgspec import Struct

from actors.conversation import Json
from actors.engines.acp.tool_loan import SERVER_NAME, ToolLoan
from actors.tools.tool import Result
from gateway.http.exchange import Exchange
from gateway.http.server import HttpServer

MAX_BODY_BYTES = 2**20
_PYTHON, _RELAY = Path(sys.executable).resolve(), Path(__file__).with_name("stdio_relay.py")
RELAY_MOUNTS = (Path(sys.base_prefix).resolve(), _PYTHON, _RELAY)
"""What the relay needs in the sandbox."""
_VERSIONS = ("2025-11-25", "2025-06-18", "2025-03-26")


class _Params(Struct, rename="camel"):
    protocol_version: str = ""
    name: str = ""
    arguments: dict[str, Any] | None = None


class _Request(Struct):
    method: str = ""
    id: int | str | None = None
    params: _Params = msgspec.field(default_factory=_Params)


class HttpToolServer:
    def __init__(self, url: str) -> None:
        self._url = url
        self._loans: dict[str, ToolLoan] = {}

    @classmethod
    async def start(cls, tasks: trio.Nursery) -> Self:
        http = await HttpServer.listen("127.0.0.1", 0)
        server = cls(f"{http.url}/mcp")
        tasks.start_soon(http.serve, server._handle)
        return server

    def describe(self, loan: ToolLoan, *, over_http: bool) -> Json:
        authorization = f"Bearer {loan.token}"
        if over_http:
            headers = [{"name": "Authorization", "value": authorization}]
            return {"type": "http", "name": SERVER_NAME, "url": self._url, "headers": headers}
        env = [{"name": "MCP_URL", "value": self._url}, {"name": "MCP_AUTHORIZATION", "value": authorization}]
        return {"name": SERVER_NAME, "command": str(_PYTHON), "args": ["-IS", str(_RELAY)], "env": env}

    @contextmanager
    def serving(self, loan: ToolLoan) -> Iterator[None]:
        self._loans[loan.token] = loan
        try:
            yield
        finally:
            del self._loans[loan.token]

    async def _handle(self, exchange: Exchange) -> None:
        status, answer = await self._respond(exchange)
        headers = {"content-type": "application/json"} if answer else {}
        await exchange.respond(
            status, headers, msgspec.json.encode({"jsonrpc": "2.0", **answer}) if answer else b""
        )

    async def _respond(self, exchange: Exchange) -> tuple[int, Json | None]:
        token = exchange.head.headers.get("authorization", "").removeprefix("Bearer ")
        if not (loan := self._loans.get(token)):
            return 401, None
        if exchange.head.method != "POST":
            return 405, None
        body = bytearray()
        while piece := await exchange.read():
            body += piece
            if len(body) > MAX_BODY_BYTES:
                return 413, None
        try:
            request = msgspec.json.decode(body, type=_Request)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
            return 400, {"id": None, "error": {"code": -32600, "message": str(error)}}
        if request.id is None:
            return 202, None
        if (result := await _result_of(request, loan)) is None:
            return 200, {"id": request.id, "error": {"code": -32601, "message": "Method not found"}}
        return 200, {"id": request.id, "result": result}


async def _result_of(request: _Request, loan: ToolLoan) -> Json | None:
    params = request.params
    match request.method:
        case "initialize":
            asked = params.protocol_version
            return {
                "protocolVersion": asked if asked in _VERSIONS else _VERSIONS[0],
                "capabilities": {"tools": {}},
                "serverInfo": {"name": SERVER_NAME, "version": version("turnkeeper")},
            }
        case "ping":
            return {}
        case "tools/list":
            tools = [
                {"name": s.name, "description": s.description, "inputSchema": s.parameters}
                for s in loan.schemas
            ]
            return {"tools": tools}
        case "tools/call":
            result = (
                await loan.run(params.name, params.arguments or {})
                if loan.run
                else Result("No turn is running.", "error")
            )
            return {"content": [{"type": "text", "text": result.output}], "isError": result.status != "ok"}
    return None
