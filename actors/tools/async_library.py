"""Tells whether an operator's async function was written for trio or for asyncio.

This must be known before it runs: trying one and then the other would repeat its side effects.
"""

import dis
import functools
import gc
import inspect
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Literal

Library = Literal["trio", "asyncio"]
MAX_OBJECTS = 20_000
_HOLDERS = (dict, list, tuple, functools.partial, MethodType, staticmethod, classmethod, property)


def async_library(function: Callable[..., object]) -> Library:
    """The one that the function names, or the operator's code that it uses, or else its module."""
    home = inspect.getmodule(function)
    package = home.__name__.partition(".")[0] if home else ""
    if named := _nearest_library(function, package):
        return named
    if inspect.iscoroutinefunction(function) and not _may_await(function):
        return "trio"  # It needs neither and may well block, and trio's loops are not shared.
    return _nearest_library(home, package) or "asyncio"


def _may_await(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return not code or any(instruction.opname == "SEND" for instruction in dis.get_instructions(code))


def _nearest_library(start: object, own_package: str) -> Library | None:
    level, seen = [start], {id(start): start}
    while level:
        packages = {_module_of(thing).partition(".")[0] for thing in level}
        if any(package == "trio" or package.startswith("trio_") for package in packages):
            return "trio"
        if "asyncio" in packages:
            return "asyncio"
        things, level = level, []
        for thing in things:
            for used in _uses(thing, _is_operators(_module_of(thing), own_package)):
                if id(used) not in seen and len(seen) < MAX_OBJECTS and type(used) not in (str, int, float):
                    seen[id(used)] = used
                    level.append(used)
    return None


def _module_of(thing: object) -> str:
    # By `type`, since `isinstance` would wake a lazy proxy.
    if issubclass(type(thing), ModuleType):
        return str(vars(thing).get("__name__"))
    return str(thing.__module__ if issubclass(type(thing), type | FunctionType) else type(thing).__module__)


def _is_operators(module: str, own_package: str) -> bool:
    package = module.partition(".")[0]
    if package in sys.stdlib_module_names or package in ("gateway", "actors", "persistence"):
        return False
    # Other installed packages are not looked into: one that serves both libraries names both.
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return package == own_package or "-packages/" not in file


def _uses(thing: object, is_operators: bool) -> Iterator[object]:
    if type(thing) is FunctionType:
        for cell in thing.__closure__ or ():
            yield from gc.get_referents(cell)
        yield getattr(thing, "__wrapped__", None)
        if is_operators:
            yield from _named_in(thing)
    elif is_operators and issubclass(type(thing), ModuleType):
        yield from (value for name, value in vars(thing).items() if not name.startswith("__"))
    elif is_operators or type(thing) in _HOLDERS:
        yield from gc.get_referents(thing)


def _named_in(function: FunctionType) -> Iterator[object]:
    for code in _with_inner_code(function.__code__):
        for instruction in dis.get_instructions(code):
            if instruction.opname == "LOAD_GLOBAL":
                yield function.__globals__.get(instruction.argval)
            elif instruction.opname == "IMPORT_NAME":
                yield sys.modules.get(instruction.argval) or ModuleType(instruction.argval)


def _with_inner_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _with_inner_code(constant)
