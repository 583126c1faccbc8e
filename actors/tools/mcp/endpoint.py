"""How to reach a server, and what must not be repeated of that."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from actors.tools.mcp.oauth import Login

SHORTEST_SECRET = 6
_SECRET_NAME = r"(?:key|token|secret|password|passwd|credentials?|authorization)"
_LABELLED_SECRET = re.compile(
    rf"""((?:{_SECRET_NAME}["']?\s?[=:]\s?["']?(?:(?:Bearer|Basic) )?|Bearer ))[^\s"',]+""", re.IGNORECASE
)
# An address may carry a key in its user, path or query.
_ADDRESS = re.compile(r"(://)(?:[^/\s]*@)?([^/?\s]*)\S*")


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    name: str
    command: Sequence[str] = field(default=(), repr=False)
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    folder: Path | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    login: Login | None = None

    def hide_secrets(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        text = _ADDRESS.sub(lambda address: address[1] + address[2] if address[2] else address[0], text)
        return _LABELLED_SECRET.sub(r"\1[hidden]", text)

    @cached_property
    def _secrets(self) -> list[str]:
        """Longest first, since one may hold another."""
        arguments = " ".join(self.command[1:])
        values = [
            *self.env.values(),
            *self.headers.values(),
            *(value.partition(" ")[2] for value in self.headers.values()),
            *re.findall(rf"{_SECRET_NAME}[= ](\S+)", arguments, re.IGNORECASE),
            # What `${VARIABLE}` put into the command, unless it is a path.
            *(value for value in os.environ.values() if value in arguments and not value.startswith("/")),
        ]
        lines = {line.strip() for value in values for line in value.splitlines()}
        return sorted((line for line in lines if len(line) >= SHORTEST_SECRET), key=len, reverse=True)
