"""What the turn loop knows of a tool."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

import msgspec
from msgspec import Struct

from actors.call_profile import CallProfile, ToolStatus
from actors.context import Context
from actors.conversation import Image, Json, ToolSchema, Usage
from actors.session.core.inputs import Delegation
from actors.session.running_turn import RunningTurn

MAX_OUTPUT_BYTES = 64_000
RunBy = Literal["gateway", "delegate", "caller"]
Arguments = TypeVar("Arguments")


class ToolError(Exception):
    """A failure whose message is meant for the model."""


class NoResultYet(Exception):
    """From a suspended call. It is run again once its wait is over."""


class Result(Struct, frozen=True):
    output: str
    status: ToolStatus = "ok"
    exit_code: int | None = None
    process: str | None = None
    """The id of a process that lives on after the call."""
    usage: Usage | None = None
    changed: tuple[str, ...] | None = None
    """Files that it was seen to change. None if nobody looked."""
    images: tuple[Image, ...] = ()
    """Their bytes are already stored with the session."""


@dataclass(frozen=True)
class Invocation:
    context: Context
    workspace: Path
    timeout_s: float
    turn: RunningTurn
    timezone: str


class Tool(ABC, Generic[Arguments]):
    schema: ToolSchema
    arguments_type: type[Arguments]
    keeps_own_time = False
    """Whether it sees to its own deadline. If not, it is cancelled at the agent's `tool_timeout`."""
    run_by: RunBy = "gateway"
    """If it is run elsewhere, `run` only looks for its result, and may raise `NoResultYet`."""
    effect: str | None = None
    """What it declares that it does to the world."""

    def is_offered(self, turn: RunningTurn) -> bool:
        return True

    def read_arguments(self, given: Json) -> Arguments:
        try:
            # Not strict, because models like to quote their numbers.
            return msgspec.convert(given, self.arguments_type, strict=False)
        except msgspec.ValidationError as error:
            raise ToolError(f"Bad arguments for {self.schema.name}: {error}") from None

    @abstractmethod
    def profile(self, arguments: Arguments, workspace: Path) -> CallProfile: ...

    def delegation(self, arguments: Arguments, invocation: Invocation) -> Delegation | None:
        """A child session that the commit which starts the call must create."""
        return None

    @abstractmethod
    async def run(self, arguments: Arguments, invocation: Invocation) -> Result: ...


@dataclass(frozen=True)
class Offer:
    """What a source has for one tenant."""

    tools: Sequence[Tool[Any]] = ()
    instructions: str = ""
    """On using them, for the system prompt."""


class ToolSource(Protocol):
    """Tools that are only known at run time, and may differ between tenants."""

    async def offer(self, tenant: str, incarnation: str) -> Offer: ...


def schema_of(
    name: str,
    arguments_type: type,
    description: str | None = None,
    schema_hook: Callable[[type], Json] | None = None,
) -> ToolSchema:
    """The description is the type's docstring, unless one is given."""
    [_], definitions = msgspec.json.schema_components([arguments_type], schema_hook=schema_hook)
    parameters = definitions.pop(arguments_type.__name__)
    parameters = {key: value for key, value in parameters.items() if key not in ("title", "description")}
    if definitions:
        parameters["$defs"] = definitions
    return ToolSchema(name, inspect.cleandoc(description or arguments_type.__doc__ or name), parameters)
