"""What made a session. Those that nobody named are told apart by the names that the gateway gives them."""

from typing import Literal

from persistence.actors import ActorSummary

Kind = Literal["chat", "job", "delegate", "completion"]
NAME_PREFIXES: dict[Kind, str] = {"job": "job-", "delegate": "delegate-", "completion": "completion-"}


def kind_of(head: ActorSummary) -> Kind:
    kinds = (
        kind for kind, prefix in NAME_PREFIXES.items() if head.ephemeral and head.name.startswith(prefix)
    )
    return next(kinds, "chat")


def is_reserved(name: str) -> bool:
    """Whether the gateway may come to use that name itself. A chat platform's sessions have a colon."""
    return ":" in name or name.startswith(tuple(NAME_PREFIXES.values()))
