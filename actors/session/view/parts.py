"""What a turn is made of, for whoever shows it.

    reasoning, text, call, result,   reasoning, text,   ending
    '---------- a step ----------'   '-- the next --'

A step has at most one block of text and one of reasoning, and each arrives in chunks. Text is closed by a
chunk with `ends_as`. Reasoning is over, at least for now, when any other part follows it.

An external agent may begin a step, and ask for an approval, while a started call is open.

A call is its `ToolStarted`, once, even if a takeover runs it again. A result is its `ToolFinished`. A call
that neither started nor was put to a person is left out, with its result. A file that a call gives to
the user is its `FileSent`, ahead of that call's result.
"""

from typing import Literal

from msgspec import Struct

from actors.conversation import Finish, Usage
from actors.session.core.events import (
    ApprovalRequested,
    CompletionDecided,
    FileSent,
    ToolFinished,
    ToolRequested,
    ToolStarted,
    TurnEnded,
    WatchdogWarned,
)

Change = Literal["begins", "continues", "replaces", "shortens"]
"""What a chunk does to its block. After the last two, the chunk's text is all that the block holds.

They come of a retry or a takeover that says something else, or says less. A stream that can take nothing
back treats `replaces` as `begins`, and skips `shortens`.
"""

BlockEnd = Literal["answer", "remark", "interim", "aborted", "gate_notice"]
"""A remark stands beside tool calls. After an interim answer, an external agent goes on to a steer.

A redirect, a stop or a failure aborts the text that it cuts short.
"""


class TextChunk(Struct, frozen=True):
    step: int
    """Names the block, the same for every reader."""
    change: Change
    text: str
    ends_as: BlockEnd | None = None


class ReasoningChunk(Struct, frozen=True):
    """Reasoning is not stored, so a reader gets none for the steps that were over when it joined."""

    step: int
    change: Change
    text: str


class EndingPart(Struct, frozen=True):
    """The last part. The gate's notice, if there is one, comes right before it and in the same batch."""

    turn: TurnEnded
    usage: Usage
    """The turn's or, for a view that began amid it, that of the model calls since."""
    finish: Finish
    """Why the model's last reply ended. One that was aborted counts as `stop`."""
    completion: CompletionDecided | None = None


class CallerPart(Struct, frozen=True):
    """The turn now waits for the caller to run these, and for nothing else."""

    calls: tuple[ToolRequested, ...]
    usage: Usage
    """Of the model calls that this view has seen."""


Pause = ApprovalRequested | WatchdogWarned
"""Why nothing comes for now."""

Part = TextChunk | ReasoningChunk | ToolStarted | FileSent | ToolFinished | Pause | CallerPart | EndingPart
