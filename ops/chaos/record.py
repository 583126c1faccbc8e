"""What each party saw during a run."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

Json = dict[str, Any]


@dataclass
class SessionRecord:
    accepted: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)
    maybe_withdrawn: set[str] = field(default_factory=set)
    causes: Counter[str] = field(default_factory=Counter)
    """How often the clients or the model gave each source of interrupts a reason to fire."""
    prompted: set[str] = field(default_factory=set)
    """The messages that the model has seen."""
    events: list[Json] = field(default_factory=list)
    receipts: dict[str, Json] = field(default_factory=dict)


@dataclass
class Record:
    sessions: defaultdict[str, SessionRecord] = field(default_factory=lambda: defaultdict(SessionRecord))
    faults: Counter[str] = field(default_factory=Counter)
    runs: dict[str, list[Json]] = field(default_factory=dict)
    """By job."""
    deliveries: list[tuple[str, Json]] = field(default_factory=list)
    """Each as the receiver got it: its id, and its data."""
    invalid_requests: int = 0
    prompted_twice: set[str] = field(default_factory=set)
    side_effects: Counter[str] = field(default_factory=Counter)
    log: list[Json] = field(default_factory=list)
