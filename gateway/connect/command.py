"""`turnkeeper connect`."""

import os
from pathlib import Path

import click

from gateway.client.options import config_option
from gateway.config import state_folder
from gateway.config.convert import NAME
from gateway.config.server import ServerSettings
from gateway.connect.clients import CLIENTS, KEY_VARIABLE


@click.command()
@click.argument("client", type=click.Choice(list(CLIENTS)))
@click.option(
    "--agent", default="default", show_default=True, help="The agent that it is to use as its model."
)
@config_option
@click.pass_context
def connect(context: click.Context, client: str, agent: str, config_path: Path | None) -> None:
    """Print the settings that point a coding agent at the daemon."""
    if not NAME.fullmatch(agent):
        raise click.ClickException(f"--agent: {agent!r} is not an agent's name")
    server: ServerSettings = context.obj(config_path).server if config_path else ServerSettings()
    url = (
        os.environ.get("TURNKEEPER_URL", "").strip()
        or state_folder.read(server.state_dir, state_folder.URL_FILE)
        or f"http://{server.listen}"
    )
    settings = CLIENTS[client](url.rstrip("/"), agent)
    admin_key = (
        "server.admin_key" if server.admin_key else f"the one in {server.state_dir / state_folder.KEY_FILE}"
    )
    click.echo(
        f"Set {KEY_VARIABLE} to a key of the daemon, such as {admin_key}.\n{settings.where}:\n", err=True
    )
    click.echo(settings.text)
