"""The core's settings, each with its type and default. `docs/configuration.md` says what each means."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from msgspec import Meta, field
from msgspec.structs import replace

from actors.effects import MAX_EFFECT_CHARACTERS
from actors.http.reach import Reach, check_host_pattern
from actors.models.dialect import Effort
from actors.session.core.mail import Mode
from gateway.config.addon import Addon, Equipment
from gateway.config.durations import Duration
from gateway.config.mcp import McpSettings
from gateway.config.models import ModelSettings
from gateway.config.ownership import Key, Kind, Ownership
from gateway.config.policies import BUILT_IN_PROFILES, Profile, RoutingSettings
from gateway.config.server import ServerSettings
from gateway.config.table import (
    DEFAULT_TENANT,
    BadSetting,
    Count,
    Dollars,
    PositiveCount,
    Quota,
    Table,
    require_header_value,
)
from gateway.config.timezones import zone_named

T = TypeVar("T", bound=Table)
BUILTIN = "builtin"
_STORE_URL = (
    r"sqlite:///[^:].*|rediss?://([^/]*@)?[^/@]+(/\d*)?(\?.*)?|rediss?\+sentinel://[^/]+/[^/?]+(/\d*)?(\?.*)?"
)
_OBJECTS_URL = r"file:///.+|s3://[A-Za-z0-9._-]+(/[^?#]*)?"


class StoreSettings(Table, frozen=True):
    url: str | None = None
    lease_ttl: Duration = Duration(5)
    objects: str | None = None
    archive_after: Duration = Duration(3600)
    replicas: Count = 0

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "lease_ttl", "archive_after")
        if self.objects is not None and not re.fullmatch(_OBJECTS_URL, self.objects):
            raise BadSetting("objects", "must be s3://BUCKET/PREFIX or file:///PATH")
        if self.url is not None and not re.fullmatch(_STORE_URL, self.url):
            raise BadSetting(
                "url", "must be sqlite:///PATH, redis[s]://HOST:PORT/DB or redis[s]+sentinel://HOSTS/SERVICE"
            )
        if self.replicas and not (self.url or "").startswith("redis"):
            raise BadSetting("replicas", "needs Redis as the store")

    @property
    def sqlite_path(self) -> Path | None:
        url = self.url or ""
        return Path(url.removeprefix("sqlite:///")) if url.startswith("sqlite:///") else None


class SessionSettings(Table, frozen=True):
    mailbox_limit: PositiveCount = 256
    max_resumes: Count = 3
    retention: Duration | None = None
    scratch_retention: Duration = Duration(7 * 86400)

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "retention", "scratch_retention")


class FileSettings(Table, frozen=True):
    keep_unused: Duration = Duration(86400)
    max_unused_mib: Count = 4096
    max_unused_mib_per_sender: Count = 256

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "keep_unused")


class WatchdogSettings(Table, frozen=True):
    liveness: Duration = Duration(600)
    inactivity: Duration = Duration(1800)
    cron_inactivity: Duration = Duration(600)

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "liveness", "inactivity", "cron_inactivity")


class AgentSettings(Table, frozen=True, kw_only=True):
    brings_file_tools: ClassVar[bool] = False
    """Then "files" gives it only `send_file`."""

    engine: str = BUILTIN
    model: str | None = None
    system: str = ""
    busy: Mode = "redirect"
    max_steps: PositiveCount = 80
    effort: Effort | None = None
    tools: tuple[str, ...] = ()
    approval: Literal["never", "risky", "always"] = "risky"
    approval_timeout: Duration = Duration(3600)
    sandbox: Literal["none", "bubblewrap"] | None = None
    network: bool = False
    env: dict[str, str] = {}
    workspace: Path | None = None
    workspace_scope: Literal["session", "tenant"] = "session"
    tool_timeout: Duration = Duration(600)
    hooks: tuple[str, ...] = ()
    scorers: tuple[str, ...] = ()
    hook_timeout: Duration = Duration(10)
    completion_gate: bool = False
    completion_checker: str | None = None
    checker_timeout: Duration = Duration(60)
    verify: tuple[str, ...] = ()
    effects: dict[str, str] = {}
    routing: RoutingSettings | None = None
    profile: str | None = None
    self_correct: str | None = None
    transcriber: str | None = None
    timezone: str = "UTC"
    _addons: tuple[Addon, ...] = ()
    _written: dict[str, Any] = {}

    def __post_init__(self) -> None:
        if self.timezone != "UTC":  # Listing the zones takes a while.
            zone_named(self.timezone)
        self._require_at_least(0.01, "tool_timeout", "hook_timeout", "checker_timeout")
        for tool, effect in self.effects.items():
            if not 0 < len(effect.strip()) <= MAX_EFFECT_CHARACTERS:
                raise BadSetting(f"effects.{tool}", f"an effect has 1 to {MAX_EFFECT_CHARACTERS} characters")
        if self.engine == BUILTIN and not self.main_model:
            raise BadSetting("model", "this setting is required")

    @property
    def addons(self) -> tuple[Addon, ...]:
        return self._addons

    @property
    def written(self) -> dict[str, Any]:
        """Its table as it stands in the file, for an agent that extends it."""
        return self._written

    @property
    def model_references(self) -> dict[str, str]:
        """By the name of the setting."""
        named = {key: getattr(self, key) for key in ("model", "transcriber", "completion_checker")}
        if self.routing:
            named |= {"routing.capable": self.routing.capable, "routing.efficient": self.routing.efficient}
        return {key: name for key, name in named.items() if name}

    def equipment(self) -> list[Equipment]:
        """Raises `BadSetting`."""
        listed = (addon for addon in self._addons if addon.tool_entry in (None, *self.tools))
        return [equipment for addon in listed if (equipment := addon.equip())]

    @property
    def addon_mounts(self) -> tuple[Path, ...]:
        return tuple(mount for equipment in self.equipment() for mount in equipment.mounts)

    @property
    def main_model(self) -> str:
        return self.model or (self.routing.capable if self.routing else "")

    @property
    def runs_commands(self) -> bool:
        return "shell" in self.tools or bool(self.self_correct)

    @property
    def has_workspace(self) -> bool:
        return "files" in self.tools or self.runs_commands


class Limits(Table, frozen=True):
    agents: tuple[str, ...] = ("default",)
    max_running_turns: PositiveCount | None = None
    messages_per_minute: PositiveCount | None = None
    tokens_per_day: Quota | None = None
    spend_per_day: Dollars | None = None
    spend_per_month: Dollars | None = None
    sender_spend_per_day: Dollars | None = None
    sender_messages_per_minute: PositiveCount | None = None
    retention: Duration | None = None
    may_define: tuple[Kind, ...] = ()
    hosts: Annotated[tuple[str, ...], Meta(max_length=1000)] = ()

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "retention")
        try:
            for pattern in self.hosts:
                check_host_pattern(pattern)
        except ValueError as error:
            raise BadSetting("hosts", str(error)) from None


class TenantSettings(Limits, frozen=True):
    keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in self.keys:
            require_header_value("keys", key)


class DestinationSettings(Table, frozen=True, kw_only=True):
    """A leaf's table whose name other leaves may deliver to. See `sessions/outbox_mail.py`."""

    tenant: str = DEFAULT_TENANT

    def objection_to_recipient(self, to: str | None) -> str | None:
        return None


class Config(Table, frozen=True):
    server: ServerSettings = field(default_factory=ServerSettings)
    store: StoreSettings = StoreSettings()
    sessions: SessionSettings = SessionSettings()
    files: FileSettings = FileSettings()
    watchdogs: WatchdogSettings = WatchdogSettings()
    models: dict[str, ModelSettings] = {}
    mcp: dict[str, McpSettings] = {}
    agents: dict[str, AgentSettings] = {}
    tenants: dict[str, TenantSettings] = {}
    profiles: dict[str, Profile] = {}
    _sections: dict[type[Table], dict[str, Any]] = {}
    _folder: Path = field(default_factory=Path.cwd)
    _own: Ownership = Ownership()

    @property
    def own(self) -> Ownership:
        """Empty, unless this is a tenant's view."""
        return self._own

    def reach_of(self, kind: Kind, name: str) -> Reach | None:
        """None for what is the operator's, which may connect anywhere."""
        return self._own.reach if Key(kind, name) in self._own.versions else None

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where the operator's modules are looked for."""
        return self._folder

    def tables(self, kind: type[T]) -> dict[str, T]:
        """The leaves' tables of that kind, by name."""
        sections = (tables for table, tables in self._sections.items() if issubclass(table, kind))
        return {name: table for tables in sections for name, table in tables.items()}

    def table(self, kind: type[T]) -> T:
        """A leaf's single table, or its defaults where there is no file."""
        return next(iter(self.tables(kind).values()), None) or kind()

    def with_tables(self, keep: Callable[[Table], bool], **changes: Any) -> "Config":
        """With those of the leaves' tables that are to be kept, in dictionaries of its own."""
        sections = {
            kind: {name: table for name, table in tables.items() if keep(table)}
            for kind, tables in self._sections.items()
        }
        return replace(self, _sections=sections, **changes)

    def with_table(self, kind: type[Table], name: str, table: Table) -> "Config":
        return replace(self, _sections=self._sections | {kind: self._sections.get(kind, {}) | {name: table}})

    @property
    def all_profiles(self) -> dict[str, Profile]:
        return BUILT_IN_PROFILES | self.profiles

    def models_of(self, agent: AgentSettings) -> set[str]:
        """All that it may call, fallbacks too."""
        checkers = self.chain_of(agent.completion_checker) if agent.completion_checker else ()
        return self.answering_models_of(agent).union(checkers)

    def answering_models_of(self, agent: AgentSettings) -> set[str]:
        """Those that get its conversation and its tools."""
        tiers = (agent.routing.capable, agent.routing.efficient) if agent.routing else (agent.main_model,)
        return {name for tier in filter(None, tiers) for name in self.chain_of(tier)}

    def chain_of(self, model: str) -> list[str]:
        """It, and then its fallbacks."""
        fallbacks = self.models[model].fallback if model in self.models else ()  # The demo has no table.
        return list(dict.fromkeys((model, *fallbacks)))

    @property
    def speech_models(self) -> set[str]:
        transcribers = filter(None, (agent.transcriber for agent in self.agents.values()))
        return {name for transcriber in transcribers for name in self.chain_of(transcriber)}

    def objection_to(self, tenant: str, agent_name: str) -> str | None:
        """Why the tenant may not be given that agent."""
        if not (agent := self.agents.get(agent_name)):
            return f"there is no agent {agent_name!r}"
        if tenant != DEFAULT_TENANT and agent.runs_commands and agent.sandbox is None:
            return (
                f"the agent {agent_name!r} has a shell and no sandbox, so a tenant could read others' data."
                f' Set agents.{agent_name}.sandbox to "bubblewrap", or to "none" if you accept that'
            )
        return None

    def workspace_of(self, agent: AgentSettings) -> Path:
        return Path(os.path.normpath(agent.workspace or self._default_workspace))

    def workspace_roots(self, scope: str) -> set[Path]:
        """The default is among them, since a tenant's own agent may work there."""
        agents = (agent for agent in self.agents.values() if agent.workspace_scope == scope)
        return {*map(self.workspace_of, agents), *([self._default_workspace] if scope == "session" else ())}

    @property
    def _default_workspace(self) -> Path:
        return Path(os.path.normpath(self.server.state_dir / "workspaces"))

    @property
    def store_settings(self) -> StoreSettings:
        """With the defaults that lie in the state folder."""
        state_dir = self.server.state_dir
        store = replace(self.store, url=self.store.url or f"sqlite:///{state_dir / 'turnkeeper.db'}")
        if store.objects or not store.sqlite_path:
            return store
        return replace(store, objects=(state_dir / "objects").absolute().as_uri())
