"""`turnkeeper usage`."""

import json
from pathlib import Path
from urllib.parse import urlencode

import click

from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json
from gateway.client.tables import print_table
from gateway.sessions.plain_text import excerpt


@click.command()
@click.option("--by", type=click.Choice(["model", "agent", "sender"]), help="By default, model.")
@click.option("--sender", help="Only this sender.")
@click.option("--first", metavar="YYYY-MM-DD", help="By default, 92 days ago.")
@click.option("--last", metavar="YYYY-MM-DD")
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@client_options
def usage(as_csv: bool, as_json: bool, config_path: Path | None, **options: str | None) -> None:
    """Show tokens, cost and turns by day, and what is used of each limit."""
    if as_csv and as_json:
        raise click.UsageError("give either --csv or --json")
    client, query = Client.find(config_path), {name: value for name, value in options.items() if value}
    if as_csv:
        for piece in client.download("/v1/usage?" + urlencode(query | {"format": "csv"})):
            click.echo(piece, nl=False)
        return
    report = client.request("GET", "/v1/usage", None, **query)
    while cursor := report.pop("next"):
        page = client.request("GET", "/v1/usage", None, **query, after=cursor)
        report["usage"] += page["usage"]
        report["next"] = page["next"]
    if as_json:
        click.echo(json.dumps(report))
    else:
        _print(report, query.get("by", "sender" if "sender" in query else "model"))


def _print(report: Json, by: str) -> None:
    counts = ["input", "cached_input", "output", *(() if by == "model" else ("turns",))]
    rows = [
        [row["day"], excerpt(row[by], 200), *(str(row[count]) for count in counts), _cost(row)]
        for row in report["usage"]
    ]
    print_table([name.upper() for name in ("day", by, *counts, "cost")], rows)
    for name, view in report["limits"].items():
        show = "${:,.4f}".format if "spend" in name else "{:,}".format
        used = f", of which {show(view['used'])} is used until {view['renews_on']}" if "used" in view else ""
        click.echo(f"{name}: {show(view['limit'])}{used}")


def _cost(row: Json) -> str:
    if "cost" not in row:
        return "unknown" if row["unpriced_tokens"] else "-"
    return f"${row['cost']:,.4f}" + (" and more" if row["unpriced_tokens"] else "")
