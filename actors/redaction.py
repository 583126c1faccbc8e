"""Keeps what we gave another program out of what we repeat of its words."""

import os
import re
from collections.abc import Mapping, Sequence

from actors.text import keep_ends

SHORTEST_SECRET = 6
_MAX_BYTES = 2**17
_SECRET_NAME = r"(?:key|token|secret|password|passwd|credentials?|authorization)"
_LABELLED_SECRET = re.compile(
    rf"""((?:{_SECRET_NAME}["']?\s?[=:]\s?["']?(?:(?:Bearer|Basic) )?|Bearer ))[^\s"',]+""", re.IGNORECASE
)
# An address may carry a key in its user, path or query.
_ADDRESS = re.compile(r"(://)(?:[^/\s]*@)?([^/?\s]*)\S*")


class Redactor:
    def __init__(self, command: Sequence[str], env: Mapping[str, str], headers: Mapping[str, str]) -> None:
        arguments = " ".join(command[1:])
        values = [
            *env.values(),
            *headers.values(),
            *(value.partition(" ")[2] for value in headers.values()),
            *re.findall(rf"{_SECRET_NAME}[= ](\S+)", arguments, re.IGNORECASE),
            # What `${VARIABLE}` put into the command, unless it is a path.
            *(value for value in os.environ.values() if value in arguments and not value.startswith("/")),
        ]
        lines = {line.strip() for value in values for line in value.splitlines()}
        # Longest first, since one may hold another.
        self._secrets = sorted(
            (line for line in lines if len(line) >= SHORTEST_SECRET), key=len, reverse=True
        )

    def hide_secrets(self, text: str) -> str:
        """The middle of a very long text is left out."""
        text = keep_ends(text, _MAX_BYTES)
        for secret in self._secrets:
            text = text.replace(secret, "[hidden]")
        text = _ADDRESS.sub(lambda address: address[1] + address[2] if address[2] else address[0], text)
        return _LABELLED_SECRET.sub(r"\1[hidden]", text)
