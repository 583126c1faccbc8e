"""`turnkeeper config`."""

import json
import tomllib
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import get_args

import click

from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json, Refused, path_step
from gateway.client.tables import print_table
from gateway.config.convert import ConfigError, did_you_mean, escape_variables, expand, named_tables
from gateway.config.load import read_text
from gateway.config.ownership import Key, Kind
from gateway.sessions.plain_text import excerpt

_KINDS: tuple[str, ...] = get_args(Kind)


@click.group(invoke_without_command=True)
@json_option
@client_options
@click.pass_context
def config(context: click.Context, as_json: bool, config_path: Path | None) -> None:
    """Manage a tenant's own agents, models, MCP servers and channels. With no command, list them."""
    if not context.invoked_subcommand:
        context.invoke(list_definitions, kind=None, as_json=as_json, config_path=config_path)


@config.command("list")
@click.argument("kind", type=click.Choice(_KINDS), required=False)
@json_option
@client_options
def list_definitions(kind: str | None, as_json: bool, config_path: Path | None) -> None:
    """List them, with why any is not in force. --json gives their settings too."""
    client = Client.find(config_path)
    found = {one: client.request("GET", f"/v1/config/{one}")[one] for one in ([kind] if kind else _KINDS)}
    if as_json:
        click.echo(json.dumps(found))
        return
    rows = [
        [kind, one["name"], str(one["version"]), excerpt(one["problem"] or one["failure"] or "in force", 400)]
        for kind, definitions in found.items()
        for one in definitions
    ]
    print_table(["KIND", "NAME", "VERSION", "STATE"], rows)


@config.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@client_options
def apply(file: Path, config_path: Path | None) -> None:
    """Save each table of a TOML file, such as [agents.NAME]. ${NAME} is read from this shell."""
    try:
        definitions = _read(file)
    except ConfigError as error:
        raise click.ClickException(str(error)) from None
    client = Client.find(config_path)
    for done, key in enumerate(order := _in_order(definitions)):
        try:
            saved = client.request("PUT", _path(key), definitions[key])
        except Refused as refusal:
            rest = f" Not tried: {', '.join(map(str, order[done + 1 :]))}." if order[done + 1 :] else ""
            raise click.ClickException(f"{key} was not saved: {str(refusal).rstrip('.')}.{rest}") from None
        click.echo(f"{key} is at version {saved['version']}.")


@config.command()
@click.argument("kind", type=click.Choice(_KINDS))
@click.argument("name")
@client_options
def remove(kind: str, name: str, config_path: Path | None) -> None:
    """Remove one, unless another or a job uses it."""
    Client.find(config_path).request("DELETE", _path(Key(kind, name)))
    click.echo(f"Removed {kind}.{name}.")


def _path(key: Key) -> str:
    return f"/v1/config/{key.kind}/{path_step(key.name)}"


def _read(file: Path) -> dict[Key, Json]:
    text = read_text(file)
    try:
        sections = tomllib.loads(text)
        for kind in (kind for kind in sections if kind not in _KINDS):
            raise ConfigError(f"{kind}: a tenant cannot define this{did_you_mean(kind, list(_KINDS))}")
        definitions = {
            Key(kind, name): {
                key: _as_text(expand(value, f"{kind}.{name}.{key}")) for key, value in table.items()
            }
            for kind, tables in sections.items()
            for name, table in named_tables(tables, kind).items()
        }
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise ConfigError(f"{file}: not valid TOML: {error}") from None
    except ConfigError as error:
        raise ConfigError(f"{file}: {error}") from None
    if not definitions:
        raise ConfigError(f"{file}: it defines nothing. Add a table such as [agents.NAME]")
    return definitions


def _as_text(value: object) -> object:
    """What this shell has expanded must not look like a variable to the daemon."""
    match value:
        case str():
            return escape_variables(value)
        case list():
            return list(map(_as_text, value))
        case dict():
            return {name: _as_text(inner) for name, inner in value.items()}
    return value


def _in_order(definitions: dict[Key, Json]) -> list[Key]:
    """Each after those that it names."""

    def needs(key: Key) -> Iterator[Key]:
        fallbacks = definitions[key].get("fallback")
        names = [definitions[key].get("extends"), *(fallbacks if isinstance(fallbacks, list) else ())]
        for other in definitions:
            if _KINDS.index(other.kind) < _KINDS.index(key.kind) or (
                other.kind == key.kind and other.name in names
            ):
                yield other

    try:
        return list(TopologicalSorter({key: list(needs(key)) for key in definitions}).static_order())
    except CycleError as error:
        circle = " -> ".join(map(str, error.args[1]))
        raise click.ClickException(f"these refer to each other in a circle: {circle}") from None
