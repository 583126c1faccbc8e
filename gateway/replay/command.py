"""`turnkeeper replay`. It imports the policies late, so that the other commands start quickly."""

from pathlib import Path
from typing import get_args

import click

from actors.session.core.policy_records import Tier
from gateway.client.options import json_option


@click.command()
@click.argument("path", type=click.Path(readable=False, path_type=Path))
@click.option("--start", type=click.Choice(get_args(Tier)), default="efficient", help="The default tier.")
@click.option("--threshold", type=float, default=0.5, help="The score that picks a tier, from 0 to 1.")
@click.option("--verify", multiple=True, metavar="COMMAND", help="Count this as a test run too.")
@json_option
def replay(path: Path, start: Tier, threshold: float, verify: tuple[str, ...], as_json: bool) -> None:
    """Show what the policies would have done in a recorded run, or in a folder of them."""
    from gateway.replay.decisions import Options
    from gateway.replay.replaying import replay_path

    if not 0 <= threshold <= 1:
        raise click.BadParameter(f"{threshold} is not between 0 and 1", param_hint="--threshold")
    replay_path(path, Options(start, threshold, verify), as_json)
