"""Commands that work on the store itself. They import it late, so that the others start quickly."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from gateway.client.options import config_option
from gateway.config.schema import StoreSettings
from gateway.wiring import load_config

if TYPE_CHECKING:
    from persistence.backup.lines import Progress

PROGRESS_INTERVAL_S = 2
_GZIP = b"\x1f\x8b"


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@config_option
def backup(file: Path, config_path: Path | None) -> None:
    """Save the whole store to FILE. The daemon may be running."""
    config = load_config(config_path)
    if (database := config.store_settings.sqlite_path) and not database.exists():
        raise click.ClickException(f"there is no store at {database}")
    with suppress(FileNotFoundError), file.open("rb") as existing:
        if existing.read(len(_GZIP)) not in (_GZIP, b""):
            raise click.ClickException(f"{file} exists and is not a backup, so it is left as it is")
    click.echo(
        f"Saved {_transfer(_back_up, config.store_settings, file)} sessions and other actors to {file}."
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@config_option
def restore(file: Path, config_path: Path | None) -> None:
    """Load FILE into an empty store, which no daemon may be using."""
    count = _transfer(_restore, load_config(config_path).store_settings, file)
    click.echo(f"Restored {count} sessions and other actors.")


async def _back_up(settings: StoreSettings, file: Path, progress: Progress) -> int:
    from gateway.config.build.store import open_store
    from persistence.backup.save import back_up

    async with open_store(settings, migrate=False) as store:
        return await back_up(store, file, progress)


async def _restore(settings: StoreSettings, file: Path, progress: Progress) -> int:
    from gateway.config.build.store import open_store
    from persistence.backup.restore import require_empty
    from persistence.backup.restore import restore as restore_store

    async with open_store(settings, migrate=False) as store:
        await require_empty(store)  # So that a store named by mistake is not migrated.
    async with open_store(settings) as store:
        return await restore_store(store, file, progress)


def _transfer(
    move: Callable[[StoreSettings, Path, Progress], Awaitable[int]], settings: StoreSettings, file: Path
) -> int:
    import trio

    from persistence.backup.restore import BadBackup

    reported_at = time.monotonic()

    def report(actors: int) -> None:
        nonlocal reported_at
        if time.monotonic() - reported_at >= PROGRESS_INTERVAL_S:
            reported_at = time.monotonic()
            click.echo(f"{actors} so far ...", err=True)

    try:
        return trio.run(move, settings, file, report)
    except BadBackup as error:
        raise click.ClickException(str(error)) from None
