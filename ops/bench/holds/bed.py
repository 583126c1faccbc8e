"""What a worst case runs on."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

from ops.bench.bed import Bed, Client


class WatchedBed(Bed):
    """Its nodes report their holds, from the end of a first, ordinary request."""

    @property
    def _report(self) -> Path:
        return self.folder / "holds"

    @property
    def program(self) -> list[str]:
        return [sys.executable, "-m", "ops.bench.holds.watch", str(self._report)]

    @asynccontextmanager
    async def node(
        self,
        settings: Mapping[str, object] | None = None,
        name: str = "a",
        environment: Mapping[str, str] | None = None,
    ) -> AsyncIterator[Client]:
        async with super().node(settings, name, environment) as client:
            await client.ask("GET", "/v1/sessions")
            self.forget_holds()
            yield client
            # A hold is reported when its pass ends, which can be after the answer that it wrote.
            await client.ask("GET", "/v1/sessions?limit=1")

    def forget_holds(self) -> None:
        """For a case whose preparations should not count."""
        self._report.write_text("")

    def holds(self) -> list[tuple[int, str]]:
        """Milliseconds and place, the longest first."""
        lines = (line.partition(" ") for line in self._report.read_text().splitlines())
        return sorted(((int(ms), where) for ms, _, where in lines), reverse=True)


Case = Callable[[WatchedBed], Awaitable[object]]
"""Starts a node and does its worst. Returns the outcome, such as a status, so that a refusal shows."""
