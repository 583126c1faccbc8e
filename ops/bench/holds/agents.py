"""The worst that a model, a tool, an MCP server or an external agent can send."""

import asyncio
import json
import sys
from collections.abc import Callable, Mapping, Sequence
from itertools import chain, repeat
from typing import Any

from aiohttp import web

from ops.bench.bed import PATIENCE_S
from ops.bench.holds.bed import Case, WatchedBed
from ops.rig import acp_agent
from ops.rig.stand_in import serve

Json = dict[str, Any]
MANY = 199_000
"""Just within the limit on JSON values."""
LONG = 8_000_000
_BUILT_IN = {"agents.default.tools": ["shell", "files"], "agents.default.completion_gate": True}


def _stream(*frames: object) -> bytes:
    return "".join(f"data: {json.dumps(frame, separators=(',', ':'))}\n\n" for frame in frames).encode()


def _reply(*deltas: Json) -> bytes:
    choices = [*({"delta": delta} for delta in deltas), {"finish_reason": "stop"}]
    return _stream(*({"choices": [choice]} for choice in choices)) + b"data: [DONE]\n\n"


def _call(name: str, arguments: object, index: int = 0) -> Json:
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"tool_calls": [{"index": index, "function": {"name": name, "arguments": text}}]}


async def _turn(
    bed: WatchedBed,
    streams: Sequence[bytes] = (),
    settings: Mapping[str, object] | None = None,
    *,
    mcp: Mapping[str, Json] | None = None,
    session: Json | None = None,
    message: Json | None = None,
) -> str:
    """A stand-in plays the model, or the agent, with `streams`. `mcp` has an MCP server's results."""
    remaining = chain(streams, repeat(_reply({"content": "1"})))

    async def answer(request: web.Request) -> web.Response:
        await request.read()
        return web.Response(body=next(remaining), content_type="text/event-stream")

    async def answer_mcp(request: web.Request) -> web.Response:
        if "id" not in (asked := await request.json()):
            return web.Response(status=202)
        result = (_MCP_GREETING | dict(mcp or {})).get(asked["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "Unknown."}}
        return web.json_response({"jsonrpc": "2.0", "id": asked["id"], **outcome})

    async with serve([web.post("/mcp", answer_mcp), web.post("/{path:.*}", answer)]) as port:
        own: Json = {
            "models.main.base_url": "{url}",
            "models.main.context_tokens": 10**8,
            "models.main.retries": 0,
        }
        own |= {"agents.default.approval": "never", "agents.default.sandbox": "none", **(settings or {})}
        url = f"http://127.0.0.1:{port}"
        own |= {key: value.format(url=url) for key, value in own.items() if isinstance(value, str)}
        async with bed.node(own) as client:
            await client.ask("PUT", "/v1/sessions/s", session or {})
            await client.ask("POST", "/v1/sessions/s/messages", {"text": "Go.", **(message or {})})
            async with asyncio.timeout(PATIENCE_S):
                after = 0
                while True:
                    for event in (await client.ask("GET", f"/v1/sessions/s/events?after={after}"))["events"]:
                        after = event["seq"]
                        if event["type"] == "turn.ended":
                            return f"{event['exit_reason']} {event.get('error') or ''}"[:100].strip()
                        if event["type"] == "tool.requested":
                            return "the caller was asked"
                    await asyncio.sleep(0.2)


# A model


def _model(*deltas: Callable[[], Sequence[Json]]) -> Case:
    return lambda bed: _turn(bed, [_reply(*make()) for make in deltas], _BUILT_IN)


def _commands(*commands: str) -> Case:
    """The shell leaves at once, so that only the reading of each costs."""
    return _model(lambda: [_call("shell", {"command": f"exit\n{one}"}, n) for n, one in enumerate(commands)])


def _filled(size: int) -> list[str]:
    units = ("a;", "a|", ">a ", "cd a;", "eval ", ")(&|", "a=(", "${", "`a", "a ", "case ")
    depth = size // 3
    heredoc = f"cat <<E\n{'$a ' * depth}\nE"
    return [*(unit * (size // len(unit)) + "a" for unit in units), "$(" * depth + ")" * depth, heredoc]


def _outputs(*pieces: str) -> Case:
    """Each is repeated by what looks like a failing test run. After the delegate, policies read them anew."""
    script = "yes '{}' | tr -d '\\n' | head -c 900000; exit 1; pytest"
    calls = [_call("shell", {"command": script.format(one)}, n) for n, one in enumerate(pieces)]
    settings = _BUILT_IN | {"agents.default.tools": ["shell", "delegate"]}
    settings |= {f"agents.default.routing.{tier}": "main" for tier in ("capable", "efficient")}
    return lambda bed: _turn(bed, [_reply(*calls), _reply(_call("delegate", {"task": "Go."}))], settings)


_BRANCHING = {"allOf": [{"anyOf": [{"required": [f"a{n}"]}, {"required": [f"b{n}"]}]} for n in range(9)]}


def _callers_tools(schema: Json, count: int, arguments: object) -> Case:
    tools = [{"name": f"t{n}", "description": "A tool.", "parameters": schema} for n in range(count)]
    return lambda bed: _turn(bed, [_reply(_call("t0", arguments))], session={"tools": tools})


def _answer(text: Callable[[], str], schema: Json) -> Case:
    return lambda bed: _turn(bed, [_reply({"content": text()})], message={"schema": schema})


# An MCP server

_MCP_GREETING: dict[str, Json] = {
    "initialize": {
        "protocolVersion": "2025-06-18",
        "capabilities": {"tools": {}},
        "serverInfo": {"name": "worst", "version": "1"},
    }
}


def _mcp(schema: Json, count: int, result: Callable[[], Json]) -> Case:
    listing = {"tools": [{"name": f"t{n}", "inputSchema": schema} for n in range(count)]}
    settings = {"mcp.m.url": "{url}/mcp", "agents.default.tools": ["mcp:m"]}
    return lambda bed: _turn(
        bed, [_reply(_call("m__t0", {}))], settings, mcp={"tools/list": listing, "tools/call": result()}
    )


# External agents


def _ag_ui(events: Callable[[], Sequence[Json]]) -> Case:
    settings: Json = {"agents.default.model": None, "agents.default.sandbox": None}
    settings |= {"agents.default.engine": "ag-ui", "agents.default.url": "{url}"}
    return lambda bed: _turn(
        bed, [_stream({"type": "RUN_STARTED"}, *events(), {"type": "RUN_FINISHED"})], settings
    )


def _acp(updates: Callable[[], Sequence[Json]]) -> Case:
    async def case(bed: WatchedBed) -> str:
        (script := bed.folder / "updates.json").write_text(json.dumps(updates()))
        command = [sys.executable, "-I", acp_agent.__file__, str(script)]
        settings = {"agents.default.model": None, "agents.default.engine": "acp"}
        return await _turn(bed, settings=settings | {"agents.default.command": command})

    return case


def _acp_call(**fields: object) -> list[Json]:
    call = {"sessionUpdate": "tool_call", "toolCallId": "c", "kind": "execute", "status": "completed"}
    return [call | fields]


CASES: dict[str, Case] = {
    "commands-of-119-kb": _commands(*_filled(119_000)),
    "commands-of-16-kb": _commands(*_filled(16_000)),
    "commands-of-1-kb": _commands(*_filled(980) * 4),
    "outputs": _outputs(*("1 ", "1.", " at a:1", "a: ", " ", "Cancelled. ") * 3),
    "many-calls": _model(lambda: [_call("read_file", {"path": f"{'a/' * 400}{n}"}, n) for n in range(256)]),
    "many-arguments": _model(lambda: [_call("read_file", {"path": "a", "more": [[]] * (MANY // 2)})]),
    "long-arguments": _model(lambda: [_call("write_file", {"path": "a", "content": "a," * (LONG // 2)})]),
    "tiny-deltas": _model(lambda: [{"content": "a"}] * 200_000),
    "junk-frames": lambda bed: _turn(bed, [b"data:0\n\n" * 250_000 + _reply({"content": "a"})]),
    "blank-lines": lambda bed: _turn(bed, [b"\n" * 2_000_000 + _reply({"content": "a"})]),
    "frame-of-many-values": _model(lambda: [{"content": "a", "junk": [[]] * (MANY // 2)}]),
    "frame-of-too-many-values": _model(lambda: [{"content": "a", "junk": [[]] * 5_000_000}]),
    "fragments-with-a-name": _model(lambda: [_call("a", "[" + " " * 10**6), *[_call("a", "{}")] * 2000]),
    "reasoning-in-pieces": _model(
        lambda: [{"reasoning_details": [{"text": "a" * size}]} for size in (LONG // 2, *[1] * 5000)]
    ),
    "long-error": lambda bed: _turn(bed, [_stream({"error": {"code": "input " * 10**6, "status": 400}})]),
    "branching-tools": _callers_tools(_BRANCHING, 512, {}),
    "branching-repair": _callers_tools({"properties": {"a": {"items": _BRANCHING}}}, 1, {"a": [{}] * 200}),
    "costly-pattern": _callers_tools({"properties": {"a": {"pattern": "(|){26}a"}}}, 1, {"a": ""}),
    "answer-of-many-values": _answer(lambda: json.dumps([[]] * (MANY // 2)), {}),
    "long-answer": _answer(lambda: json.dumps("a " * (LONG // 2)), {}),
    "schema-of-one-pattern": _answer(lambda: "1", {"pattern": "(a)" * 5300}),
    "schema-of-many-parts": _answer(
        lambda: "1", {"anyOf": [{"$ref": "#/$defs/a"}] * 1990, "$defs": {"a": {}}}
    ),
    "schema-of-long-ids": _answer(
        lambda: "1", {"$id": "http://a/" + "a/" * 1850, "anyOf": [{"$id": str(n)} for n in range(99)]}
    ),
    "mcp-branching-tools": _mcp(_BRANCHING, 256, lambda: {"content": []}),
    "mcp-wide-tools": _mcp({"properties": {f"p{n}": {} for n in range(94)}}, 256, lambda: {"content": []}),
    "mcp-many-values": _mcp({}, 1, lambda: {"content": [], "structuredContent": {"a": [[]] * (MANY // 2)}}),
    "mcp-many-parts": _mcp({}, 1, lambda: {"content": [{"type": "unknown"}] * 50_000}),
    "ag-ui-tiny-deltas": _ag_ui(lambda: [{"type": "TEXT_MESSAGE_CHUNK", "delta": "a"}] * 100_000),
    "ag-ui-state": _ag_ui(lambda: [{"type": "STATE_SNAPSHOT", "snapshot": ["\ud83d", *[[]] * (MANY // 2)]}]),
    "ag-ui-patch": _ag_ui(
        lambda: [{"type": "STATE_DELTA", "delta": [{"op": "add", "path": "/a", "value": 1}] * (MANY // 4)}]
    ),
    "ag-ui-long-error": _ag_ui(
        lambda: [
            {"type": "TEXT_MESSAGE_CHUNK", "delta": "a"},
            {"type": "RUN_ERROR", "message": "key " * (LONG // 4)},
        ]
    ),
    "acp-tiny-deltas": _acp(lambda: [acp_agent.WORD] * 10_000),
    "acp-long-command": _acp(lambda: _acp_call(rawInput={"command": "a;" * 8000}, rawOutput="a" * LONG)),
    "acp-many-values": _acp(lambda: _acp_call(rawInput={"command": ["a"] * MANY})),
}
