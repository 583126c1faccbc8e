"""Sums up the decisions in many runs."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import get_args

import click

from actors.session.core.policy_records import Tier
from gateway.client.tables import print_table
from gateway.replay.decisions import TurnDecisions
from gateway.replay.report import printable
from gateway.replay.runs import Unreadable

MAX_SENTENCES_SHOWN = 20


@dataclass
class Summary:
    runs: int = 0
    tool_calls: int = 0
    tiers: Counter[str] = field(default_factory=Counter)
    statuses: Counter[str] = field(default_factory=Counter)
    escalations: Counter[str] = field(default_factory=Counter)
    removed: list[tuple[str, str]] = field(default_factory=list)
    unreadable: list[Unreadable] = field(default_factory=list)

    def add(self, run: str, turns: list[TurnDecisions]) -> None:
        self.runs += 1
        for turn in turns:
            if not turn.tiers:  # The model never replied, as to a customer's goodbye.
                continue
            self.tool_calls += len(turn.calls)
            self.tiers.update(turn.tiers)
            self.statuses[turn.completion.status] += 1
            self.removed += [(run, sentence) for sentence in turn.removed]
            if turn.escalation:
                self.escalations[turn.escalation.trigger] += 1

    def print_json(self) -> None:
        report = {
            "runs": self.runs,
            "turns": self.statuses.total(),
            "model_calls": self.tiers.total(),
            "tool_calls": self.tool_calls,
            "tiers": {tier: self.tiers[tier] for tier in get_args(Tier)},
            "escalations": self.escalations,
            "statuses": self.statuses,
            "removed": [{"run": run, "sentence": sentence} for run, sentence in self.removed],
            "unreadable": [{"run": run, "cause": cause} for run, cause in self.unreadable],
        }
        click.echo(json.dumps(report))

    def print_text(self) -> None:
        turns, calls = self.statuses.total(), self.tiers.total()
        rows = [
            _row("runs", self.runs),
            _row("unreadable", len(self.unreadable)),
            _row("tool calls", self.tool_calls),
            _row("model calls", calls),
            *(_row(f"  {tier}", self.tiers[tier], calls) for tier in get_args(Tier)),
            _row("turns", turns),
            *(_row(f"  {status}", count, turns) for status, count in self.statuses.most_common()),
            _row("escalations", self.escalations.total(), turns),
            *(_row(f"  {trigger}", count, turns) for trigger, count in self.escalations.most_common()),
            _row("claims removed", len(self.removed)),
        ]
        print_table(["WHAT", "COUNT", "SHARE"], rows)
        if self.removed:
            click.echo()
        for run, sentence in self.removed[:MAX_SENTENCES_SHOWN]:
            click.echo(f"Removed in {printable(run, 4096)}: {printable(sentence, 300)}")
        if len(self.removed) > MAX_SENTENCES_SHOWN:
            click.echo(f"--json lists the other {len(self.removed) - MAX_SENTENCES_SHOWN}.")


def _row(label: str, count: int, whole: int = 0) -> list[str]:
    return [label, str(count), f"{count / whole:.1%}" if whole else ""]
