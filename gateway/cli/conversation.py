"""What a line that is typed into `chat` does, on a terminal or in a pipe."""

import re
import secrets
import shlex
from collections.abc import Callable, Iterator
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

import click
from msgspec import Struct

from gateway.client import files
from gateway.client.remote import Json, Refused, RemoteSession
from gateway.sessions.command_syntax import parse_command

_OWN_HELP = """
In this terminal:

- `/attach PATH`: add a file to your next message.
- `/save [FOLDER]`: save the files that the agent sent last.
- `/edit TEXT`: replace your last message.
- `/regenerate`: answer it again.
- `/fork [NAME]`: go on in a copy of this conversation.
"""


class Outcome(Struct, frozen=True):
    message: str | None = None
    """The id of the message that the line sent."""
    reply: str | None = None
    """In Markdown."""
    note: str | None = None
    """In plain text."""


class Conversation:
    def __init__(self, session: RemoteSession, agent: str | None, mode: str | None = None) -> None:
        self.session = session
        """`/fork` changes it."""
        self.attached: list[str] = []
        """The files for the next message."""
        self._fields = {"agent": agent, "mode": mode}

    def take(self, line: str, message: str) -> Outcome:
        """With the same id for the `message`, a second try sends nothing twice."""
        own: dict[str, Callable[[str, str], Outcome]] = {
            "/attach": self._attach,
            "/save": self._save,
            "/edit": self._edit,
            "/regenerate": self._regenerate,
            "/fork": self._fork,
        }
        name, *argument = re.split(r"\s+", line, maxsplit=1)
        if run := own.get(name.lower()):
            return run("".join(argument), message)
        if not (command := parse_command(line)):
            return self._send(line, message)
        if self.attached and command[0] in ("steer", "queue"):  # The route for commands takes no files.
            return self._send(command[1], message, mode=command[0])
        body = {"text": line, "id": message, "agent": self._fields["agent"]}
        answer = self.session.request("POST", "/commands", body)
        return Outcome(
            answer["message"], answer["reply"] + "\n" + _OWN_HELP if command[0] == "help" else answer["reply"]
        )

    def _send(self, text: str, message: str, old: Json | None = None, **fields: str) -> Outcome:
        kept = [file["id"] for file in old.get("files", ())] if old else []
        try:
            self.session.send(
                text,
                id=message,
                files=kept + self.attached,
                replaces=old and old["id"],
                **self._fields | fields,
            )
        except Refused as refusal:
            # Too many, or one that is gone. Every later message would be refused for them too.
            if self.attached and refusal.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND):
                self.attached = []
                raise click.ClickException(f"{refusal.message}. No file is attached now") from None
            raise
        self.attached = []
        return Outcome(message)

    def _attach(self, argument: str, _: str) -> Outcome:
        if not argument:
            raise click.ClickException("write /attach PATH")
        self.attached.append(files.upload(self.session.client, path := _path(argument)))
        return Outcome(note=f"{path.name} goes with your next message.")

    def _save(self, argument: str, _: str) -> Outcome:
        sent: list[Json] = []
        for message in self._newest_messages():
            if message["role"] == "assistant":
                sent[:0] = message.get("files", ())
            elif message["role"] == "user" and sent:
                break
        folder = _path(argument or ".")
        paths = [files.save(self.session.client, file["id"], file["name"], folder) for file in sent]
        return Outcome(note=f"Saved {', '.join(map(str, paths))}" if paths else "The agent has sent no file.")

    def _edit(self, text: str, message: str) -> Outcome:
        if not text:
            raise click.ClickException("write /edit and the new message")
        if not (last := next((said for said in self._newest_messages() if said["role"] == "user"), None)):
            raise click.ClickException("there is no message to edit")
        return self._send(text, message, last)

    def _regenerate(self, argument: str, message: str) -> Outcome:
        if argument:
            raise click.ClickException("write /regenerate by itself, or /edit and the new message")
        return Outcome(self.session.request("POST", "/regenerate", {"id": message})["id"])

    def _fork(self, name: str, _: str) -> Outcome:
        original, name = self.session, name or f"chat-{secrets.token_hex(3)}"
        original.request("POST", "/fork", {"to": name})
        self.session = original.client.session(name)
        return Outcome(note=f"You are now in {name}, a copy of {original.name}.")

    def _newest_messages(self) -> Iterator[Json]:
        page = self.session.request("GET", "/transcript", limit=50)
        yield from reversed(page["messages"])
        while page["next"]:
            page = self.session.request("GET", "/transcript", limit=50, before=page["next"])
            yield from reversed(page["messages"])


def _path(typed: str) -> Path:
    """A terminal quotes the path of a file that is dropped on it, and a person does not."""
    with suppress(ValueError):
        if len(words := shlex.split(typed)) == 1:
            typed = words[0]
    return Path(typed).expanduser() if typed.startswith("~/") or typed == "~" else Path(typed)
