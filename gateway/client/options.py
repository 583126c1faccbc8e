"""Options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., None])

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="TURNKEEPER_CONFIG",
    help="The daemon's TOML file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def client_options(command: Command) -> Command:
    """For a command that acts for a tenant. `Client.find` picks up the choice."""

    def remember(context: click.Context, _: click.Parameter, tenant: str | None) -> None:
        if tenant:
            context.meta["tenant"] = tenant

    tenant_option = click.option(
        "--tenant", expose_value=False, callback=remember, help="With the admin key: act for this tenant."
    )
    return config_option(tenant_option(command))
