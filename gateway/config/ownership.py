"""What in a tenant's view of the configuration is that tenant's own."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct

from actors.http.reach import Reach

Kind = Literal["models", "mcp", "agents", "channels"]
"""What a tenant can define. Each may refer to those before it."""


class Key(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}.{self.name}"


class Lineage(Struct, frozen=True):
    """What one of a tenant's agents is made of."""

    root: str | None
    """The operator's agent that it extends, at any remove."""
    parts: tuple[Key, ...]
    """The tenant's definitions, its own first."""


class Ownership(Struct, frozen=True, kw_only=True):
    reach: Reach | None = None
    versions: Mapping[Key, int] = {}
    """Of the definitions in force."""
    problems: Mapping[Key, str] = {}
    """Why each of the others is not."""
    lineages: Mapping[str, Lineage] = {}
    on_outcome: Callable[[Key, int, str | None], None] | None = None
    """Given a definition, its version, and why a call to its server failed, if it did."""

    @property
    def agents(self) -> list[str]:
        """In force or not, in order of name."""
        return sorted(key.name for key in (*self.versions, *self.problems) if key.kind == "agents")

    def witness_of(self, kind: Kind, name: str) -> Callable[[str | None], None] | None:
        """None for what is the operator's."""
        version = self.versions.get(key := Key(kind, name))
        return partial(self.on_outcome, key, version) if self.on_outcome and version else None
