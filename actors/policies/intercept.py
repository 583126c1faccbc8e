"""What an operator's hooks and scorers see, and what they may answer."""

import dataclasses
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, Self, TypeVar

from actors.context import Context
from actors.session.core.policy_records import Boundary

Function = TypeVar("Function", bound=Callable[..., Any])
_BOUNDARIES = "__turnkeeper_boundaries__"


@dataclass(frozen=True)
class Terminate:
    """Ends the turn for good. `reason` becomes its `exit_reason`."""

    reason: str
    score: float = 0.0

    def __post_init__(self) -> None:
        if not (isinstance(self.reason, str) and self.reason and math.isfinite(self.score)):
            raise ValueError("Terminate needs a reason, and a finite score")


class _Replaceable:
    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)  # type: ignore[type-var]


@dataclass(frozen=True)
class Message(_Replaceable):
    role: Literal["user", "assistant", "tool"]
    text: str


@dataclass(frozen=True)
class Request(_Replaceable):
    """A replacement may change `system` and the messages' texts, but not their number or roles."""

    context: Context
    system: str
    messages: tuple[Message, ...]

    @property
    def text(self) -> str:
        """What is new to the model: the messages and tool results since its last reply."""
        start = len(self.messages)
        while start and self.messages[start - 1].role != "assistant":
            start -= 1
        return "\n".join(message.text for message in self.messages[start:])


@dataclass(frozen=True)
class Response(_Replaceable):
    context: Context
    text: str


@dataclass(frozen=True)
class ToolCall(_Replaceable):
    context: Context
    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class ToolResult(_Replaceable):
    """A replacement may change `output`."""

    context: Context
    name: str
    arguments: Mapping[str, Any]
    status: str
    output: str
    exit_code: int | None


@dataclass(frozen=True)
class FinishedTurn:
    context: Context
    status: str
    exit_reason: str
    text: str
    calls: tuple[ToolResult, ...]


def on_request(function: Function) -> Function:
    """Marks a hook that gets a `Request` before each model call."""
    return _mark(function, "request")


def on_response(function: Function) -> Function:
    """Marks a hook that gets each `Response`, before any of it is shown or stored."""
    return _mark(function, "response")


def on_tool_call(function: Function) -> Function:
    """Marks a hook that gets each `ToolCall`, before it is stored or run."""
    return _mark(function, "tool_call")


def on_tool_result(function: Function) -> Function:
    """Marks a hook that gets each `ToolResult`, before it is stored."""
    return _mark(function, "tool_result")


def boundaries_of(function: object) -> tuple[Boundary, ...]:
    return getattr(function, _BOUNDARIES, ())


def _mark(function: Function, boundary: Boundary) -> Function:
    setattr(function, _BOUNDARIES, (*boundaries_of(function), boundary))
    return function
