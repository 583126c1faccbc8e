"""What a model is told besides its instructions and the conversation. None of it is stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

Margin = Callable[[str], str]
"""From the time of a message, a line to put below it. Two that compare equal must give the same lines."""


@dataclass(frozen=True)
class Briefing:
    text: str = ""
    """It ends the system prompt, so the provider's cache lasts only while this stays the same."""
    margin: Margin | None = None
    """For what differs with each message."""
    revocable: frozenset[str] = frozenset()
    """Names for parts of the text. An agent that keeps its own context must lose it when one of them goes."""


def joined(briefings: Sequence[Briefing]) -> Briefing:
    return Briefing(
        "\n\n".join(one.text for one in briefings if one.text),
        next((one.margin for one in briefings if one.margin), None),
        frozenset().union(*(one.revocable for one in briefings)),
    )
