"""A typed Python function as a tool."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec
from msgspec import Struct

from actors.policies.fact import Fact
from actors.tools.context import Context
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from actors.tools.user_code import UserCode, UserCodeFailed

Function = TypeVar("Function", bound=Callable[..., Any])
_READ_ONLY = "__turnkeeper_read_only__"


def read_only(function: Function) -> Function:
    """Marks a tool that changes nothing. Its risk is low, and it may run beside other such calls."""
    setattr(function, _READ_ONLY, True)
    return function


class PythonTool(Tool[Struct]):
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        """Raises `TypeError` if no schema can be made from the signature."""
        hints = get_type_hints(function, include_extras=True)
        self._context_names: list[str] = []
        fields: list[Any] = []
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"the parameter {parameter.name!r} cannot be passed by name")
            hint = hints.get(parameter.name, Context if parameter.name == "context" else None)
            if hint is None:
                raise TypeError(f"the parameter {parameter.name!r} needs a type annotation")
            if hint is Context:
                self._context_names.append(parameter.name)
            elif parameter.default is parameter.empty:
                fields.append((parameter.name, hint))
            else:
                fields.append(
                    (parameter.name, hint, msgspec.field(default_factory=_constant(parameter.default)))
                )
        self.arguments_type = msgspec.defstruct(
            "ToolArguments", fields, kw_only=True, forbid_unknown_fields=True
        )
        self.schema = schema_of(name, self.arguments_type, inspect.getdoc(function))
        self._read_only = hasattr(function, _READ_ONLY)
        self._call = UserCode(function)

    def fact(self, arguments: Struct, workspace: Path) -> Fact:
        return Fact("read", "low", read_only=True) if self._read_only else Fact("other", "high")

    async def run(self, arguments: Struct, invocation: Invocation) -> Result:
        keywords = msgspec.structs.asdict(arguments) | dict.fromkeys(self._context_names, invocation.context)
        try:
            value = await self._call(invocation.context.tenant, **keywords)
        except UserCodeFailed as failure:
            raise ToolError(f"{self.schema.name} raised {failure}") from None
        return Result(
            value
            if isinstance(value, str)
            else json.dumps(msgspec.to_builtins(value, enc_hook=str), ensure_ascii=False)
        )


def _constant(value: object) -> Callable[[], object]:
    return lambda: value
