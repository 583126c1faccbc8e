"""Files between the user's disk and a daemon."""

from itertools import count
from pathlib import Path
from typing import BinaryIO

import click

from actors.files.names import safe_name
from gateway.client.remote import Client, Json, path_step


def upload(client: Client, path: Path) -> str:
    """Gives its id."""
    try:
        with path.open("rb") as file:
            return str(client.upload("/v1/files", (path.name.encode(errors="replace").decode(), file))["id"])
    except OSError as error:
        raise click.ClickException(f"{path}: {error.strerror}") from None


def save(client: Client, file: str, name: str, folder: Path) -> Path:
    """Under a name that overwrites nothing. A download that breaks off leaves nothing."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path, opened = _create(folder / safe_name(name))
        try:
            with opened:
                opened.writelines(client.download("/v1/files/" + path_step(file)))
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise click.ClickException(f"{folder}: {error.strerror}") from None
    return path


def _create(wanted: Path) -> tuple[Path, BinaryIO]:
    path = wanted
    for number in count(2):
        try:
            return path, path.open("xb")
        except FileExistsError:
            path = wanted.with_stem(f"{wanted.stem} ({number})")
    raise AssertionError("counting never ends")


def notes_on(event: Json) -> list[str]:
    """What became of a message's files, if its sender needs to know."""
    files = event.get("files", ())
    heard = [f"Heard: {event.get('text', '')}"] if any("transcribed" in file for file in files) else []
    return [*heard, *(f"{file['name']}: {file['notice']}" for file in files if "notice" in file)]
