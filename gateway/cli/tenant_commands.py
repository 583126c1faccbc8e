"""`turnkeeper tenants`."""

import json
import re
from pathlib import Path

import click

from gateway.client.options import config_option, json_option
from gateway.client.remote import Client, Json, path_step
from gateway.client.tables import print_table

_LIMITS = ("max_running_turns", "messages_per_minute", "tokens_per_day", "retention")
_LISTS = ("may_define", "hosts")
_OTHER_LIMITS = ("spend_per_day", "spend_per_month", "sender_spend_per_day", "sender_messages_per_minute")


@click.group(invoke_without_command=True)
@json_option
@config_option
@click.pass_context
def tenants(context: click.Context, as_json: bool, config_path: Path | None) -> None:
    """Manage tenants and their keys. With no command, list them."""
    if not context.invoked_subcommand:
        context.invoke(list_tenants, as_json=as_json, config_path=config_path)


@tenants.command("list")
@json_option
@config_option
def list_tenants(as_json: bool, config_path: Path | None) -> None:
    """List tenants, with the ids of their keys."""
    found = list(Client.find(config_path).pages("/v1/tenants", "tenants"))
    if as_json:
        click.echo(json.dumps({"tenants": found}))
        return
    rows = [
        [
            tenant["id"],
            ",".join(tenant["agents"]),
            *("-" if tenant[limit] is None else f"{tenant[limit]:.0f}" for limit in _LIMITS),
            ",".join(key["id"] for key in tenant["keys"]),
            " ".join(f"{limit}={tenant[limit]}" for limit in _OTHER_LIMITS if tenant.get(limit) is not None),
        ]
        for tenant in found
    ]
    print_table(
        ["TENANT", "AGENTS", "TURNS", "PER MINUTE", "TOKENS A DAY", "KEPT (S)", "KEYS", "OTHER LIMITS"], rows
    )


@tenants.command("set")
@click.argument("name")
@click.option("--agent", "agents", multiple=True, help="An agent that it may use. Repeat it for several.")
@click.option("--may-define", metavar="KIND,...|none", help="Of agents, models, mcp and channels.")
@click.option("--hosts", metavar="HOST,...|none", help="Where its own definitions may connect.")
@click.option("--max-running-turns", metavar="N|none")
@click.option("--messages-per-minute", metavar="N|none")
@click.option("--tokens-per-day", metavar="N|none")
@click.option("--spend-per-day", metavar="DOLLARS|none")
@click.option("--spend-per-month", metavar="DOLLARS|none")
@click.option("--sender-spend-per-day", metavar="DOLLARS|none")
@click.option("--sender-messages-per-minute", metavar="N|none")
@click.option("--retention", metavar="DURATION|none")
@config_option
def set_tenant(name: str, agents: tuple[str, ...], config_path: Path | None, **limits: str | None) -> None:
    """Make a tenant, or change it."""
    body: Json = {"agents": agents} if agents else {}
    for key, value in limits.items():
        if value is not None and key in _LISTS:
            body[key] = [] if value == "none" else value.replace(",", " ").split()
        elif value is not None:
            body[key] = _as_json(value)
    Client.find(config_path).request("PUT", _path(name), body)
    click.echo(f"Saved the tenant {name}.")


@tenants.command("add-key")
@click.argument("name")
@config_option
def add_key(name: str, config_path: Path | None) -> None:
    """Make a key, and print it this once."""
    key = Client.find(config_path).request("POST", f"{_path(name)}/keys")
    click.echo(f"Its id is {key['id']}. The key cannot be shown again:", err=True)
    click.echo(key["key"])


@tenants.command("revoke-key")
@click.argument("name")
@click.argument("key_id")
@config_option
def revoke_key(name: str, key_id: str, config_path: Path | None) -> None:
    """Revoke a key by its id."""
    Client.find(config_path).request("DELETE", f"{_path(name)}/keys/{path_step(key_id)}")
    click.echo("Revoked.")


@tenants.command()
@click.argument("name")
@click.confirmation_option(prompt="Erase this tenant, and all that is its own, for good?")
@config_option
def erase(name: str, config_path: Path | None) -> None:
    """Erase a tenant and all that is its own."""
    done = Client.find(config_path).request("DELETE", _path(name))["erased"]
    click.echo("Erased." if done else "Its keys are revoked, and the erasure goes on.")


def _as_json(value: str) -> object:
    if re.fullmatch(r"\d*\.\d+", value):
        return float(value)
    return None if value == "none" else int(value) if value.isdecimal() else value


def _path(tenant: str) -> str:
    return f"/v1/tenants/{path_step(tenant)}"
