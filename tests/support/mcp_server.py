"""A real MCP server: on stdio, or on the HTTP port that is its argument."""

import os
import signal
import sys

from mcp.server import MCPServer
from mcp.server.mcpserver import Context

server = MCPServer("test", instructions="Add before you subtract.", log_level="ERROR")


@server.tool()
def add(a: int, b: int) -> int:
    """Adds two numbers."""
    return a + b


@server.tool()
def who() -> str:
    return f"{os.getpid()} {os.environ.get('TURNKEEPER_TENANT')} {os.environ.get('MODEL_KEY')}"


@server.tool()
def die() -> str:
    print("out of memory", file=sys.stderr, flush=True)
    os._exit(1)


@server.tool()
def freeze() -> str:
    os.kill(os.getpid(), signal.SIGSTOP)
    return "thawed"


@server.tool()
async def grow(context: Context) -> str:
    server.add_tool(add, name="plus")
    await context.notify_tools_changed()
    return "grown"


if sys.argv[1:]:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
