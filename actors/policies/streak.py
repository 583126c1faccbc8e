"""The same tool failing in the same way, call after call."""

import hashlib
import re

from msgspec import Struct

from actors.policies.fact import ToolStatus

LIMIT = 6
_VARIES = re.compile(r"\b(?:\d{1,9}[.:]\d+|0x[0-9a-f]+|\d{1,9} ?ms\b)")


class Streak(Struct, frozen=True):
    failure: str = ""
    length: int = 0

    def after(self, tool: str, status: ToolStatus, exit_code: int | None, output: str) -> "Streak":
        """A call that did not run to its end neither lengthens a streak nor breaks it."""
        if status != "error":
            return Streak() if status == "ok" else self
        # Timings and addresses differ between two runs of one failure.
        way = repr((tool, exit_code, _VARIES.sub("#", output)))
        failure = hashlib.blake2b(way.encode(), digest_size=8).hexdigest()
        return Streak(failure, self.length + 1 if failure == self.failure else 1)
