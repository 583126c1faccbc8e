"""What each party saw during a run."""

import asyncio
import json
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from ops.chaos.messages import Message

Json = dict[str, Any]
EVIDENCE_FILES_OF_A_KIND = 10


@dataclass
class SessionRecord:
    name: str
    sent: dict[str, Message] = field(default_factory=dict)
    """By id, in order. Each was sent after the one before had its answer."""
    accepted: set[str] = field(default_factory=set)
    refused: set[str] = field(default_factory=set)
    withdrawn: set[str] = field(default_factory=set)
    maybe_withdrawn: set[str] = field(default_factory=set)
    causes: Counter[str] = field(default_factory=Counter)
    """How often the clients or the model gave each source of interrupts a reason to fire."""
    results: dict[str, str] = field(default_factory=dict)
    """What the caller posted, by call."""
    accepted_results: set[str] = field(default_factory=set)
    prompts: set[tuple[str, ...]] = field(default_factory=set)
    """What the user had said, in each request that the model got."""
    chat: dict[int, str] | None = None
    """The bot's messages that the chat shows, by id."""
    uncertain: Counter[str] = field(default_factory=Counter)
    """By turn: the deliveries to the chat of which the gateway says that they may not have arrived."""
    events_when_idle: list[Json] = field(default_factory=list)
    events: list[Json] = field(default_factory=list)
    """Read again after the time for archiving, as the transcript and the receipts are."""
    transcript: tuple[str, ...] = ()
    receipts: dict[str, Json] = field(default_factory=dict)
    requests: list[tuple[float, str, str, int | None]] = field(default_factory=list)
    """Only as evidence: when each try to write ended, its node, what it was, and its status."""


class Record:
    """A session is checked and forgotten when it is over. This is what the end of the run needs."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sessions: dict[str, SessionRecord] = {}
        self.asked: dict[str, asyncio.Event] = {}
        """By session: the model has called the caller's tool."""
        self.accepted = 0
        self.faults = Counter[str]()
        self.found = Counter[str]()
        self.totals = Counter[str]()
        self.runs: dict[str, list[Json]] = {}
        """By job."""
        self.deliveries: list[tuple[str, Json]] = []
        """Each as the receiver got it: its id, and its data."""
        self.effects: dict[str, bool] = {}
        """Of the tool calls on record: whether each succeeded."""
        self.sources: dict[str, str | None] = {}
        """By turn: who interrupted it."""
        self._files = 0
        self._files_by_kind = Counter[str]()

    def take_events(self, events: list[Json]) -> None:
        effects = {}
        for event in events:
            match event:
                case {"type": "tool.started", "name": "act"}:
                    effects[event["call"]] = effect = event["arguments"]["effect"]
                    self.effects[effect] = False
                case {"type": "tool.finished", "status": status, "call": call}:
                    self.totals[
                        f"{'tool calls' if call in effects else 'calls of the caller'}: {status}"
                    ] += 1
                    if call in effects:
                        self.effects[effects.pop(call)] = status == "ok"
                case {"type": "turn.ended"}:
                    self.sources[event["turn"]] = event.get("source")
                    self.totals[f"turns: {event.get('source') or event['exit_reason']}"] += 1
                case {"type": "turn.resumed"}:
                    self.totals["turns resumed"] += 1

    def find(self, counts: Mapping[str, int], where: str, evidence: object) -> None:
        self.found.update(counts)
        faults = +Counter(counts)
        if any(self._files_by_kind[kind] < EVIDENCE_FILES_OF_A_KIND for kind in faults):
            self._files += 1
            self._files_by_kind.update(faults.keys())
            path = self.folder / f"found-{self._files:03}.json"
            report = {"found": faults, "where": where, "at": time.time(), "evidence": evidence}
            path.write_text(json.dumps(report, indent=1, default=_as_json))
            print(f"FOUND in {where}: {dict(faults)}, see {path}", file=sys.stderr)

    def note(self, text: str) -> None:
        with (self.folder / "faults.log").open("a") as log:
            print(datetime.now(UTC).isoformat(timespec="milliseconds"), f"{time.time():.3f}", text, file=log)

    @contextmanager
    def carrying_on(self, where: str) -> Iterator[None]:
        """An error fails the run, but does not end it."""
        try:
            yield
        except Exception:
            self.find({"steps of the run that failed": 1}, where, traceback.format_exc().splitlines())


def _as_json(value: object) -> object:
    return sorted(value) if isinstance(value, set) else vars(value)
