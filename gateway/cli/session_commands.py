"""Commands that talk to a running daemon about its sessions."""

import json
import secrets
import sys
from itertools import islice
from pathlib import Path
from typing import get_args

import click

from actors.session.core.mail import Mode
from gateway.cli.conversation import Conversation
from gateway.client import files
from gateway.client.options import client_options, json_option
from gateway.client.remote import Client, Json, RemoteSession, path_step
from gateway.client.tables import print_table
from gateway.sessions.plain_text import harmless
from gateway.sessions.story import describe, tell

WAIT_FOR_DAEMON_S = 30
agent_option = click.option("--agent", help="The agent, if this creates the session.")
save_option = click.option(
    "--save",
    "save_to",
    type=click.Path(file_okay=False, path_type=Path),
    help="Save the files that the agent sends in this folder.",
)


@click.command()
@click.argument("session", required=False)
@click.option("--continue", "-c", "continues", is_flag=True, help="Go on with the most recent conversation.")
@save_option
@agent_option
@client_options
def chat(
    session: str | None, continues: bool, save_to: Path | None, agent: str | None, config_path: Path | None
) -> None:
    """Talk to an agent, by default in the session "chat". You can type while it answers."""
    if session and continues:
        raise click.UsageError("give either SESSION or --continue")
    client = Client.find(config_path)
    target = client.session(_most_recent(client, agent) if continues else session or "chat")
    if sys.stdin.isatty() and sys.stdout.isatty():
        from gateway.cli.chat import Chat

        Chat(Conversation(target, agent), save_to).run()
        return
    conversation = Conversation(target, agent, "queue")
    for line in filter(None, map(str.strip, sys.stdin)):
        after = conversation.session.state()["last_seq"]
        outcome = conversation.take(line, secrets.token_hex(10))
        if outcome.message:
            _show_turn(conversation.session, outcome.message, after, save_to)
        elif said := outcome.reply or outcome.note:
            click.echo(harmless(said), err=not outcome.reply)


@click.command()
@click.argument("session")
@click.argument("text", default="")
@click.option(
    "--file",
    "-f",
    "paths",
    multiple=True,
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Attach this file. It may be given several times.",
)
@save_option
@click.option("--mode", type=click.Choice(get_args(Mode)), help="What to do if the session is busy.")
@click.option("--id", "message_id", help="Makes sending the message again harmless.")
@click.option("--no-wait", is_flag=True, help="Print the message's id once it is stored, not the answer.")
@agent_option
@json_option
@client_options
def send(
    session: str,
    text: str,
    paths: tuple[Path, ...],
    save_to: Path | None,
    mode: str | None,
    message_id: str | None,
    no_wait: bool,
    agent: str | None,
    as_json: bool,
    config_path: Path | None,
) -> None:
    """Send TEXT ("-" for standard input) and print the answer."""
    if not (text or paths):
        raise click.UsageError("give TEXT, or --file")
    if no_wait and save_to:
        raise click.UsageError("--save needs the answer, so it cannot go with --no-wait")
    target = Client.find(config_path).session(session)
    text = sys.stdin.read() if text == "-" else text
    attached = [files.upload(target.client, path) for path in paths]
    after = 0 if no_wait else target.state()["last_seq"]
    sent = target.send(text, files=attached, mode=mode, id=message_id, agent=agent)
    if no_wait:
        click.echo(json.dumps({"id": sent}) if as_json else sent)
    else:
        _show_turn(target, sent, after, save_to, as_json=as_json)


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
@click.option("--state", type=click.Choice(["idle", "waiting", "running", "busy"]))
@click.option("--owner")
@click.option("--agent")
@click.option("--kind", type=click.Choice(["chat", "job", "delegate", "completion"]))
@click.option(
    "--ending",
    type=click.Choice(["completed", "failed", "interrupted", "terminated"]),
    help="Of the last turn.",
)
@click.option("--search", metavar="TEXT", help="A part of the name or title, in any case. Implies --recent.")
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
            harmless(s.get("owner") or "-"),
            harmless(s.get("title") or "-"),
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


def _most_recent(client: Client, agent: str | None) -> str:
    """One that has an owner is somebody else's, since the commands name no sender."""
    query = {"order": "recent", "kind": "chat"} | ({"agent": agent} if agent else {})
    for found in client.pages("/v1/sessions", "sessions", **query):
        if not found["owner"]:
            return str(found["id"])
    raise click.ClickException("there is no conversation to continue")


def _show_turn(
    session: RemoteSession, message: str, after: int, save_to: Path | None, *, as_json: bool = False
) -> None:
    ended = _ending_for(session, message, after)
    try:
        for event in session.events(ended["first_seq"] - 1, ended["seq"]):
            for note in _notes_on_files(session.client, event, save_to):
                click.echo(harmless(note), err=True)
    finally:
        _print_answer(ended, as_json=as_json)


def _notes_on_files(client: Client, event: Json, save_to: Path | None) -> list[str]:
    if event["type"] != "file.sent":
        return files.notes_on(event)
    if save_to:
        return [f"Saved {files.save(client, event['file'], event['name'], save_to)}"]
    return [f"{describe(event)} To save it, write /save in 'turnkeeper chat'."]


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
