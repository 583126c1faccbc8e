"""Finds the runs in a file or a folder."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from gateway.replay.formats import openhands, openhands_sdk
from gateway.replay.formats.table import FORMATS, MESSAGES, Format, format_of
from gateway.replay.json_files import CUT_SHORT, Record, records_in
from gateway.replay.recording import Log, RecordedCall, RecordedResult, Recording, UnreadableRecording

SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_LINES_TO_RECOGNISE = 100
_KEYS_OF_EVENTS = ("trajectory", "messages", "input", "history", "traj", "events", "items")
_EVENT_FILE = re.compile(r"(?:(?:event-)?(\d{1,12})(?:-[\da-f-]{8,})?|[\da-f]{32})\.json")
# Claude Code's notes on a subagent, and the log in which it sums up a history.
_NO_RUN = re.compile(r"\.meta\.json$|^agent-acompact-")
_UNKNOWN_FORMAT = "its format is unknown. Replay reads: " + "; ".join(known.name for known in FORMATS)


class Run(NamedTuple):
    name: str
    recording: Recording
    warning: str = ""


class Unreadable(NamedTuple):
    name: str
    cause: str


def is_collection(path: Path) -> bool:
    """Whether it is a folder of recordings. OpenHands' folder for one conversation is not."""
    return os.path.isdir(path) and not _event_files(path)  # noqa: PTH112 Path.is_dir raises


def sources_in(folder: Path) -> list[Path | Unreadable]:
    found: list[Path | Unreadable] = []

    def note(error: OSError) -> None:
        found.append(Unreadable(error.filename, str(error.strerror)))

    for parent, folders, names in os.walk(folder, onerror=note):
        if _event_files(Path(parent)):
            found.append(Path(parent))
            folders.clear()
            continue
        folders.sort()
        wanted = (name for name in names if name.lower().endswith(SUFFIXES) and not _NO_RUN.search(name))
        for path in (Path(parent, name) for name in sorted(wanted)):
            is_file = os.path.isfile(path)  # noqa: PTH113
            found.append(path if is_file else Unreadable(str(path), "it is not a regular file"))
    return found


def runs_in(path: Path) -> Iterator[Run | Unreadable]:
    """At least one."""
    try:
        files = _event_files(path)
        yield from _runs(path, _events_in_order(files) if files else records_in(path))
    except UnreadableRecording as cause:
        yield Unreadable(str(path), str(cause))


def _runs(path: Path, records: Iterator[Record]) -> Iterator[Run | Unreadable]:
    head: list[Record] = []
    for record in islice(records, _LINES_TO_RECOGNISE):
        head.append(record)
        if _holds_run(record.value):
            yield from _whole_runs(path, chain(head, records))
            return
        if known := format_of([record.value]):
            yield _read(str(path), known, path, chain(head, records), {})
            return
    raise UnreadableRecording(_UNKNOWN_FORMAT)


def _whole_runs(path: Path, records: Iterable[Record]) -> Iterator[Run | Unreadable]:
    """Each record is a run, or an array of runs. A run that is alone in its file takes the file's name."""
    runs = chain.from_iterable(map(_unpacked, records))
    head = list(islice(runs, 2))
    for record in chain(head, runs):
        name = f"{path}, {record.place}" if len(head) > 1 else str(path)
        try:
            yield _whole_run(name, path, record)
        except UnreadableRecording as cause:
            yield Unreadable(name, str(cause))


def _unpacked(record: Record) -> list[Record]:
    match record.value:
        case [first, *_] if _holds_run(first) and not format_of([first]):
            return [Record(f"{record.place} [{n}]".strip(), run) for n, run in enumerate(record.value)]
    return [record]


def _whole_run(name: str, path: Path, record: Record) -> Run:
    if record.fault:
        raise UnreadableRecording(record.fault)
    if not _holds_run(record.value):
        raise UnreadableRecording(_UNKNOWN_FORMAT)
    header = record.value if isinstance(record.value, dict) else {}
    key = _key_of_events(header)
    events = header[key] if key else record.value
    if key == "input" and isinstance(events, str):
        events = [{"role": "user", "content": events}]
    if not isinstance(events, list):
        raise UnreadableRecording(f'"{key}" must be a list')
    if not (known := format_of(events) or (MESSAGES if key in ("messages", "input") else None)):
        raise UnreadableRecording(_UNKNOWN_FORMAT if events else "it holds no events")
    return _read(name, known, path, (Record(f"{key}[{n}]", event) for n, event in enumerate(events)), header)


def _holds_run(value: object) -> bool:
    return isinstance(value, list) or (isinstance(value, dict) and bool(_key_of_events(value)))


def _key_of_events(holder: dict[str, Any]) -> str:
    """An event has a type, and may have an "input" of its own."""
    keys = [key for key in _KEYS_OF_EVENTS if key in holder]
    lists = [key for key in keys if isinstance(holder[key], list)]
    return next(iter(lists if lists or "type" in holder else keys), "")


def _read(name: str, known: Format, path: Path, records: Iterable[Record], header: dict[str, Any]) -> Run:
    place = warning = ""

    def events() -> Iterator[Any]:
        nonlocal place, warning
        for place, value, fault in records:
            if fault == CUT_SHORT:
                warning = f"{place} is cut short, and was left out"
            elif fault:
                raise UnreadableRecording(f"{place}: {fault}")
            else:
                yield value

    try:
        recording = known.read(Log(path, events(), header))
    except (msgspec.ValidationError, UnicodeError, RecursionError) as error:
        raise UnreadableRecording(f"{place}: {error}") from None
    except KeyError as field:
        raise UnreadableRecording(f"{place}: the field {field} is missing") from None
    kinds = Counter(map(type, recording.entries))
    if kinds[RecordedCall] > 1 and not kinds[RecordedResult]:  # A single call may still be running.
        warning = warning or "it has no result of any call, so true claims count as removed"
    return Run(name, recording, warning)


def _event_files(folder: Path) -> list[Path]:
    """OpenHands keeps a conversation as one file for each event, in it or in its folder `events`."""
    for holder in (folder / "events", folder):
        with suppress(OSError, UnreadableRecording):
            named = (file for file in holder.iterdir() if _EVENT_FILE.fullmatch(file.name))
            files = sorted(filter(Path.is_file, named), key=_number)
            first = next(records_in(files[0])).value if files else None
            if openhands.recognises(first) or openhands_sdk.recognises(first):
                return files
    return []


def _events_in_order(files: list[Path]) -> Iterator[Record]:
    records = []
    for file in files:
        try:
            records.append(next(records_in(file))._replace(place=file.name))
        except UnreadableRecording as cause:
            records.append(Record(file.name, fault=CUT_SHORT if file == files[-1] else str(cause)))
    is_numbered = _number(files[-1]) >= 0
    return iter(records if is_numbered else sorted(records, key=_time))


def _number(file: Path) -> int:
    named = _EVENT_FILE.fullmatch(file.name)
    return int(named[1]) if named and named[1] else -1


def _time(record: Record) -> str:
    return str(record.value.get("timestamp")) if isinstance(record.value, dict) else ""
