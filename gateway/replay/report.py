"""Prints the decisions in one run, call by call."""

import json

import click

from actors.tools.analysis.known_tools import subject_of
from gateway.client.tables import print_table
from gateway.replay.decisions import RoutedCall, TurnDecisions
from gateway.sessions.plain_text import excerpt

_HEADER = "TURN STEP TOOL SUBJECT KIND OUTCOME SEVERITY SIGNALS SCORE TIER REASON".split()


def print_json(turns: list[TurnDecisions]) -> None:
    last = turns[-1].completion
    report = {
        "calls": [_as_json(call) for turn in turns for call in turn.calls],
        "completion": {"status": last.status, "can_complete": last.can_complete},
        "removed": [sentence for turn in turns for sentence in turn.removed],
        "escalations": [
            {"turn": number, "step": turn.escalation.step, "trigger": turn.escalation.trigger}
            for number, turn in enumerate(turns, 1)
            if turn.escalation
        ],
    }
    click.echo(json.dumps(report))


def print_text(turns: list[TurnDecisions]) -> None:
    if rows := [_as_row(number, call) for number, turn in enumerate(turns, 1) for call in turn.calls]:
        print_table(_HEADER, rows)
    else:
        click.echo("No tool was called.")
    click.echo()
    for number, turn in enumerate(turns, 1):
        if due := turn.escalation:
            click.echo(
                f"Under the fast profile, turn {number} escalates after step {due.step}: {due.trigger}."
            )
        for sentence in turn.removed:
            click.echo(f"Removed in turn {number}: {printable(sentence, 300)}")
    last = turns[-1].completion
    click.echo(f"The last turn is {last.status}, and {'can' if last.can_complete else 'cannot'} complete.")
    for missing in last.missing:
        click.echo(f"Missing: {printable(missing, 300)}")


def _as_json(routed: RoutedCall) -> dict[str, object]:
    return {
        "id": routed.call.id,
        "kind": routed.finished.fact.kind,
        "severity": routed.reading.severity,
        "tests_passed": bool(routed.reading.tests_passed),
        "tier": routed.route.tier,
    }


def _as_row(turn: int, routed: RoutedCall) -> list[str]:
    finished, signals = routed.finished, routed.route.signals
    outcome = "running" if finished.status == "yielded_to_background" else finished.status
    raised = [name for name in ("tests_passed", "exploring", "spinning") if getattr(signals, name)]
    if signals.production:
        raised.append(f"production={signals.production:.2f}")
    return [
        str(turn),
        str(finished.step),
        printable(finished.name, 20),
        printable(subject_of(routed.call.name, routed.call.arguments), 32),
        finished.fact.kind,
        outcome if finished.exit_code is None else printable(f"exit {finished.exit_code}", 16),
        f"{routed.reading.severity:.1f}",
        " ".join(raised) or "-",
        f"{signals.score:+.2f}",
        routed.route.tier,
        routed.route.reason,
    ]


def printable(text: str, length: int) -> str:
    """JSON can hold half of a surrogate pair, which no terminal can be sent."""
    return excerpt(text, length).encode(errors="replace").decode()
