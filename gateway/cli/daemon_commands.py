"""Commands that run or examine a daemon. They import it late, so that the others start quickly."""

import gc
import sys
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from gateway.client.options import config_option, json_option
from gateway.config.table import BadSetting
from gateway.sessions.plain_text import excerpt
from gateway.wiring import TOOLS, load_config


@click.command()
@config_option
@click.option("--listen", metavar="HOST:PORT", help="In place of server.listen.")
def serve(config_path: Path | None, listen: str | None) -> None:
    """Run the daemon."""
    # Reference counting frees nearly all. Collections slow the imports, and pause thousands of open turns.
    # The middle generation is kept small, since a pause grows with it.
    gc.set_threshold(20_000, 2, 150)
    from gateway import daemon
    from gateway.startup.errors import CannotStart

    config = load_config(config_path)
    try:
        if listen:
            config = replace(config, server=replace(config.server, listen=listen))
        if config_path and config.server.workers > 1:
            from gateway.workers.supervisor import supervise

            sys.exit(supervise(config, config_path))
        daemon.serve(config, config_path)
    except (BadSetting, CannotStart) as error:
        raise click.ClickException(str(error)) from None


@click.command()
@config_option
def check(config_path: Path | None) -> None:
    """Check the configuration, without connecting to anything."""
    from gateway.config.build.agents import check_agents

    check_agents(config := load_config(config_path), TOOLS)
    agents = ", ".join(
        f"{name} (model {agent.main_model})" if agent.main_model else f"{name} (engine {agent.engine})"
        for name, agent in config.agents.items()
    )
    click.echo(
        f"The {'configuration' if config_path else 'built-in configuration'} is valid. Agents: {agents}."
    )


@click.command()
@config_option
@json_option
def doctor(config_path: Path | None, as_json: bool) -> None:
    """Try the store, the sandbox, and every model, channel and MCP server for real."""
    import trio

    from gateway.cli.doctor import examine

    findings = trio.run(examine, load_config(config_path))
    if as_json:
        click.echo(msgspec.json.encode({"checks": findings}))
    else:
        for finding in findings:
            click.echo(
                f"{'ok  ' if finding.ok else 'FAIL'}  {finding.subject}: {excerpt(finding.detail, 500)}"
            )
    if failed := [finding.subject for finding in findings if not finding.ok]:
        raise click.ClickException(f"not working: {', '.join(failed)}")
