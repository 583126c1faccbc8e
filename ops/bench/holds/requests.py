"""The worst that a client can send over HTTP, and then read back."""

import asyncio
import base64
import io
import json
from collections.abc import Callable, Mapping
from functools import reduce
from typing import Any

from actors.conversation import Json
from ops.bench.bed import Client
from ops.bench.holds.bed import Case, WatchedBed
from ops.rig.processes import KEY

SIZE = 8_000_000
VALUES = 199_000
MESSAGES = 9_999
PNG = b"\x89PNG\r\n\x1a\n"
SETTINGS = {"models.main.context_tokens": 10_000_000, "server.secret_key": "the-secret-key-of-the-bench"}
HI = {"role": "user", "content": "Hi."}
WORDS = "a " * (SIZE // 2)


async def _send(client: Client, method: str, path: str, body: object, headers: Mapping[str, str] = {}) -> int:
    data = io.BytesIO(body if isinstance(body, bytes) else json.dumps(body, separators=(",", ":")).encode())
    async with client.http.request(method, path, data=data, headers=headers) as response:
        await response.read()
        return response.status


async def _read_back(client: Client) -> None:
    for session in (await client.ask("GET", "/v1/sessions"))["sessions"]:
        path = f"/v1/sessions/{session['id']}"
        while (await client.ask("GET", path))["busy"]:  # noqa: ASYNC110
            await asyncio.sleep(0.1)
        for part in ("events", "transcript", "transcript?format=ai-sdk", "transcript?format=ag-ui"):
            await client.ask("GET", f"{path}/{part}")


def _request(path: str, make: Callable[[], object], method: str = "POST", **headers: str) -> Case:
    async def case(bed: WatchedBed) -> int:
        async with bed.node(SETTINGS) as client:
            status = await _send(client, method, path, make(), headers)
            await _read_back(client)
            return status

    return case


def _message(make: Callable[[], object]) -> Case:
    return _request("/v1/sessions/one/messages", make)


def _protocol(path: str, **always: object) -> Callable[[Callable[[], Json]], Case]:
    return lambda make: _request(path, lambda: always | make())


_chat = _protocol("/v1/chat/completions", model="default", messages=[HI])
_messages = _protocol("/v1/messages", model="default", messages=[HI])
_responses = _protocol("/v1/responses", model="default", input=[HI])
_ai_sdk = _protocol("/v1/ai-sdk/default", id="one")
_ag_ui = _protocol("/v1/ag-ui/default", threadId="one", runId="run")


def _wire(make: Callable[[], bytes]) -> Case:
    """Bytes that no client library would write. The last request must close the connection."""

    async def case(bed: WatchedBed) -> str:
        async with bed.node() as client:
            reader, writer = await asyncio.open_connection("127.0.0.1", client.node.port)
            writer.write(make())
            answer = await reader.read()
            writer.close()
            return answer[9:12].decode()

    return case


def _head(target: str, *lines: str) -> bytes:
    return "\r\n".join([f"{target} HTTP/1.1", f"authorization: Bearer {KEY}", *lines, "", ""]).encode()


def _upload(make: Callable[[], bytes], head: bytes = b"") -> Case:
    start = b'--b\r\ncontent-disposition: form-data; name="file"; filename="f"\r\n%s\r\n' % head
    headers: Any = {"content-type": "multipart/form-data; boundary=b"}
    return _request("/v1/files", lambda: start + make() + b"\r\n--b--\r\n", **headers)


def _definitions(kind: str, count: int, make: Callable[[], Json]) -> Case:
    async def case(bed: WatchedBed) -> int:
        async with bed.node(SETTINGS) as client:
            limits = {"agents": [], "may_define": [kind], "hosts": [bed.model_url.split("/")[2]]}
            await client.ask("PUT", "/v1/tenants/shop", limits)
            body = {"base_url": bed.model_url, "model": "stand-in", **make()}
            for number in range(count):
                status = await _send(
                    client, "PUT", f"/v1/config/{kind}/n{number}", body, {"x-tenant": "shop"}
                )
            await _send(client, "GET", f"/v1/config/{kind}", b"", {"x-tenant": "shop"})
            return status

    return case


async def _traced(bed: WatchedBed) -> int:
    """The stand-in model refuses the spans, which is all the same to the loop."""
    async with bed.node({**SETTINGS, "telemetry.otlp": bed.model_url, "telemetry.content": True}) as client:
        body = {"model": "default", "messages": [{"role": "user", "content": "key:" * (SIZE // 4)}]}
        status = await _send(client, "POST", "/v1/chat/completions", body)
        await asyncio.sleep(1)
        return status


def _many(values_each: int, make: Callable[[str], Any]) -> list[Any]:
    return [make(f"n{number}") for number in range(VALUES // values_each)]


def _texts(kind: str = "text") -> list[Json]:
    return [{"type": kind, "text": "a" * 700}] * MESSAGES


def _image(data: bytes, gap: str = "") -> Json:
    url = "data:image/png;base64," + gap.join(base64.b64encode(PNG + data).decode())
    return {"type": "image_url", "image_url": url}


def _tools(count: int, schema: Json) -> Json:
    return {"tools": [{"function": {"name": f"t{n}", "parameters": schema}} for n in range(count)]}


def _names(count: int) -> Json:
    return {f"n{number}": {} for number in range(count)}


def _chat_calls(count: int, output: str) -> Json:
    ids = [f"c{number}" for number in range(count)]
    calls = [{"id": one, "function": {"name": "é" * 60}} for one in ids]
    results = [{"role": "tool", "tool_call_id": one, "content": output} for one in ids]
    return {"messages": [HI, {"role": "assistant", "tool_calls": calls}, *results]}


def _messages_calls() -> Json:
    calls = _many(20, lambda name: {"type": "tool_use", "id": name, "name": "t", "input": {}})
    results = _many(20, lambda name: {"type": "tool_result", "tool_use_id": name})
    return {"messages": [HI, {"role": "assistant", "content": calls}, {"role": "user", "content": results}]}


def _namespace(**fields: str) -> Json:
    return {"type": "namespace", "name": "n", "tools": _many(2, lambda name: {"name": name}), **fields}


def _ui_message(parts: list[Json], role: str = "user") -> Json:
    return {"id": role, "role": role, "parts": parts}


_UI_HI = _ui_message([{"type": "text", "text": "Hi."}])
_CLOSE = "connection: close"

CASES: dict[str, Case] = {
    "ordinary-turn": _chat(dict),
    "openapi": _request("/openapi.json", lambda: b"", "GET"),
    "console": _request("/", lambda: b"", "GET"),
    "wire-pipelined": _wire(lambda: _head("GET /healthz") * 5000 + _head("GET /healthz", _CLOSE)),
    "wire-tiny-chunks": _wire(
        lambda: (
            _head("POST /healthz", "transfer-encoding: chunked", _CLOSE)
            + b"1\r\n \r\n" * 10**6
            + b"0\r\n\r\n"
        )
    ),
    "wire-headers": _wire(lambda: _head("GET /healthz", *["a:b"] * 12_000, _CLOSE)),
    "wire-query": _wire(lambda: _head("GET /v1/sessions?" + "%61&" * 15_000, _CLOSE)),
    "upload-near-boundaries": _upload(lambda: b"\r\n--b " * 300_000),
    "upload-header": _upload(bytes, b"a:b\r\n" * 1_000_000),
    "json-names": _message(lambda: {"text": "Hi.", "metadata": dict.fromkeys(_many(1, str), 1e-300)}),
    "json-quotes": _message(lambda: {"text": "Hi.", "metadata": dict.fromkeys(_many(1, str), ",\\" * 8)}),
    "json-escapes": _message(lambda: {"text": ",\\" * (SIZE // 3)}),
    "json-half-pairs": _message(lambda: {"text": "\ud800" * (SIZE // 6)}),
    "json-half-pair-and-numbers": _message(
        lambda: {"text": "\ud800", "metadata": {"a": [1.1e-300] * VALUES}}
    ),
    "json-hard-numbers": _message(
        lambda: b'{"text":"Hi.","metadata":{"a":[%s0]}}' % (b"2.47032822920623272088284e-324," * VALUES)
    ),
    "json-long-numbers": _message(lambda: {"text": "Hi.", "metadata": {"a": [10**4000] * 49}}),
    "message-words": _message(lambda: {"text": WORDS}),
    "message-parts": _message(lambda: {"content": _texts()}),
    "message-image": _message(lambda: {"content": [_image(bytes(SIZE * 3 // 4))]}),
    "message-spaced-image": _message(lambda: {"content": [_image(bytes(SIZE * 3 // 8), " ")]}),
    "message-images": _message(lambda: {"content": _many(3, lambda name: _image(name.encode()))}),
    "message-schema": _message(lambda: {"text": "Hi.", "schema": {"enum": [[]] * (VALUES // 2)}}),
    "command": _request("/v1/sessions/one/commands", lambda: {"text": "/status " + WORDS}),
    "session-tools": _request(
        "/v1/sessions/one",
        lambda: {"tools": [{"name": "t", "parameters": {"properties": _names(80_000)}}]},
        "PUT",
    ),
    "chat-messages": _chat(
        lambda: {"messages": [HI, {"role": "assistant", "content": "a " * 700}] * 4999 + [HI]}
    ),
    "chat-long-reply": _chat(lambda: {"messages": [HI, {"role": "assistant", "content": WORDS}, HI]}),
    "chat-calls": _chat(lambda: _chat_calls(MESSAGES - 2, "ok")),
    "chat-json-results": _chat(lambda: _chat_calls(130, "[" + "[]," * 20_000 + "0]")),
    "chat-images": _chat(
        lambda: {"messages": [{"role": "user", "content": [_image(b"%d" % n)]} for n in range(MESSAGES)]}
    ),
    "chat-tool-name": _chat(lambda: {"tools": [{"function": {"name": " " * SIZE}}]}),
    "chat-wide-tool": _chat(lambda: _tools(1, {"properties": _names(VALUES // 2)})),
    "chat-required": _chat(lambda: _tools(1, {"required": _many(1, str)})),
    "chat-branching-tools": _chat(
        lambda: _tools(512, {"allOf": [{"anyOf": [{}, {}]}] * 9, "properties": _names(20)})
    ),
    "messages-blocks": _messages(lambda: {"messages": [{"role": "user", "content": _texts()}]}),
    "messages-calls": _messages(_messages_calls),
    "responses-parts": _responses(lambda: {"input": [{"content": _texts("input_text")}]}),
    "responses-namespace": _responses(lambda: {"tools": [_namespace(description="a" * (SIZE // 2))]}),
    "responses-echo": _responses(lambda: {"instructions": "\n" * (SIZE // 2), "stream": True}),
    "ai-sdk-parts": _ai_sdk(lambda: {"messages": [_ui_message(_texts())]}),
    "ai-sdk-results": _ai_sdk(
        lambda: {
            "messages": [
                _ui_message(
                    _many(4, lambda name: {"type": "t", "toolCallId": name, "state": "output-available"}),
                    "assistant",
                ),
                _UI_HI,
            ]
        }
    ),
    "ai-sdk-percent-file": _ai_sdk(
        lambda: {"messages": [_ui_message([{"type": "file", "url": "data:text/plain," + "%" * 100_000}])]}
    ),
    "ag-ui-messages": _ag_ui(lambda: {"messages": _many(4, lambda name: {"id": name, **HI})}),
    "ag-ui-parts": _ag_ui(lambda: {"messages": [{"id": "m", "role": "user", "content": _texts()}]}),
    "traced-content": _traced,
    "definition-secrets": _definitions("models", 7, lambda: {"headers": {f"h{n}": "s" for n in range(4900)}}),
    "definition-long-name": _definitions(
        "models", 1, lambda: reduce(lambda inner, _: {"a_" * 100: inner}, range(30), {"a": ["a"] * 4900})
    ),
    "definition-values": _definitions("models", 1, lambda: {"a": [[]] * 4900}),
}
