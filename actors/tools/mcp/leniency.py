"""Mends answers that the SDK would refuse as a whole for one stray part."""

from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
import pydantic
from mcp import types

from actors.conversation import Json

MAX_PARTS = 1000
"""Of a result or a page of tools. Each is checked while all else waits."""
MAX_LISTED_OBJECTS = 25_000
"""In a page of tools. The SDK walks through every schema, and nothing else runs meanwhile."""
_CONTENT_BLOCK = pydantic.TypeAdapter[types.ContentBlock](types.ContentBlock)


async def mend_answer(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    """Middleware for a client."""
    answer = await call_next(message)
    if message.method == "tools/list" and isinstance(answer.get("tools"), list):
        tools = answer["tools"][:MAX_PARTS]
        if msgspec.json.encode(tools).count(b"{") > MAX_LISTED_OBJECTS:
            raise ValueError(f"a page of its tools has more than {MAX_LISTED_OBJECTS:,} JSON objects")
        return answer | {"tools": [_tool(tool) for tool in tools if isinstance(tool, dict)]}
    if message.method == "tools/call" and answer.get("resultType", "complete") == "complete":
        content = answer.get("content") or []
        if isinstance(content, list):
            blocks = list(map(_block, content[:MAX_PARTS]))
            if more := len(content) - len(blocks):
                blocks.append({"type": "text", "text": f"[{more} more parts are left out.]"})
            return answer | {"content": blocks}
    return answer


def _tool(listed: Json) -> Json:
    given = listed.get("inputSchema")
    schema = (given if isinstance(given, dict) else {}) | {"type": "object"}
    for key, kind in (("properties", dict), ("required", list)):
        if not isinstance(schema.get(key), kind):
            schema.pop(key, None)
    # Results are not checked against `outputSchema`, so a bad one need not cost the tool.
    return {key: value for key, value in listed.items() if key != "outputSchema"} | {"inputSchema": schema}


def _block(block: Any) -> Any:
    try:
        _CONTENT_BLOCK.validate_python(block)
    except pydantic.ValidationError:
        kind = block.get("type") if isinstance(block, dict) else None
        return {
            "type": "text",
            "text": f"[The tool returned content of the type {kind!r}, which cannot be read.]",
        }
    return block
