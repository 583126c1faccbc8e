"""Pydantic's part in a Python tool. Imported only once the operator's own code has imported Pydantic."""

import dataclasses
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from inspect import Parameter
from typing import Annotated, Any, get_args, get_origin, get_type_hints, is_typeddict

import msgspec
import pydantic
from pydantic.fields import FieldInfo

from actors.conversation import Json

_PACKAGES = {"pydantic", "pydantic_core", "annotated_types"}


class PydanticParameters:
    """The parameters that Pydantic reads, and its models inside the types that msgspec reads."""

    def __init__(self) -> None:
        self.adapters: dict[str, pydantic.TypeAdapter[Any]] = {}
        self._definitions: Json = {}

    def field(self, name: str, hint: Any, default: Any) -> tuple[Any, Callable[[], Any] | None]:
        """The type that msgspec should read for a parameter, and what makes its default, if it has one."""
        make_default: Callable[[], Any] | None = None if default is Parameter.empty else lambda: default
        if isinstance(default, FieldInfo):
            hint, make_default = Annotated[hint, default], None
        for info in get_args(hint)[1:] if get_origin(hint) is Annotated else ():
            if isinstance(info, FieldInfo) and not info.is_required() and not make_default:
                make_default = partial(info.get_default, call_default_factory=True, validated_data={})
        packages = set(_packages_in(hint, set()))
        if packages & _PACKAGES and "msgspec" not in packages:
            with suppress(pydantic.PydanticUserError):  # Such as for `typing.TypedDict` before Python 3.12.
                self.adapters[name] = pydantic.TypeAdapter(hint)
        return Any if name in self.adapters else hint, make_default

    def add_to(self, schema: Json) -> None:
        try:
            properties, shared = pydantic.TypeAdapter.json_schemas(
                [(name, "validation", adapter) for name, adapter in self.adapters.items()]
            )
        except pydantic.PydanticUserError as error:
            raise TypeError(error.message) from None
        schema["properties"] |= {name: inner for (name, _), inner in properties.items()}
        if definitions := self._definitions | shared.get("$defs", {}):
            schema["$defs"] = schema.get("$defs", {}) | definitions

    def read(self, name: str, value: Any) -> Any:
        """Raises `ValueError`."""
        return _validate(self.adapters[name], value, name)

    def schema_hook(self, kind: type) -> Json:
        try:
            schema = pydantic.TypeAdapter(kind).json_schema()
        except pydantic.PydanticUserError:
            raise NotImplementedError from None
        self._definitions |= schema.pop("$defs", {})
        return schema

    def dec_hook(self, kind: type, value: Any) -> Any:
        return _validate(pydantic.TypeAdapter(kind), value)


def to_builtins(value: object) -> Any:
    if isinstance(value, pydantic.BaseModel):
        return value.model_dump(mode="json", fallback=str)
    return str(value)


def _validate(adapter: pydantic.TypeAdapter[Any], value: Any, *place: str) -> Any:
    try:
        # As JSON, where even a strict model takes a string for a date.
        return adapter.validate_json(msgspec.json.encode(value))
    except pydantic.ValidationError as error:
        problems = (f"{'.'.join(map(str, (*place, *one['loc'])))}: {one['msg']}" for one in error.errors())
        raise ValueError("; ".join(problems)) from None


def _packages_in(hint: Any, seen: set[type]) -> Iterator[str]:
    kind = hint if isinstance(hint, type) else type(hint)
    yield from (base.__module__.partition(".")[0] for base in kind.__mro__)
    if hasattr(kind, "__get_pydantic_core_schema__") or hasattr(kind, "__pydantic_validator__"):
        yield "pydantic"
    inner = list(get_args(hint))
    if (
        get_origin(hint) is None
        and kind not in seen
        and (dataclasses.is_dataclass(hint) or is_typeddict(hint))
    ):
        seen.add(kind)
        if hint is kind and not hasattr(kind, "__pydantic_validator__"):
            with suppress(NameError):
                inner += get_type_hints(kind, include_extras=True).values()
    for one in inner:
        yield from _packages_in(one, seen)
