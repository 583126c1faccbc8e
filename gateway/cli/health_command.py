"""`turnkeeper health`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json
from gateway.client.tables import print_table
from gateway.sessions.plain_text import excerpt


@click.command()
@click.option("--all", "of_all", is_flag=True, help="With the admin key: affected tenants and lost nodes.")
@json_option
@client_options
def health(of_all: bool, as_json: bool, config_path: Path | None) -> None:
    """Show what is wrong, what waits and what runs. It exits 1 if anything is failing."""
    client = Client.find(config_path)
    if of_all:
        tenants = list(client.pages("/v1/health/tenants", "tenants"))
        report: Json = {"tenants": tenants, "nodes": client.request("GET", "/v1/nodes")["nodes"]}
        rows = list(_of_all(report))
    else:
        rows = list(_of_tenant(report := client.request("GET", "/v1/health")))
    if as_json:
        click.echo(json.dumps(report))
    elif rows:
        print_table(["STATE", "WHAT", "WHY"], [[excerpt(cell, 400) for cell in row] for row in rows])
    else:
        click.echo("Nothing is wrong.")
    sys.exit(any(state == "failing" for state, *_ in rows))


def _of_tenant(report: Json) -> Iterator[tuple[str, str, str]]:
    for problem in report["problems"]:
        what = " ".join(filter(None, (problem["kind"], problem["name"], problem.get("to"))))
        jobs = f" (jobs: {', '.join(problem['jobs'])})" if "jobs" in problem else ""
        yield problem["severity"], what, problem["cause"] + jobs
    for field, awaited in (("approvals", "approval"), ("calls", "the caller's result")):
        for wait in report[field]:
            yield "waiting", f"session {wait['session']['id']}", f"for {awaited} of {wait['tool']}"
    for session in report["running"]:
        yield "running", f"session {session['id']}", f"turn {session['turn']}"
    for field in ("approvals", "calls", "running"):
        if more := report["counts"][field] - len(report[field]):
            yield "", field, f"{more} more"
    for session in report["endings"]:
        ending = session["last_ending"]
        yield ending["status"], f"session {session['id']}", ending["source"] or ending["exit_reason"]


def _of_all(report: Json) -> Iterator[tuple[str, str, str]]:
    for node in report["nodes"]:
        if node["state"] == "lost":
            yield "failing", f"node {node['name']}", f"it is lost, and was last seen at {node['seen_at']}"
        elif node["shares_name"]:
            yield "warning", f"node {node['name']}", f"another has the name of this one, at {node['address']}"
    for one in report["tenants"]:
        counts = ", ".join(f"{kind}: {count}" for kind, count in one["problems"].items())
        yield one["severity"], f"tenant {one['tenant']}", counts
