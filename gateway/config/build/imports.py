"""Finds an operator's function from `module:function`."""

import importlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from actors.tools.asyncio_loop import shared_loop
from gateway.config.convert import ConfigError


def import_function(key: str, reference: str, folder: Path) -> Callable[..., Any]:
    module, _, name = reference.partition(":")
    if not (module and name):
        raise ConfigError(f"{key}: {reference!r} must be written as module:function")
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    shared_loop.make_current()  # A client that the module makes belongs to the loop that its calls run on.
    try:
        function = getattr(importlib.import_module(module), name)
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{key}: cannot import {reference}: {type(error).__name__}: {error}") from None
    if not callable(function):
        raise ConfigError(f"{key}: {reference} is not a function")
    return function  # type: ignore[no-any-return]
