"""The seam by which a leaf adds to any agent: settings, tools, and what its model is told."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from gateway.config.table import Table

if TYPE_CHECKING:
    from collections.abc import Sequence
    from pathlib import Path

    from actors.engines.common.agent import Briefer
    from actors.tools.tool import Tool


@dataclass(frozen=True, kw_only=True)
class Equipment:
    tools: Sequence[Tool[Any]] = ()
    briefer: Briefer | None = None
    mounts: Sequence[Path] = ()
    """What the agent's sandbox may read."""


class Addon(Table, frozen=True, kw_only=True):
    """A leaf names its subclass in `Leaf.addon`. Its fields are written in `[agents.NAME]`."""

    tool_entry: ClassVar[str | None] = None
    """If set, only an agent whose `tools` lists this is equipped."""
    quick_start: ClassVar[dict[str, Any] | None] = None
    """If set, the agent that runs with no configuration file has the addon, with these settings."""

    def equip(self) -> Equipment | None:
        """None if the addon is off. Raises `BadSetting`."""
        raise NotImplementedError
