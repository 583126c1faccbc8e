"""Prints a listing in columns."""

import json

import click

from gateway.client.remote import Json
from gateway.sessions.plain_text import excerpt


def print_table(header: list[str], rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for row in (header, *rows):
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def print_listing(name: str, found: list[Json], columns: list[str], *, as_json: bool) -> None:
    if as_json:
        click.echo(json.dumps({name: found}))
        return
    rows = [
        [
            "-" if one.get(key) is None else excerpt(str(one[key]), 40 if key == "prompt" else 400)
            for key in columns
        ]
        for one in found
    ]
    print_table([column.upper() for column in columns], rows)
