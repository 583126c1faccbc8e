"""The same tool failing in the same way, call after call."""

import hashlib
import re

from msgspec import Struct

from actors.call_profile import ToolStatus

LIMIT = 6
_ONLY_OUR_NOTE = re.compile(r"\[.*\]")
_VARIES = re.compile(r"\b(?:\d{1,9}[.:]\d+|0x[0-9a-f]+|\d{1,9} ?ms\b)")


class Streak(Struct, frozen=True):
    failure: str = ""
    length: int = 0

    def after(
        self, tool: str, status: ToolStatus, exit_code: int | None, output: str, read: str = ""
    ) -> "Streak":
        """A call that did not run to its end neither lengthens a streak nor breaks it.

        `read` is what the call asked for, if it only reads.
        """
        if status != "error":
            return Streak() if status == "ok" else self
        # Timings and addresses differ between two runs of one failure.
        way = repr((tool, exit_code, _VARIES.sub("#", output)))
        if exit_code == 1 and _ONLY_OUR_NOTE.fullmatch(output):
            way += read  # Searches for different things that find nothing are not one failure.
        failure = hashlib.blake2b(way.encode(), digest_size=8).hexdigest()
        return Streak(failure, self.length + 1 if failure == self.failure else 1)
