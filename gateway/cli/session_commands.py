"""Commands that talk to a running daemon about its sessions."""

import json
import sys
from itertools import islice
from pathlib import Path
from typing import get_args

import click

from actors.session.core.mail import Mode
from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json, RemoteSession, path_step
from gateway.client.tables import print_table
from gateway.sessions.command_syntax import parse_command
from gateway.sessions.plain_text import harmless
from gateway.sessions.story import describe, tell

WAIT_FOR_DAEMON_S = 30
agent_option = click.option("--agent", help="The agent, if this creates the session.")


@click.command()
@click.argument("session", default="chat")
@agent_option
@client_options
def chat(session: str, agent: str | None, config_path: Path | None) -> None:
    """Talk to an agent. You can type while it answers."""
    target = Client.find(config_path).session(session)
    if sys.stdin.isatty() and sys.stdout.isatty():
        from gateway.cli.chat import Chat

        Chat(target, agent).run()
        return
    for line in filter(str.strip, sys.stdin):
        if not parse_command(line):
            _print_answer(_ask(target, line.strip(), mode="queue", agent=agent))
            continue
        after = target.state()["last_seq"]
        response = target.request("POST", "/commands", {"text": line, "agent": agent})
        if response["message"]:
            _print_answer(_ending_for(target, response["message"], after))
        elif response["reply"]:
            click.echo(harmless(response["reply"]))


@click.command()
@click.argument("session")
@click.argument("text")
@click.option("--mode", type=click.Choice(get_args(Mode)), help="What to do if the session is busy.")
@click.option("--id", "message_id", help="Makes sending the message again harmless.")
@click.option("--no-wait", is_flag=True, help="Print the message's id once it is stored, not the answer.")
@agent_option
@json_option
@client_options
def send(
    session: str,
    text: str,
    mode: str | None,
    message_id: str | None,
    no_wait: bool,
    agent: str | None,
    as_json: bool,
    config_path: Path | None,
) -> None:
    """Send TEXT ("-" for standard input) and print the answer."""
    target = Client.find(config_path).session(session)
    text = sys.stdin.read() if text == "-" else text
    if no_wait:
        sent = target.send(text, mode=mode, id=message_id, agent=agent)
        click.echo(json.dumps({"id": sent}) if as_json else sent)
    else:
        _print_answer(_ask(target, text, mode=mode, id=message_id, agent=agent), as_json=as_json)


@click.command()
@click.argument("session")
@click.option("--keep-pending", is_flag=True, help="Let waiting messages run.")
@click.option("--turn", help="Stop only this turn.")
@client_options
def stop(session: str, keep_pending: bool, turn: str | None, config_path: Path | None) -> None:
    """Stop a session's turn, and drop its waiting messages."""
    Client.find(config_path).session(session).request(
        "POST", "/stop", {"keep_pending": keep_pending, "turn": turn}
    )
    click.echo("The stop is on record.")


@click.command()
@click.option("--recent", is_flag=True, help="The most recent first, and not by name.")
@click.option("--state", type=click.Choice(["idle", "waiting", "running"]))
@click.option("--owner")
@click.option("--agent")
@click.option("--kind", type=click.Choice(["chat", "job", "delegate", "completion"]))
@click.option("--limit", type=click.IntRange(1), help="List at most so many.")
@json_option
@client_options
def sessions(
    recent: bool, limit: int | None, as_json: bool, config_path: Path | None, **filters: str | None
) -> None:
    """List sessions."""
    query = {
        name: value for name, value in (filters | {"order": "recent" if recent else None}).items() if value
    }
    found = list(islice(Client.find(config_path).pages("/v1/sessions", "sessions", **query), limit))
    if as_json:
        click.echo(json.dumps({"sessions": found}))
        return
    rows = [
        [
            s["id"],
            s["agent"],
            s["state"],
            str(s["pending"]),
            s["updated_at"][:19] + "Z",
            harmless(s["owner"] or "-"),
            harmless(s["title"] or "-"),
        ]
        for s in found
    ]
    print_table(["SESSION", "AGENT", "STATE", "PENDING", "UPDATED", "OWNER", "TITLE"], rows)


@click.command()
@click.argument("session")
@click.argument("turn", required=False)
@json_option
@client_options
def why(session: str, turn: str | None, as_json: bool, config_path: Path | None) -> None:
    """Tell a turn's story: what came in, what ran, and who ended it. By default, the latest turn's."""
    events = Client.find(config_path).session(session).turn_events(turn)
    click.echo(json.dumps({"events": events}) if as_json else "\n".join(tell(events)))


@click.command()
@click.argument("session", required=False)
@click.argument("turn", required=False)
@json_option
@client_options
def rescore(session: str | None, turn: str | None, as_json: bool, config_path: Path | None) -> None:
    """Run the present scorers on a turn, on a session's turns, or on all."""
    client, results = Client.find(config_path), []
    for name in [session] if session else [found["id"] for found in client.pages("/v1/sessions", "sessions")]:
        target = client.session(name)
        events = [] if turn else target.events(0, target.request("GET")["last_seq"])
        for ended in [turn] if turn else [event["turn"] for event in events if event["type"] == "turn.ended"]:
            result = target.request("POST", f"/turns/{path_step(ended)}/rescore")
            results.append({"session": name, **result})
            if not as_json:
                outcome = result["reason"] or json.dumps(result["scores"])
                click.echo(f"{name} {ended} {result['status']}: {outcome}")
    if as_json:
        click.echo(json.dumps({"turns": results}))


def _ask(session: RemoteSession, text: str, **fields: str | None) -> Json:
    after = session.state()["last_seq"]
    return _ending_for(session, session.send(text, **fields), after)


def _ending_for(session: RemoteSession, message: str, after: int) -> Json:
    """Waits for the ending of the turn that reads the message."""
    receipt = session.request("GET", "/messages/" + path_step(message))
    if receipt["state"] == "dropped":
        raise click.ClickException(f"the message was dropped ({receipt['reason']})")
    turn = receipt.get("turn")
    if turn and (record := session.request("GET", f"/turns/{turn}"))["status"] != "running":
        return record
    for event in session.follow(after, lambda away_s: away_s < WAIT_FOR_DAEMON_S):
        if event["type"] == "message.dropped" and event["message"] == message:
            raise click.ClickException(str(describe(event)))
        if event["type"] == "message.applied" and event["message"] == message:
            turn = event["turn"]
        if event["type"] == "approval.requested":
            click.echo(f"{describe(event)} Answer it in 'turnkeeper chat {session.name}'.", err=True)
        if event["type"] == "turn.ended" and event["turn"] == turn:
            return event
    raise AssertionError("following never ends by itself")


def _print_answer(ended: Json, *, as_json: bool = False) -> None:
    if as_json:
        click.echo(json.dumps(ended))
    elif ended["text"]:
        click.echo(harmless(ended["text"]))
    if ended["status"] != "completed":
        raise click.ClickException(harmless(ended.get("notice") or ended["exit_reason"]))
    if "notice" in ended:
        click.echo(harmless(ended["notice"]), err=True)
