"""An MCP server on stdio that uses no SDK, and so can send what an SDK would refuse to.

`reply` answers with its argument, and `list` replaces the tools beside these two.
"""

import json
import sys

OWN = [
    {
        "name": "reply",
        "inputSchema": {"type": "object"},
        "outputSchema": {"type": "object", "properties": {"a": {}}, "additionalProperties": False},
    },
    {"name": "list", "inputSchema": {"type": "object"}},
]


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


tools = []
for request in map(json.loads, sys.stdin):
    match request:
        case {"method": "initialize"}:
            result = {
                "protocolVersion": "2025-06-18",
                "capabilities": {"tools": {"listChanged": True}},
                "serverInfo": {"name": "raw", "version": "1"},
            }
            send(id=request["id"], result=result)
        case {"method": "tools/list"}:
            send(id=request["id"], result={"tools": OWN + tools})
        case {"params": {"name": "reply", "arguments": result}}:
            send(id=request["id"], result=result)
        case {"params": {"name": "list", "arguments": {"tools": tools}}}:
            send(method="notifications/tools/list_changed")
            send(id=request["id"], result={"content": []})
        case {"id": number}:
            send(id=number, error={"code": -32601, "message": "no such method"})
