"""A recorded run, whichever format it was saved in."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import Struct

from actors.tools.analysis.outcomes import Form
from actors.tools.analysis.wordings import CallOutcome


class UnreadableRecording(Exception):
    """Its message gives the cause."""


class Log(Struct, frozen=True):
    """What a format's reader is given."""

    path: Path
    events: Iterable[Any]
    """Messages, rows or steps, as JSON. They can be gone through once."""
    header: dict[str, Any] = {}
    """The object that holds them, if one does."""


class RecordedPrompt(Struct, frozen=True):
    """A message to the model."""

    text: str
    """What the user wrote. Empty if only the system spoke."""


class RecordedAnswer(Struct, frozen=True):
    """Text from the model."""

    text: str
    reply: str = ""
    """Names the model's reply, where a log writes one reply in several pieces."""


class RecordedCall(Struct, frozen=True):
    id: str
    name: str
    arguments: object
    reply: str = ""
    polls: str | None = None
    """The process that it waits for."""
    parent: str | None = None
    """If a subagent made it, the call that started the subagent."""


class RecordedResult(Struct, frozen=True):
    call: str
    output: str
    failed: bool | None = None
    """This and `outcome` are None unless the format has a field for them."""
    outcome: CallOutcome | None = None
    process: str | None = None
    """What a later call would poll, if the command still runs."""


class RecordedCompaction(Struct, frozen=True):
    """The history was summed up."""


class RecordedEnding(Struct, frozen=True):
    """The turn is over, with an answer or without."""


Entry = RecordedPrompt | RecordedAnswer | RecordedCall | RecordedResult | RecordedCompaction | RecordedEnding


class Recording(Struct, frozen=True):
    form: Form
    entries: list[Entry]
    folder: str = ""
    """Where the agent worked, if the log says."""
    tools: tuple[str, ...] = ()
    """Those that the model is known to have had."""
    has_exit_codes: bool = True
