import json
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import mcp
import pytest
import structlog
import trio

from actors.tools.mcp import stderr
from actors.tools.mcp.endpoint import Endpoint
from actors.tools.mcp.results import render
from actors.tools.mcp.server import McpServer
from ops.rig.processes import free_port, wait_for_port

SUPPORT = Path(__file__).parents[2] / "support"
RAW, SDK = ([sys.executable, str(SUPPORT / name)] for name in ("raw_mcp_server.py", "mcp_server.py"))


@asynccontextmanager
async def server_at(assume_destructive=False, **endpoint):
    async with trio.open_nursery() as nursery:
        yield McpServer(Endpoint(name="s", **endpoint), nursery, assume_destructive=assume_destructive)
        nursery.cancel_scope.cancel()


async def once_offered(server, name):
    with trio.fail_after(30):
        while True:
            for tool in (await server.offer("t", "")).tools:
                if tool.schema.name == name:
                    return tool
            await trio.sleep(0.01)


def text(words):
    return {"type": "text", "text": words}


IMAGE = {"type": "image", "mimeType": "image/png", "data": "AAAAAA=="}
NO_IMAGE = "[The tool returned an image (image/png, 4 bytes), which cannot be shown to you.]"


@pytest.mark.parametrize(
    ("result", "output"),
    [
        ({"content": [text("Found.")], "structuredContent": {"a": "é"}}, 'Found.\n{"a": "é"}'),
        ({"content": [text('{"a":1}')], "structuredContent": {"a": 1}}, '{"a":1}'),
        ({"content": [text("5")], "structuredContent": {"result": 5}}, "5"),
        ({"content": [text("ok") | {"more": 1}], "more": 2}, "ok"),
        ({"structuredContent": {"a": 1, "unpromised": 2}}, '{"a": 1, "unpromised": 2}'),
        ({"content": []}, ""),
        ({"content": [IMAGE], "structuredContent": {"a": IMAGE["data"]}}, NO_IMAGE + '\n{"a": "[left out]"}'),
        (
            {"content": [{"type": "resource_link", "uri": "file:///a", "name": "A"}]},
            "[A link to the resource file:///a: A]",
        ),
        (
            {"content": [{"type": "video"}, text("ok")]},
            "[The tool returned content of the type 'video', which cannot be read.]\nok",
        ),
    ],
)
async def test_a_result_loses_nothing_and_repeats_nothing(result, output):
    async with server_at(command=RAW) as server:
        assert render(await server.call("t", "reply", result)) == output


@pytest.mark.parametrize("schema", [{}, None, {"oneOf": [{"type": "object"}]}, {"type": ["object", "null"]}])
async def test_a_tool_that_appears_later_with_a_loose_schema_is_offered(schema):
    async with server_at(command=RAW) as server:
        await server.call("t", "list", {"tools": [{"name": "new", "inputSchema": schema}]})
        assert (await once_offered(server, "s__new")).schema.parameters == {
            "type": "object",
            "properties": {},
        }


@pytest.mark.parametrize(
    ("hints", "assume_destructive", "risk"),
    [
        ({"readOnlyHint": False}, False, "critical"),
        ({"destructiveHint": False}, True, "high"),
        ({"readOnlyHint": True}, True, "high"),
        (None, False, "high"),
        (None, True, "critical"),
    ],
)
async def test_risk_follows_the_hints(hints, assume_destructive, risk):
    listed = {"name": "new", "inputSchema": {"type": "object"}} | ({"annotations": hints} if hints else {})
    async with server_at(assume_destructive, command=RAW) as server:
        await server.call("t", "list", {"tools": [listed]})
        assert (await once_offered(server, "s__new")).profile({}, Path()).risk == risk


async def test_a_tool_that_only_runs_as_a_task_is_left_out():
    listed = [{"name": need, "execution": {"taskSupport": need}} for need in ("required", "optional")]
    async with server_at(command=RAW) as server:
        await server.call("t", "list", {"tools": listed})
        await once_offered(server, "s__optional")
        assert "s__required" not in [tool.schema.name for tool in (await server.offer("t", "")).tools]


@contextmanager
def http_server(port):
    with subprocess.Popen([*SDK, str(port)], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for_port(port, process)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


async def test_the_sdks_server_gives_instructions_and_news_of_its_tools():
    async with server_at(command=SDK) as server:
        assert (await server.offer("t", "")).instructions.endswith("\nAdd before you subtract.")
        await server.call("t", "grow", {})
        assert (await once_offered(server, "s__plus")).schema.description == "Adds two numbers."


async def test_a_call_that_meets_a_forgotten_session_is_made_in_a_new_one(monkeypatch):
    monkeypatch.setattr(
        mcp, "Client", partial(mcp.Client, mode="legacy")
    )  # Later protocols have no sessions.
    port = free_port()
    async with server_at(url=f"http://127.0.0.1:{port}/mcp") as server:
        with http_server(port):
            first = await server.connect("t")
        with http_server(port):
            assert await first.is_usable()
            assert render(await server.call("t", "add", {"a": 1, "b": 2})) == "3"
            assert await server.connect("t") is not first


async def test_stderr_is_logged_within_bounds_and_explains_a_failure_without_secrets():
    program = """
import os, sys
print("x" * 100_000, *range(500), sep="\\n", file=sys.stderr)
sys.exit(f"no entry with {os.environ['PASS']} or {sys.argv[2]} at db://me:pw@host/a, token=minted")
"""
    command = [sys.executable, "-c", program, "--api-key", "argued"]
    with structlog.testing.capture_logs() as logs:
        async with server_at(command=command, env={"PASS": "configured"}) as server:
            problem = (await server.connect("t")).problem
    assert problem.endswith("no entry with [hidden] or [hidden] at db://host token=[hidden]")
    lines = [entry["line"] for entry in logs if entry["event"] == "mcp.stderr"]
    assert len(lines) == stderr.MAX_LINES_A_MINUTE and len(lines[0]) == stderr.MAX_LINE_BYTES
    assert json.dumps(logs).count("mcp.stderr_dropped") == 1
