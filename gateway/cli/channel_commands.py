"""`turnkeeper channels`."""

import json
from pathlib import Path

import click

from gateway.cli.client import Client, path_step
from gateway.cli.options import config_option, json_option
from gateway.cli.tables import print_table
from gateway.plain_text import excerpt


@click.group(invoke_without_command=True)
@json_option
@config_option
@click.pass_context
def channels(context: click.Context, as_json: bool, config_path: Path | None) -> None:
    """List channels with their health, and the people who are paired or wait to be."""
    if context.invoked_subcommand:
        return
    found = Client.find(config_path).request("GET", "/v1/channels")["channels"]
    if as_json:
        click.echo(json.dumps({"channels": found}))
        return
    columns = ["name", "type", "tenant", "state", "node", "detail"]
    print_table(
        [c.upper() for c in columns], [[excerpt(one[c] or "-", 200) for c in columns] for one in found]
    )
    people = [
        [
            one["name"],
            person["id"],
            excerpt(person["name"]),
            f"waits, with {person['code']}" if "code" in person else "paired",
        ]
        for one in found
        for person in one["senders"] + one["pairings"]
    ]
    if people:
        click.echo()
        print_table(["CHANNEL", "SENDER", "NAME", "ACCESS"], people)


@channels.command()
@click.argument("code")
@config_option
def approve(code: str, config_path: Path | None) -> None:
    """Let in the person who was given this pairing code."""
    client = Client.find(config_path)
    for channel in client.request("GET", "/v1/channels")["channels"]:
        if any(pairing["code"] == code.strip().upper() for pairing in channel["pairings"]):
            sender = client.request(
                "POST", f"/v1/channels/{path_step(channel['name'])}/senders", {"code": code}
            )
            click.echo(f"{excerpt(sender['name'])} ({sender['id']}) may now talk to {channel['name']}.")
            return
    raise click.ClickException(
        "there is no such pairing code, or it has expired. A new message gets a new one"
    )


@channels.command()
@click.argument("channel")
@click.argument("sender")
@config_option
def revoke(channel: str, sender: str, config_path: Path | None) -> None:
    """Shut out a paired sender, by their id."""
    Client.find(config_path).request(
        "DELETE", f"/v1/channels/{path_step(channel)}/senders/{path_step(sender)}"
    )
    click.echo("Revoked.")
