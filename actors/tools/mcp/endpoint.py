"""How to reach a server, and what must not be repeated of that."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from actors.http.reach import Reach
from actors.redaction import Redactor
from actors.tools.mcp.data_folder import DataFolder
from actors.tools.mcp.oauth import Login

_PLACEHOLDER = re.compile(r"\{(tenant|data)\}")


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
    max_connections: int = 64
    data_root: Path | None = None
    """Only the operator's servers have one, and only theirs have placeholders."""
    data: DataFolder | None = None
    """Set by `for_tenant`, if `{data}` was there."""

    def for_tenant(self, tenant: str, incarnation: str = "") -> Self:
        if not self.data_root:
            return self
        data = DataFolder(self.data_root, tenant, incarnation, self.name)
        values, used = {"tenant": tenant, "data": str(data.path)}, set[str]()

        def fill(text: str) -> str:
            used.update(_PLACEHOLDER.findall(text))
            return _PLACEHOLDER.sub(lambda found: values[found[1]], text)

        url = self.url and fill(self.url)
        return replace(
            self,
            command=list(map(fill, self.command)),
            env={name: fill(value) for name, value in self.env.items()},
            url=url,
            headers={name: fill(value) for name, value in self.headers.items()},
            login=self.login.at(url, tenant) if self.login and url and url != self.url else self.login,
            data=data if "data" in used else None,
        )

    def hide_secrets(self, text: str) -> str:
        return self._redactor.hide_secrets(text)

    @cached_property
    def _redactor(self) -> Redactor:
        return Redactor(self.command, self.env, self.headers)
