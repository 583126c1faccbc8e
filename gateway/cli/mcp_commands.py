"""`turnkeeper mcp`. It imports the MCP SDK late, so that other commands start quickly."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.client.options import config_option
from gateway.config.convert import did_you_mean
from gateway.config.table import DEFAULT_TENANT
from gateway.wiring import load_config

if TYPE_CHECKING:
    from actors.tools.mcp.oauth import Login

_tenant_option = click.option("--tenant", default=DEFAULT_TENANT, help="Whose, if the url has {tenant}.")


@click.group()
def mcp() -> None:
    """Log in to MCP servers that want OAuth."""


@mcp.command()
@click.argument("name")
@click.option("--no-browser", is_flag=True, help="Only print the address to open.")
@_tenant_option
@config_option
def login(name: str, no_browser: bool, tenant: str, config_path: Path | None) -> None:
    """Log in to the server [mcp.NAME]. A running daemon needs no restart."""

    async def show(url: str) -> None:
        click.echo(f"Open this in a browser: {url}")

    _run(config_path, name, tenant, lambda login: login.log_in(show if no_browser else None))
    click.echo(f"Logged in to {name}.")


@mcp.command()
@click.argument("name")
@_tenant_option
@config_option
def logout(name: str, tenant: str, config_path: Path | None) -> None:
    """Forget the tokens for the server [mcp.NAME]."""
    _run(config_path, name, tenant, lambda login: login.log_out())
    click.echo(f"Logged out of {name}.")


def _run(
    config_path: Path | None, name: str, tenant: str, action: Callable[["Login"], Awaitable[None]]
) -> None:
    config = load_config(config_path)
    if name not in config.mcp:
        raise click.ClickException(f"there is no [mcp.{name}]{did_you_mean(name, list(config.mcp))}")
    import trio
    from mcp.client.oauth import OAuthError, PreRegistrationRequiredError

    from gateway.config.build.mcp import endpoint

    server = endpoint(config, name).for_tenant(tenant)
    if not (server.login and server.login.needs_a_person):
        raise click.ClickException(
            f"mcp.{name} takes no login: it has a command, an Authorization header or client credentials"
        )
    try:
        trio.run(action, server.login)
    except PreRegistrationRequiredError as error:
        raise click.ClickException(
            f"register a client at {error.issuer},"
            f" then set issuer, client_id and redirect_uri in [mcp.{name}.oauth]"
        ) from None
    except OAuthError as error:
        raise click.ClickException(f"{name}: {server.hide_secrets(str(error))}") from None
