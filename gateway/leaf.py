"""The seam between the core and a leaf: a feature that can be deleted, with its line in `wiring.py`.

A leaf's package has a `leaf.py` with one `LEAF`. Every command imports that, so it imports what only a
daemon needs inside the functions that it hands over. For the same reason this module imports only types.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Mapping, Sequence

    import click

    from actors.extras import Extra
    from actors.session.core.decision_builder import Notifier
    from actors.session.ended_turn import TurnObserver
    from actors.session.tenant_limits import TenantLimits
    from gateway.config.addon import Addon
    from gateway.config.build.agents import ToolMakers
    from gateway.config.load import Engines, Section
    from gateway.config.reload import Configuration, Overlay
    from gateway.config.schema import Config
    from gateway.files.attaching import LateReaders
    from gateway.http.routes import Route
    from gateway.http.shapes import ReadTranscript
    from gateway.ingress import Ingress
    from gateway.runtime.background import BackgroundWork
    from gateway.sessions.command_syntax import ChatCommand
    from gateway.sessions.erasure import EraseBelongings, Eraser
    from gateway.sessions.holdings import ErasePerson, ExportPerson, ExportTenant, TracePerson
    from gateway.sessions.retention import SessionsToKeep
    from gateway.tenants.directory import Directory
    from gateway.tenants.health import Examiner, FindProblems
    from gateway.tenants.vault import Vault
    from persistence.address import Address
    from persistence.store import Store


@dataclass(frozen=True, kw_only=True)
class Leaf:
    sections: Sequence[Section] = ()
    """Its part of the configuration file."""
    commands: Sequence[click.Command] = ()
    tools: ToolMakers = field(default_factory=dict)
    """By the name under which an agent's `tools` lists them."""
    addon: type[Addon] | None = None
    """Its settings in an agent's table, and what they give that agent."""
    chat_commands: Mapping[str, ChatCommand] = field(default_factory=dict)
    engines: Engines = field(default_factory=dict)
    """By the name that an agent's `engine` gives."""
    extras: Sequence[Extra] = ()
    """What it needs that a plain install lacks."""
    examine: Callable[[Config], Awaitable[list[Finding]]] | None = None
    """Its checks for `turnkeeper doctor`."""
    attach: Callable[[Core], Service] | None = None
    """Called once, as a daemon starts."""


@dataclass(frozen=True)
class Vocabulary:
    """What all leaves together add to the configuration."""

    sections: Sequence[Section]
    engines: Engines
    addons: Sequence[type[Addon]]
    tools: ToolMakers


@dataclass(frozen=True, kw_only=True)
class Core:
    """What a daemon lends to a leaf."""

    node: str
    admin_key: str = field(repr=False)
    store: Store
    ingress: Ingress
    configuration: Configuration
    directory: Directory
    vault: Vault
    examiner: Examiner
    vocabulary: Vocabulary
    tenant_limits: Callable[[str], TenantLimits]
    runs_here: Callable[[Address], Awaitable[bool]]
    """Whether this node holds that actor's lease."""
    eraser: Callable[[], Eraser]
    services: Callable[[], Sequence[Service]]
    """Those of all leaves. Like the eraser, they are there only once all are attached."""


@dataclass(frozen=True, kw_only=True)
class Service:
    """What a leaf adds to a daemon."""

    routes: Sequence[Route] = ()
    transcript_formats: Mapping[str, ReadTranscript] = field(default_factory=dict)
    """By the name that the transcript's `format` gives."""
    background_actors: Mapping[str, BackgroundWork] = field(default_factory=dict)
    """By the kind of actor."""
    late_readers: LateReaders = field(default_factory=dict)
    notifiers: Sequence[Notifier] = ()
    """They add mail to a session's commits."""
    turn_observers: Sequence[TurnObserver] = ()
    """They hear of each turn that this node ends, once that is durable."""
    run: Callable[[], Awaitable[None]] | None = None
    """A task for the node's life. It is cancelled after the drain, while the store is still open."""
    configure: Callable[[Config], Awaitable[None]] | None = None
    """Called at the start, after a reload or a loss of data, and again if the store was away."""
    overlay: Overlay | None = None
    on_definition_change: Callable[[str, str, str], Awaitable[None]] | None = None
    """Given the tenant, the kind and the name. Lest a crash lose it, it comes before the write too."""
    user_of_definition: Callable[[str, str, str], Awaitable[str | None]] | None = None
    """Given the same, what still needs it, such as a job, in words."""
    find_problems: FindProblems | None = None
    """For a tenant's health. Its background actors can instead report theirs: see `tenants/problems.py`."""
    update_metrics: Callable[[], Awaitable[None]] | None = None
    """Called for each scrape."""
    erase_belongings: EraseBelongings | None = None
    export_tenant: ExportTenant | None = None
    trace_person: TracePerson | None = None
    export_person: ExportPerson | None = None
    erase_person: ErasePerson | None = None
    sessions_to_keep: SessionsToKeep | None = None
    welcome: Callable[[str], str] | None = None
    """Given the daemon's URL, a line to print for someone who started it with no configuration file."""


@dataclass(frozen=True)
class Finding:
    """One line of `turnkeeper doctor`."""

    subject: str
    ok: bool
    detail: str
