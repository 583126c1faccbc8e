"""What a session writes to the daemon's log, and counts in its metrics."""

from collections.abc import Sequence

import structlog
from prometheus_client import Counter

from actors.session.endings import Interrupt
from actors.session.events import Event, TurnEnded, TurnResumed

log = structlog.get_logger()
_TURNS = Counter("turnkeeper_turns", "Turns that this node has ended.", ["status", "source"])
_TIER_SWITCHES = Counter("turnkeeper_tier_switches", "Changes of tier within turns that have ended.")
_ESCALATIONS = Counter("turnkeeper_posture_escalations", "Turns that got back what a profile displaced.")


def log_milestones(events: Sequence[Event]) -> None:
    for event in events:
        if isinstance(event, TurnEnded):
            _TURNS.labels(event.status, event.source or "").inc()
            _TIER_SWITCHES.inc(event.tier_switches)
            _ESCALATIONS.inc(event.posture_escalations)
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
