"""What a session writes to the daemon's log."""

from collections.abc import Sequence

import structlog

from actors.session.core.endings import Interrupt
from actors.session.core.events import Event, TurnEnded, TurnResumed

log = structlog.get_logger()


def log_milestones(events: Sequence[Event]) -> None:
    for event in events:
        match event:
            case TurnEnded(source=source) if source:
                log_interrupt(event.turn, Interrupt(source), exit_reason=event.exit_reason)
            case TurnEnded(error=error) if error:
                log.warning("turn.ended", turn=event.turn, exit_reason=event.exit_reason, error=error.message)
            case TurnEnded():
                log.info("turn.ended", turn=event.turn, exit_reason=event.exit_reason)
            case TurnResumed():
                log.info("turn.resumed", turn=event.turn, source=event.source)


def log_interrupt(turn: str, interrupt: Interrupt, **details: str) -> None:
    write = log.info if interrupt.by_user else log.warning
    write("turn.interrupted", turn=turn, source=interrupt.source, **details)
