"""What a chat shows: settled output scrolls up, and the unfinished answer stays above the prompt."""

from collections.abc import Callable

from markdown_it import MarkdownIt
from rich.console import Console, RenderableType
from rich.markdown import Markdown
from rich.text import Text

from gateway.cli.conversation import Outcome
from gateway.cli.markdown_stream import MarkdownStream
from gateway.client.files import notes_on
from gateway.client.remote import Json
from gateway.sessions.markdown_literals import keep_literals
from gateway.sessions.plain_text import excerpt, harmless
from gateway.sessions.story import approval_question, describe

_parser = MarkdownIt().enable(["strikethrough", "table"]).use(keep_literals)
_BECAME = {"turn": "started a turn", "steer": "steered the turn", "redirect": "redirected the turn"}


class ChatView:
    def __init__(self, console: Console, write: Callable[[str], None]) -> None:
        self.turn: str | None = None
        self.pending: dict[str, str] = {}
        """What was typed here and has not been read yet, by message id."""
        self.approvals: list[str] = []
        self._console = console
        self._write = write
        self._answer = MarkdownStream()
        self._call: tuple[str, int, int] | None = None
        self._length = 0
        self._thinking = False
        self._connected = True

    def note(self, text: str, style: str = "dim") -> None:
        self._write(self._render(Text(harmless(text), style=style)))

    def show(self, event: Json) -> None:
        match event["type"]:
            case "text.delta":
                self._continue_answer(event)
            case "reasoning.delta":
                self.turn, self._thinking = event["turn"], True
            case "model.responded":
                self._finish_answer(event["text"])
            case "route.decided":
                pass
            case "turn.started":
                self.turn = event["turn"]
            case "message.applied" if self.pending.pop(event["message"], None) is not None:
                self._show_own_message(event)
            case "message.dropped" if (text := self.pending.pop(event["message"], None)) is not None:
                self.note(f'· "{excerpt(text, 40)}" was dropped ({event["reason"]})', "yellow")
            case "turn.ended":
                self._finish_answer("")
                self.turn = None
                if "notice" in event:
                    self.note(f"· {event['notice']}", "red" if event["status"] == "failed" else "yellow")
            case "approval.requested" | "approval.resolved":
                self._show_approval(event)
            case "connected" | "disconnected":
                self._show_connection(connected=event["type"] == "connected")
            case _ if sentence := describe(event):
                self.note(f"· {sentence}")

    def line_taken(self, message: str, outcome: Outcome) -> None:
        if not outcome.message:
            self.pending.pop(message, None)
        self.settle(harmless(outcome.reply or ""))
        if outcome.note:
            self.note(f"· {outcome.note}")

    def leave_session(self) -> None:
        self._discard_draft()
        self.turn, self.approvals = None, []

    def refused(self, message: str, cause: str) -> None:
        self.pending.pop(message, None)
        self.note(f"· Not sent: {cause}", "red")

    def unsettled(self) -> str:
        """The answer's tail, as far as it fits the screen."""
        if not self._answer.tail.strip():
            return ""
        lines = self._render(_markdown(self._answer.tail)).splitlines(keepends=True)
        return "".join(lines[-max(1, self._console.height - 4) :])

    def status(self) -> str:
        if not self._connected:
            return "the daemon is away; reconnecting"
        waiting = f", {len(self.pending)} pending" if self.pending else ""
        if self.approvals:
            return f"waiting for /approve or /deny{waiting}"
        if self.turn:
            return (
                f"{'thinking' if self._thinking else 'working'}{waiting}. Type to correct it; Ctrl-C stops it"
            )
        return f"idle{waiting}. /help lists commands; Ctrl-D leaves"

    def _continue_answer(self, delta: Json) -> None:
        self.turn, self._thinking = delta["turn"], False
        if (call := (delta["turn"], delta["step"], delta["attempt"])) != self._call:
            self._discard_draft()
            self._call = call
        # After a reconnection, the text so far comes again.
        text = delta["text"][self._length - delta["offset"] :]
        self._length += len(text)
        self.settle(self._answer.add(harmless(text)))

    def _finish_answer(self, text: str) -> None:
        text, shown = harmless(text), self._answer.text
        if text.startswith(shown):
            text = self._answer.tail + text[len(shown) :]
            self._answer = MarkdownStream()
        self._discard_draft()
        self.settle(text)

    def _discard_draft(self) -> None:
        if self._answer.text != self._answer.tail:
            self.note("· The unfinished answer above was discarded.")
        self._answer, self._length, self._call, self._thinking = MarkdownStream(), 0, None, False

    def _show_own_message(self, applied: Json) -> None:
        self.note(f'· "{excerpt(applied["text"], 40)}" {_BECAME[applied["as"]]}')
        for note in notes_on(applied):
            self.note(f"· {note}", "yellow")

    def _show_approval(self, event: Json) -> None:
        if event["type"] == "approval.resolved":
            self.approvals = [approval for approval in self.approvals if approval != event["approval"]]
            self.note(f"· {describe(event)}")
            return
        self.turn = event["turn"]
        self.approvals.append(event["approval"])
        self.settle(approval_question(event))

    def _show_connection(self, *, connected: bool) -> None:
        if connected != self._connected:
            self.note(
                "· Connected again." if connected else "· The daemon went away. Waiting for it.", "yellow"
            )
        self._connected = connected

    def settle(self, markdown: str) -> None:
        if markdown.strip():
            self._write(self._render(_markdown(markdown)).lstrip("\n") + "\n")

    def _render(self, renderable: RenderableType) -> str:
        with self._console.capture() as capture:
            self._console.print(renderable)
        return capture.get()


def _markdown(text: str) -> Markdown:
    markdown = Markdown("", hyperlinks=False)
    markdown.parsed = _parser.parse(text)  # It takes no parser of ours.
    return markdown
