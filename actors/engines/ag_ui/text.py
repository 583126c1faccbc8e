"""The text and the reasoning of one run."""

from actors.engines.ag_ui import events
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.engines.external.recorder import Recorder

MAX_OPEN_MESSAGES = 256


class RunText:
    def __init__(self, recorder: Recorder) -> None:
        self.message: str | None = None
        """The agent's id for the message that the open step's text ends in."""
        self.has_answered = False
        """Whether any has come since the last result."""
        self._recorder = recorder
        self._is_shown: dict[str, bool] = {}
        """For each open message."""

    def take(self, event: events.Event) -> None:
        match event:
            case events.TextStart(message_id):
                if len(self._is_shown) >= MAX_OPEN_MESSAGES:
                    raise RunFailed(f"it has more than {MAX_OPEN_MESSAGES} messages open")
                self._is_shown[message_id] = _is_its_own(event)
            case events.TextContent() | events.TextEnd() if event.message_id not in self._is_shown:
                raise broke_protocol(f"{event.__struct_config__.tag} came outside its message")
            case events.TextContent(message_id, delta) if self._is_shown[message_id]:
                self.say(message_id, delta)
            case events.TextEnd(message_id):
                del self._is_shown[message_id]
            case events.TextChunk() if _is_its_own(event):
                self.say(event.message_id or self.message, event.delta or "")
            case events.Reasoning(thought):
                self._recorder.reasoning(thought or "")

    def say(self, message_id: str | None, text: str) -> None:
        if message_id != self.message:
            self._recorder.paragraph()
        self.message = message_id
        self.has_answered |= bool(text)
        self._recorder.text(text)

    def end_step(self) -> str | None:
        """Gives `message`."""
        message, self.message = self.message, None
        return message


def _is_its_own(event: events.TextStart | events.TextChunk) -> bool:
    return event.role in (None, "assistant") and not event.subagent_run_id
