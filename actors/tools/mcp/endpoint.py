"""How to reach a server, and what must not be repeated of that."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from actors.http.reach import Reach
from actors.redaction import Redactor
from actors.tools.mcp.oauth import Login


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    name: str
    command: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    login: Login | None = None
    reach: Reach | None = None
    """Only a tenant's own server has one."""

    def hide_secrets(self, text: str) -> str:
        return self._redactor.hide_secrets(text)

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.command, self.env, self.headers)
