"""The store's role of finding sessions: by their labels, and in order of name or of recency.

A session moves to the front when it gets a message, when it is configured, and with each commit that
adds to its log and leaves it idle. The steps of a turn do not move it, so they write no index.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from persistence.actors import ActorSummary

OWNER = "owner"
"""The one label that is indexed."""
TITLE = "title"
STATUS, EXIT_REASON, SOURCE = "status", "exit_reason", "source"
DEFAULT_TITLE_CHARACTERS = 80


class Selection(Struct, frozen=True, kw_only=True):
    by_recency: bool = False
    labels: Mapping[str, str] = {}
    agent: str | None = None
    ephemeral: bool | None = None
    prefix: str = ""
    """Of the name."""
    only_scheduled: bool = False
    """It may leave out those that are neither leased nor going to be due, since none of them is busy."""

    def admits(self, head: ActorSummary) -> bool:
        return (
            head.name.startswith(self.prefix)
            and self.agent in (None, head.agent)
            and self.ephemeral in (None, head.ephemeral)
            and all(head.labels.get(name) == value for name, value in self.labels.items())
        )


class Place(NamedTuple):
    """A session's place in an order. By name, its time does not count."""

    recent_ms: int
    name: str

    @classmethod
    def of(cls, head: ActorSummary) -> Self:
        return cls(head.recent_ms, head.name)


class Selected(Struct, frozen=True):
    heads: Sequence[ActorSummary]
    read_to: Place | None
    """None if there are no more."""


class Catalog(Protocol):
    async def select(self, tenant: str, selection: Selection, after: Place | None, limit: int) -> Selected:
        """It may give more than `limit`, or stop short so that a rare match does not hold the store up."""


def title_from(text: str) -> str:
    words = "".join(filter(lambda c: c >= " " or c.isspace(), text[: 10 * DEFAULT_TITLE_CHARACTERS])).split()
    return " ".join(words)[:DEFAULT_TITLE_CHARACTERS].rstrip()


def ending_labels(status: str, exit_reason: str, source: str | None) -> dict[str, str]:
    return {STATUS: status, EXIT_REASON: exit_reason, SOURCE: source or ""}
