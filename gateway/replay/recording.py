"""A recorded conversation, whichever form it was saved in."""

from msgspec import Struct

from actors.tools.analysis.outcomes import Form


class UnreadableRecording(Exception):
    """Its message gives the cause."""


class RecordedPrompt(Struct, frozen=True):
    """A message to the model."""

    text: str
    """What the user wrote. Empty if only the system spoke."""


class RecordedAnswer(Struct, frozen=True):
    """Text from the model."""


class RecordedCall(Struct, frozen=True):
    id: str
    name: str
    arguments: object


class RecordedResult(Struct, frozen=True):
    call: str
    output: str
    failed: bool | None = None
    """This and `exit_code` are None unless the form has a field for them."""
    exit_code: int | None = None


Entry = RecordedPrompt | RecordedAnswer | RecordedCall | RecordedResult


class Recording(Struct, frozen=True):
    form: Form
    entries: list[Entry]
