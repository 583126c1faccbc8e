"""The store's role of finding sessions: by their labels, and in order of name or of recency.

A session moves to the front when it gets a message, when it is configured, and with each commit that
adds to its log and leaves it idle. The steps of a turn do not move it, so they write no index.

Two things make a selection cheap. A *facet* is a label's value that has an index of its own, which only
the sessions that have it pay for. A session's *card* is its name, agent, title and whether it is ephemeral:
a store can look through many cards without reading the heads.
"""

import unicodedata
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Protocol, Self

from msgspec import Struct

from persistence.actors import ActorSummary

OWNER = "owner"
TITLE = "title"
STATUS, EXIT_REASON, SOURCE, INCOMPLETE = "status", "exit_reason", "source", "incomplete"
APPROVAL = "approval"
DEFAULT_TITLE_CHARACTERS = 80
FACETS = {APPROVAL: "", OWNER: "", STATUS: "completed"}
"""The indexed labels, the most selective first, each with the one value that its index leaves out."""
CARDS_AT_ONCE = 2000


class Facet(NamedTuple):
    label: str
    value: str


AWAITS_APPROVAL = Facet(APPROVAL, "waiting")
"""Not a delegate, whose approvals are repeated by its parent."""


class Selection(Struct, frozen=True, kw_only=True):
    by_recency: bool = False
    labels: Mapping[str, str] = {}
    agent: str | None = None
    ephemeral: bool | None = None
    prefix: str = ""
    """Of the name."""
    text: str = ""
    """A part of the name or of the title, `folded`."""
    only_scheduled: bool = False
    """It may leave out those that are neither leased nor going to be due, since none of them is busy."""

    @property
    def facet(self) -> Facet | None:
        """The one to look under."""
        facets = (Facet(name, self.labels.get(name, usual)) for name, usual in FACETS.items())
        return next((facet for facet in facets if facet.value != FACETS[facet.label]), None)

    @property
    def asks_of_cards(self) -> bool:
        return self.agent is not None or self.ephemeral is not None or bool(self.prefix or self.text)

    def admits_names(self, name: str, title: str) -> bool:
        return name.startswith(self.prefix) and (not self.text or self.text in folded(f"{name}\n{title}"))

    def admits(self, head: ActorSummary) -> bool:
        return (
            self.admits_names(head.name, head.labels.get(TITLE, ""))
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

    async def count_facet(self, tenant: str, facet: Facet, since_ms: int = 0) -> int:
        """How many sessions have it, of those that have moved to the front since then. It reads no head."""


def folded(text: str) -> str:
    """The same for texts that differ only in case, or in how their characters are composed."""
    return unicodedata.normalize("NFKC", text).casefold()


def title_from(text: str) -> str:
    words = "".join(filter(lambda c: c >= " " or c.isspace(), text[: 10 * DEFAULT_TITLE_CHARACTERS])).split()
    return " ".join(words)[:DEFAULT_TITLE_CHARACTERS].rstrip()


def approval_labels(is_waiting: bool) -> dict[str, str]:
    return {APPROVAL: AWAITS_APPROVAL.value if is_waiting else ""}


def ending_labels(
    status: str, exit_reason: str, source: str | None, can_complete: bool | None
) -> dict[str, str]:
    incomplete = "yes" if can_complete is False else ""
    return {STATUS: status, EXIT_REASON: exit_reason, SOURCE: source or "", INCOMPLETE: incomplete}
