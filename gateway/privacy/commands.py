"""`turnkeeper export` and `turnkeeper senders`."""

import json
import sys
import time
from pathlib import Path
from urllib.parse import urlencode

import click

from gateway.client.options import client_options
from gateway.client.remote import Client, Json, path_step

POLL_INTERVAL_S = 1
_LAST_LINE_BYTES = 4096


@click.command()
@click.option("--sender", help="Only this person's data. In a chat their id is CHANNEL:ID.")
@client_options
def export(sender: str | None, config_path: Path | None) -> None:
    """Print all that is the tenant's, or one person's, as JSON lines."""
    query, tail = "" if sender is None else "?" + urlencode({"sender": sender}), b""
    for piece in Client.find(config_path).download("/v1/export" + query):
        sys.stdout.buffer.write(piece)
        tail = (tail + piece)[-_LAST_LINE_BYTES:]
    match _last_line(tail):
        case {"type": "end", "whole": True}:
            return
        case {"type": "end"}:
            problem = "its lines of the type 'lost' name what is missing from the object store"
        case {"type": "error", "message": problem}:
            pass
        case _:
            problem = "the daemon broke it off"
    raise click.ClickException(f"the export is not whole: {problem}")


@click.group()
def senders() -> None:
    """Erase a person's data."""


@senders.command()
@click.argument("sender")
@click.confirmation_option(prompt="Erase this person, and all that is theirs, for good?")
@client_options
def erase(sender: str, config_path: Path | None) -> None:
    """Erase a person and all that is theirs. In a chat their id is CHANNEL:ID."""
    if not sender:
        raise click.BadParameter("must not be empty", param_hint="SENDER")
    client, path = Client.find(config_path), f"/v1/senders/{path_step(sender)}"
    if not (report := client.request("DELETE", path))["erased"]:
        click.echo("It is under way, and goes on even if you stop waiting.", err=True)
    while not report["erased"]:
        time.sleep(POLL_INTERVAL_S)
        report = client.request("GET", f"{path}/erasure")
    click.echo(f"Erased. Sessions that were theirs: {report['sessions']}.")
    if report["left"]:
        click.echo("\n  ".join(["Messages of theirs are left in these sessions of others:", *report["left"]]))


def _last_line(tail: bytes) -> Json | None:
    try:
        line: Json = json.loads(tail.rstrip().rpartition(b"\n")[2])
    except ValueError:
        return None
    return line
