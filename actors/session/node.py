"""What an actor needs of the gateway around it."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass

from actors.session.core.decision_builder import Notifier
from actors.session.ended_turn import TurnObserver
from actors.session.engine import Engine
from actors.session.running_turn import RunningTurn
from actors.session.tenant_limits import TenantLimits
from persistence.store import Store


@dataclass(frozen=True)
class Setup:
    """One version of the configuration. A turn keeps the one that it started with."""

    agents: Mapping[str, Engine]
    watching: Callable[[RunningTurn], AbstractContextManager[None]]
    problems: Mapping[str, str]
    """Why an agent that its tenant has defined is not among them."""


@dataclass(frozen=True)
class Node:
    name: str
    store: Store
    max_resumes: int
    refresh_setup: Callable[[str, str], Awaitable[None]]
    """Given a tenant and an agent, it catches up with what other nodes have changed of them."""
    borrow_setup: Callable[[str], AbstractContextManager[Setup]]
    tenant_limits: Callable[[str], TenantLimits]
    notifiers: Sequence[Notifier] = ()
    turn_observers: Sequence[TurnObserver] = ()
    on_use: Callable[[str, str | None], None] = lambda _tenant, _sender: None
    """Hears that usage has been counted for a tenant and a sender."""
