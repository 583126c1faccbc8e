"""The Python API for an operator's own code. It is the only one that stays stable across releases."""

from actors.context import Context
from actors.policies.intercept import (
    FinishedTurn,
    Message,
    Request,
    Response,
    Terminate,
    ToolCall,
    ToolResult,
    on_request,
    on_response,
    on_tool_call,
    on_tool_result,
)
from actors.tools.python import effect, read_only

__all__ = [
    "Context",
    "FinishedTurn",
    "Message",
    "Request",
    "Response",
    "Terminate",
    "ToolCall",
    "ToolResult",
    "effect",
    "on_request",
    "on_response",
    "on_tool_call",
    "on_tool_result",
    "read_only",
]
