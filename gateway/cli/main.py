"""The entry point. A user's mistake ends here, as one short message."""

import click

from gateway.cli.daemon_commands import check, doctor, serve
from gateway.cli.health_command import health
from gateway.cli.mcp_commands import mcp
from gateway.cli.session_commands import chat, rescore, send, sessions, stop, why
from gateway.cli.store_commands import backup, restore
from gateway.cli.tenant_commands import tenants
from gateway.cli.usage_command import usage
from gateway.config.convert import ConfigError
from gateway.wiring import LEAVES, load_config
from persistence.errors import IncompatibleStore, StoreUnavailable


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (ConfigError, IncompatibleStore, StoreUnavailable, OSError, UnicodeError) as error:
            raise click.ClickException(str(error)) from None


@click.group(
    cls=_Commands,
    commands=[
        serve,
        check,
        doctor,
        health,
        chat,
        send,
        stop,
        sessions,
        why,
        mcp,
        tenants,
        usage,
        rescore,
        backup,
        restore,
        *(command for leaf in LEAVES for command in leaf.commands),
    ],
    context_settings={"help_option_names": ["-h", "--help"], "obj": load_config},
)
@click.version_option(package_name="turnkeeper")
def main() -> None:
    """A messaging gateway for LLM agents."""
