"""`turnkeeper channels` and `turnkeeper deliveries`."""

from pathlib import Path
from typing import get_args

import click

from gateway.channels.channel import DeliveryState
from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, path_step
from gateway.client.tables import print_listing, print_table
from gateway.sessions.plain_text import excerpt


@click.group(invoke_without_command=True)
@json_option
@client_options
@click.pass_context
def channels(context: click.Context, as_json: bool, config_path: Path | None) -> None:
    """List channels with their health, and the people who are paired or wait to be."""
    if context.invoked_subcommand:
        return
    found = Client.find(config_path).request("GET", "/v1/channels")["channels"]
    print_listing("channels", found, ["name", "type", "tenant", "state", "node", "detail"], as_json=as_json)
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
    if people and not as_json:
        click.echo()
        print_table(["CHANNEL", "SENDER", "NAME", "ACCESS"], people)


@channels.command()
@click.argument("code")
@client_options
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
@client_options
def revoke(channel: str, sender: str, config_path: Path | None) -> None:
    """Shut out a paired sender, by their id."""
    Client.find(config_path).request(
        "DELETE", f"/v1/channels/{path_step(channel)}/senders/{path_step(sender)}"
    )
    click.echo("Revoked.")


@click.command()
@click.option("--state", type=click.Choice(get_args(DeliveryState)))
@click.option("--retry", metavar="ID", help="Send this one again.")
@json_option
@client_options
def deliveries(state: str | None, retry: str | None, as_json: bool, config_path: Path | None) -> None:
    """List the outbox's deliveries, or send one again."""
    client = Client.find(config_path)
    if retry:
        client.request("POST", f"/v1/deliveries/{path_step(retry)}/retry")
        click.echo("Queued.")
        return
    found = list(client.pages("/v1/deliveries", "deliveries", **({"state": state} if state else {})))
    print_listing(
        "deliveries",
        found,
        ["id", "channel", "to", "state", "attempts", "job", "error", "replaced_by"],
        as_json=as_json,
    )
