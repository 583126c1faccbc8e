"""Gathers from a turn's log what the checker model judges."""

from collections.abc import Iterator, Sequence

import msgspec

from actors.conversation import Item, render
from actors.policies.completion.checker import Call, Case
from actors.session.core import events
from actors.session.history import History

EARLIER_ITEMS = 12


def earlier_items(history: History, turn: str) -> list[Item]:
    """Without them, a request such as "Yes, do it" would mean nothing."""
    marked = zip(history.items, history.marks, strict=True)
    return [item for item, mark in marked if mark.turn != turn][-EARLIER_ITEMS:]


def case_of(earlier: Sequence[Item], turn_events: Sequence[events.Event], answer: str) -> Case:
    asked = (
        event.text + "".join(f"\n[Attached: {file.name}]" for file in event.files)
        for event in turn_events
        if isinstance(event, events.MessageApplied) and event.origin in ("user", "job")
    )
    return Case("\n\n".join(map(render, earlier)), "\n\n".join(asked), list(_record(turn_events)), answer)


def _record(turn_events: Sequence[events.Event]) -> Iterator[Call]:
    asked: dict[str, tuple[str, str, bool]] = {}
    for event in turn_events:
        match event:
            case events.ModelResponded():
                asked |= {call.id: (call.legal_name(), call.arguments, False) for call in event.calls}
            case events.ToolStarted():
                arguments = msgspec.json.encode(event.arguments).decode()
                asked[event.call] = asked[event.call][0], arguments, event.fact.read_only
            case events.ToolFinished():
                tool, arguments, only_reads = asked[event.call]
                yield Call(tool, arguments, event.status, event.output, event.exit_code, only_reads)
            case events.SelfCorrected():
                status = "ok" if event.exit_code == 0 else "error"
                yield Call("(the check after each change)", "", status, event.output, event.exit_code)
            case events.MessageApplied(origin="process"):
                yield Call("(a background process)", "", "ended", event.text)
