"""`turnkeeper cron`."""

from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import TextIO

import click

from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json, path_step
from gateway.client.tables import print_listing
from gateway.config.table import BadSetting
from gateway.cron.schedule import check_schedule, coming_times, read_time
from gateway.cron.settings import Schedule


@click.group()
def cron() -> None:
    """Manage scheduled agents."""


@cron.command()
@click.argument("name")
@click.argument("prompt")
@click.option("--cron", "expression", help='Five fields, such as "0 9 * * 1-5".')
@click.option("--timezone", help="For --cron. By default, UTC.")
@click.option("--every", help='An interval, such as "15m".')
@click.option("--at", help="One time, with its offset.")
@click.option("--trigger", type=click.Choice(["standard", "github"]), help="Take events that are signed so.")
@click.option("--secret-file", type=click.File(), help="Holds the secret for --trigger. - is standard input.")
@click.option("--agent")
@click.option("--session", help="Run in this session, not in a fresh one each time.")
@click.option("--deliver", metavar="CHANNEL[:CHAT]")
@click.option("--catch-up", type=click.Choice(["once", "skip"]))
@click.option("--timeout")
@click.option("--jitter")
@client_options
def add(
    name: str,
    prompt: str,
    deliver: str | None,
    trigger: str | None,
    secret_file: TextIO | None,
    config_path: Path | None,
    **options: str | None,
) -> None:
    """Make or replace a job."""
    given = {key.replace("expression", "cron"): value for key, value in options.items() if value is not None}
    schedule = {key: given.pop(key) for key in ("cron", "timezone", "every", "at") if key in given}
    body: Json = {"schedule": schedule or None, "prompt": prompt, **given}
    if trigger:
        body["trigger"] = {"scheme": trigger, "secret": secret_file and secret_file.read().strip()}
    elif secret_file:
        raise click.UsageError("--secret-file needs --trigger.")
    if deliver:
        channel, _, chat = deliver.partition(":")
        body["deliver"] = {"channel": channel, "to": chat or None}
    click.echo(f"Saved. {_outlook(_request(config_path, 'PUT', name, body=body))}")


@cron.command("list")
@json_option
@client_options
def list_jobs(as_json: bool, config_path: Path | None) -> None:
    """List jobs."""
    found = list(Client.find(config_path).pages("/v1/jobs", "jobs"))
    for job in [] if as_json else found:
        job["schedule"] = " ".join(f"{key} {value}" for key, value in job.get("schedule", {}).items())
        job["trigger"] = job.get("trigger", {}).get("scheme")
    print_listing(
        "jobs",
        found,
        ["name", "schedule", "next_due", "paused", "failures", "trigger", "queued", "prompt"],
        as_json=as_json,
    )


@cron.command()
@click.argument("name")
@json_option
@client_options
def runs(name: str, as_json: bool, config_path: Path | None) -> None:
    """List a job's latest runs."""
    found = _request(config_path, "GET", name, "/runs")["runs"]
    print_listing(
        "runs",
        found,
        ["due", "status", "exit_reason", "can_complete", "delivery", "session", "id"],
        as_json=as_json,
    )


@cron.command()
@click.argument("name")
@click.option("--input", "text", help="Data for the run, which then waits for its turn.")
@click.option("--id", "event_id", help="A second run with this id adds nothing.")
@client_options
def run(name: str, text: str | None, event_id: str | None, config_path: Path | None) -> None:
    """Run a job now."""
    started = _request(config_path, "POST", name, "/runs", {"input": text, "id": event_id})
    click.echo(
        f"The run is {started['status']}" + (f", in {started['session']}." if started["session"] else ".")
    )


@cron.command()
@click.argument("name")
@client_options
def pause(name: str, config_path: Path | None) -> None:
    """Stop a job from firing."""
    _request(config_path, "POST", name, "/pause")
    click.echo("Paused.")


@cron.command()
@click.argument("name")
@client_options
def resume(name: str, config_path: Path | None) -> None:
    """Let a paused job fire again."""
    job = _request(config_path, "POST", name, "/resume")
    has_passed = "schedule" in job and not job["next_due"]
    click.echo("Resumed, but its one time has passed." if has_passed else f"Resumed. {_outlook(job)}")


@cron.command()
@click.argument("name")
@client_options
def remove(name: str, config_path: Path | None) -> None:
    """Remove a job."""
    _request(config_path, "DELETE", name)
    click.echo("Removed.")


@cron.command("next")
@click.argument("expression")
@click.option("--timezone", default="UTC")
@click.option("--after", help="A time with its offset. By default, now.")
@click.option("--count", type=click.IntRange(1, 100_000), default=5)
def next_times(expression: str, timezone: str, after: str | None, count: int) -> None:
    """Print an expression's coming times. It needs no daemon."""
    try:
        start = read_time("--after", after) if after else datetime.now(UTC)
        check_schedule(schedule := Schedule(cron=expression, timezone=timezone), start)
    except BadSetting as error:
        raise click.ClickException(str(error).removeprefix("schedule.")) from None
    for time in islice(coming_times(schedule, start), count):
        click.echo(time.isoformat())


def _outlook(job: Json) -> str:
    if "schedule" in job:
        return f"It is next due at {job['next_due']}."
    return "It has no schedule, and runs " + ("for each event." if "trigger" in job else "on request.")


def _request(
    config_path: Path | None, method: str, name: str, path: str = "", body: Json | None = None
) -> Json:
    return Client.find(config_path).request(method, f"/v1/jobs/{path_step(name)}{path}", body)
