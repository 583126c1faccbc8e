"""A typed Python function as a tool."""

import inspect
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, get_type_hints

import msgspec

from actors.call_profile import CallProfile
from actors.context import Context
from actors.conversation import Json, ToolSchema
from actors.effects import MAX_EFFECT_CHARACTERS
from actors.tools.json_schema import for_providers
from actors.tools.tool import Invocation, Result, Tool, ToolError, schema_of
from actors.tools.user_code import UserCode, UserCodeFailed

Function = TypeVar("Function", bound=Callable[..., Any])
_READ_ONLY = "__turnkeeper_read_only__"
_EFFECT = "__turnkeeper_effect__"


def read_only(function: Function) -> Function:
    """Marks a tool that changes nothing. Its risk is low, and it may run beside other such calls."""
    setattr(function, _READ_ONLY, True)
    return function


def effect(name: str) -> Callable[[Function], Function]:
    """Declares what a tool does to the world, in a word or two, such as "refund"."""
    if not isinstance(name, str) or not 0 < len(name.strip()) <= MAX_EFFECT_CHARACTERS:
        raise TypeError(
            f'@effect takes a name of 1 to {MAX_EFFECT_CHARACTERS} characters, as in @effect("refund")'
        )

    def declare(function: Function) -> Function:
        setattr(function, _EFFECT, name)
        return function

    return declare


class PythonTool(Tool[Json]):
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        """Raises `TypeError` if no schema can be made from the signature."""
        self._pydantic = None
        if "pydantic" in sys.modules:  # If the operator's code has not imported it, no annotation needs it.
            from actors.tools.pydantic_values import PydanticParameters

            self._pydantic = PydanticParameters()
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
            else:
                fields.append(self._field(parameter, hint))
        self._struct = msgspec.defstruct("ToolArguments", fields, kw_only=True, forbid_unknown_fields=True)
        hook = self._pydantic.schema_hook if self._pydantic else None
        schema = schema_of(name, self._struct, inspect.getdoc(function), hook)
        if self._pydantic:
            self._pydantic.add_to(schema.parameters)
        self.schema = ToolSchema(name, schema.description, for_providers(schema.parameters))
        self._read_only = hasattr(function, _READ_ONLY)
        self.effect = getattr(function, _EFFECT, None)
        self._call = UserCode(function)

    def _field(self, parameter: inspect.Parameter, hint: Any) -> tuple[Any, ...]:
        default = None if parameter.default is parameter.empty else _constant(parameter.default)
        if self._pydantic:
            hint, default = self._pydantic.field(parameter.name, hint, parameter.default)
        if not default:
            return parameter.name, hint
        return parameter.name, hint, msgspec.field(default_factory=default)

    def read_arguments(self, given: Json) -> Json:
        pydantic = self._pydantic
        try:
            hook = pydantic.dec_hook if pydantic else None
            keywords = msgspec.structs.asdict(
                msgspec.convert(given, self._struct, strict=False, dec_hook=hook)
            )
            if pydantic:
                keywords |= {
                    name: pydantic.read(name, given[name]) for name in given if name in pydantic.adapters
                }
        except (Exception, SystemExit) as error:  # A validator is the operator's, and may raise anything.
            raise ToolError(f"Bad arguments for {self.schema.name}: {error}") from None
        return keywords

    def profile(self, arguments: Json, workspace: Path) -> CallProfile:
        return CallProfile("read", "low", read_only=True) if self._read_only else CallProfile("other", "high")

    async def run(self, arguments: Json, invocation: Invocation) -> Result:
        keywords = arguments | dict.fromkeys(self._context_names, invocation.context)
        try:
            value = await self._call(invocation.context.tenant, **keywords)
        except UserCodeFailed as failure:
            raise ToolError(f"{self.schema.name} raised {failure}") from None
        if isinstance(value, str):
            return Result(value)
        return Result(json.dumps(msgspec.to_builtins(value, enc_hook=_to_builtins), ensure_ascii=False))


def _to_builtins(value: object) -> Any:
    if "pydantic" not in sys.modules:
        return str(value)
    from actors.tools.pydantic_values import to_builtins

    return to_builtins(value)


def _constant(value: object) -> Callable[[], object]:
    return lambda: value
