"""What sessions count. Each label's values come from the code or the configuration, so they are bounded."""

import time
from collections.abc import Iterable, Mapping
from typing import TypeVar, cast, get_args

from prometheus_client import Counter, Histogram

from actors.conversation import Usage
from actors.session.core.endings import Source
from actors.session.core.events import TurnEnded
from actors.session.core.inputs import Decision
from actors.session.core.mail import MailboxItem, Message

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 1800)
TENANTS_OWN = "(tenants)"
"""The label of all that tenants have defined: their names are theirs, and without number."""
_named_models: set[str] = set()
_known_series: dict[tuple[object, ...], object] = {}
Metric = TypeVar("Metric", Counter, Histogram)

_FIRST_TOKEN = Histogram(
    "turnkeeper_first_token_seconds",
    "From a model call's start to its first output.",
    ["model"],
    buckets=_SECONDS,
)
MAILBOX_DEPTH = Histogram(
    "turnkeeper_mailbox_depth",
    "Unread mail in a session, whenever more has come.",
    buckets=(1, 2, 4, 16, 64, 256),
)
_WAIT = Histogram(
    "turnkeeper_message_wait_seconds", "From accepting a message to applying it.", ["as"], buckets=_SECONDS
)
_TURNS = Counter("turnkeeper_turns", "Turns that this node has ended.", ["status", "source"])
_TOKENS = Counter("turnkeeper_tokens", "Input includes cached input.", ["model", "kind"])
_TIER_SWITCHES = Counter("turnkeeper_tier_switches", "Changes of tier within turns that have ended.")
_ESCALATIONS = Counter("turnkeeper_posture_escalations", "Turns that got back what a profile displaced.")

# A series that first appears with a 1 shows no increase, so an alert would miss the first case.
for _status in ("completed", "failed", "terminated"):
    _TURNS.labels(_status, "")
for _source in get_args(Source):
    _TURNS.labels("interrupted", _source)


def name_models(names: Iterable[str]) -> None:
    """The operator's, which alone are labels."""
    _named_models.update(names)


def first_token_seconds(model: str) -> Histogram:
    return _series(_FIRST_TOKEN, _model_label(model))


def _model_label(model: str) -> str:
    return model if model in _named_models else TENANTS_OWN


def _series(metric: Metric, *labels: str) -> Metric:
    """`labels` checks its arguments and takes a lock, each time."""
    if (key := (metric, *labels)) not in _known_series:
        _known_series[key] = metric.labels(*labels)
    return cast(Metric, _known_series[key])


def count_tokens(spent: Iterable[tuple[str, Usage]]) -> None:
    for model, usage in spent:
        for kind in ("input", "cached_input", "output") if model else ():
            _series(_TOKENS, _model_label(model), kind).inc(getattr(usage, kind))


def count(decision: Decision, mail: Mapping[int, MailboxItem]) -> None:
    """For a decision that has been committed. `mail` is what it was made from."""
    for position, outcome in decision.consumed.items():
        if outcome.applied_as and isinstance(message := mail[position], Message) and message.accepted_at:
            _series(_WAIT, outcome.applied_as).observe(max(0, time.time() - message.accepted_at))
    count_tokens(decision.spent)
    for event in decision.events:
        if isinstance(event, TurnEnded):
            _series(_TURNS, event.status, event.source or "").inc()
            if event.tier_switches or event.posture_escalations:
                _TIER_SWITCHES.inc(event.tier_switches)
                _ESCALATIONS.inc(event.posture_escalations)
