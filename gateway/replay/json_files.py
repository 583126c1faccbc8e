"""Reads the JSON values in a file: one document, or one on each line."""

import io
import json
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from gateway.replay.recording import UnreadableRecording

MAX_VALUE_CHARACTERS = 64 * 2**20
MAX_FILE_BYTES = 4 * 2**30
_ENDS_INSIDE_A_CHARACTER = ("unexpected end of data", "truncated data")


class Record(NamedTuple):
    place: str
    value: Any = None
    fault: str = ""
    """Why it has no value."""


CUT_SHORT = "it is cut short"


def records_in(path: Path) -> Iterator[Record]:
    try:
        with path.open("rb") as file:
            if path.stat().st_size > MAX_FILE_BYTES:
                raise UnreadableRecording(f"it is larger than {MAX_FILE_BYTES // 2**30} GiB")
            encoding = json.detect_encoding(file.peek(4)[:4])
            yield from _records(io.TextIOWrapper(file, encoding, "surrogatepass"))
    except OSError as error:
        raise UnreadableRecording(error.strerror) from None
    except UnicodeError as error:
        raise UnreadableRecording(f"it is not Unicode text: {error}") from None


def _records(text: io.TextIOWrapper) -> Iterator[Record]:
    is_first = True
    for number in count(1):
        place = f"line {number}"
        try:
            line = _bounded(text.readline(MAX_VALUE_CHARACTERS + 1), place)
        except UnicodeDecodeError as error:
            if is_first or error.reason not in _ENDS_INSIDE_A_CHARACTER:
                raise
            yield Record(place, fault=CUT_SHORT)
            return
        if not line:
            break
        if line.isspace():
            continue
        # Files that were joined have a byte order mark at each seam.
        record = _parse(line.lstrip("\ufeff"), place)
        if record.fault and is_first:
            yield _document("\n" * (number - 1) + line + text.read(MAX_VALUE_CHARACTERS))
            return
        is_first = False
        yield record._replace(fault=CUT_SHORT) if record.fault and not line.endswith("\n") else record
    if is_first:
        raise UnreadableRecording("it is empty")


def _document(text: str) -> Record:
    record = _parse(_bounded(text, "it"), "")
    if record.fault:
        raise UnreadableRecording(record.fault)
    return record


def _bounded(text: str, subject: str) -> str:
    if len(text) > MAX_VALUE_CHARACTERS:
        raise UnreadableRecording(f"{subject} is larger than {MAX_VALUE_CHARACTERS // 2**20} MiB")
    return text


def _parse(text: str, place: str) -> Record:
    try:
        # Unlike msgspec, json takes half an emoji, where an agent cut an output.
        return Record(place, json.loads(text))
    except RecursionError:
        return Record(place, fault="its JSON is nested too deeply")
    except json.JSONDecodeError as error:
        where = f"column {error.pos + 1}" if place else f"line {error.lineno}, column {error.colno}"
        return Record(place, fault=f"it is not JSON: {error.msg.removesuffix(' at')} at {where}")
    except ValueError as error:  # A number of thousands of digits.
        return Record(place, fault=f"it is not JSON: {error}")
