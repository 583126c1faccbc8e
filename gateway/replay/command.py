"""`turnkeeper replay`. It imports the policies late, so that the other commands start quickly."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, get_args

import click

from actors.session.core.policy_records import Tier
from gateway.client.options import json_option
from gateway.client.tables import print_table
from gateway.sessions.plain_text import excerpt

if TYPE_CHECKING:
    from gateway.replay.decisions import RoutedCall

_HEADER = "TURN STEP TOOL SUBJECT KIND OUTCOME SEVERITY SIGNALS SCORE TIER REASON".split()


@click.command()
@click.argument("file", type=click.Path(readable=False, path_type=Path))
@click.option("--start", type=click.Choice(get_args(Tier)), default="efficient", help="The default tier.")
@click.option("--threshold", type=float, default=0.5, help="The score that picks a tier, from 0 to 1.")
@click.option("--verify", multiple=True, metavar="COMMAND", help="Count this as a test run too.")
@json_option
def replay(file: Path, start: Tier, threshold: float, verify: tuple[str, ...], as_json: bool) -> None:
    """Show what the policies would have done in a recorded conversation."""
    from gateway.replay.decisions import judge, route_calls
    from gateway.replay.forms import read_recording
    from gateway.replay.recording import UnreadableRecording
    from gateway.replay.turns import split_turns

    if not 0 <= threshold <= 1:
        raise click.BadParameter(f"{threshold} is not between 0 and 1", param_hint="--threshold")
    try:
        turns = split_turns(read_recording(file), verify)
    except UnreadableRecording as cause:
        raise click.ClickException(
            f"cannot read {_cell(str(file), 4096)}: {_cell(str(cause), 300)}"
        ) from None
    calls, decision = list(route_calls(turns, start, threshold)), judge(turns[-1], verify)
    if as_json:
        completion = {"status": decision.status, "can_complete": decision.can_complete}
        click.echo(json.dumps({"calls": [_as_json(call) for call in calls], "completion": completion}))
        return
    if calls:
        print_table(_HEADER, [_as_row(call) for call in calls])
    else:
        click.echo("No tool was called.")
    click.echo(
        f"\nThe last turn is {decision.status}, and {'can' if decision.can_complete else 'cannot'} complete."
    )
    for missing in decision.missing:
        click.echo(f"Missing: {_cell(missing, 300)}")


def _as_json(routed: "RoutedCall") -> dict[str, object]:
    return {
        "id": routed.call.id,
        "kind": routed.finished.fact.kind,
        "severity": routed.reading.severity,
        "tests_passed": bool(routed.reading.tests_passed),
        "tier": routed.route.tier,
    }


def _as_row(routed: "RoutedCall") -> list[str]:
    from actors.tools.analysis.known_tools import subject_of

    finished, signals = routed.finished, routed.route.signals
    outcome = "running" if finished.status == "yielded_to_background" else finished.status
    raised = [name for name in ("tests_passed", "exploring", "spinning") if getattr(signals, name)]
    if signals.production:
        raised.append(f"production={signals.production:.2f}")
    return [
        str(routed.turn),
        str(finished.step),
        _cell(finished.name, 20),
        _cell(subject_of(routed.call.name, routed.call.arguments), 32),
        finished.fact.kind,
        outcome if finished.exit_code is None else _cell(f"exit {finished.exit_code}", 16),
        f"{routed.reading.severity:.1f}",
        " ".join(raised) or "-",
        f"{signals.score:+.2f}",
        routed.route.tier,
        routed.route.reason,
    ]


def _cell(text: str, length: int) -> str:
    """JSON can hold half of a surrogate pair, which no terminal can be sent."""
    return excerpt(text, length).encode(errors="replace").decode()
