"""Replays what a path holds: one run in detail, or many in sum."""

import sys
from collections.abc import Iterable
from itertools import chain, islice
from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from gateway.replay import report
from gateway.replay.decisions import Options, decide
from gateway.replay.report import printable
from gateway.replay.runs import SUFFIXES, Run, Unreadable, is_collection, runs_in, sources_in
from gateway.replay.summary import Summary


def replay_path(path: Path, options: Options, as_json: bool) -> None:
    if is_collection(path):
        if not (sources := sources_in(path)):
            raise click.ClickException(
                _complaint(Unreadable(str(path), f"it has no {', '.join(SUFFIXES)} file"))
            )
        _sum_up(
            [runs_in(source) if isinstance(source, Path) else [source] for source in sources],
            options,
            as_json,
        )
        return
    runs = runs_in(path)
    match list(islice(runs, 2)):
        case [Unreadable() as unreadable]:
            raise click.ClickException(_complaint(unreadable))
        case [Run() as run]:
            _warn(run)
            (report.print_json if as_json else report.print_text)(decide(run.recording, options))
        case several:
            _sum_up([chain(several, runs)], options, as_json)


def _sum_up(sources: list[Iterable[Run | Unreadable]], options: Options, as_json: bool) -> None:
    summary = Summary()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    console = Console(stderr=True, soft_wrap=True)
    with Progress(*columns, console=console, transient=True, disable=not sys.stderr.isatty()) as progress:
        files = progress.add_task("", total=len(sources) if len(sources) > 1 else None)
        for source in sources:
            for run in source:
                _warn(run)
                if isinstance(run, Run):
                    summary.add(run.name, decide(run.recording, options))
                else:
                    summary.unreadable.append(run)
                progress.update(files, description=f"{summary.runs} runs")
            progress.advance(files)
    (summary.print_json if as_json else summary.print_text)()
    if not summary.runs:
        raise click.ClickException("no run could be read")


def _warn(run: Run | Unreadable) -> None:
    # Not click.echo, which would write past the progress bar's hold on stderr.
    if isinstance(run, Unreadable):
        print(f"Warning: {_complaint(run)}", file=sys.stderr)
    elif run.warning:
        print(f"Warning: {printable(run.name, 4096)}: {printable(run.warning, 300)}", file=sys.stderr)


def _complaint(unreadable: Unreadable) -> str:
    return f"cannot read {printable(unreadable.name, 4096)}: {printable(unreadable.cause, 500)}"
