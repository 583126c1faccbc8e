"""Every setting, with its type and its default. `docs/configuration.md` says what each means."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta, Struct, field

from actors.session.mail import Mode
from gateway.durations import Duration
from gateway.state_folder import default_state_dir

Count = Annotated[int, Meta(ge=0, le=10**9)]
PositiveCount = Annotated[int, Meta(ge=1, le=10**9)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class BadSetting(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def _require_at_least(self, seconds: float, *keys: str) -> None:
        for key in keys:
            if getattr(self, key) < seconds:
                raise BadSetting(key, f"must be at least {seconds:g} s")


def _require_header_value(key: str, value: str) -> None:
    if not re.fullmatch(r"[!-~]([ -~]*[!-~])?", value):
        raise BadSetting(key, "must be printable ASCII, not empty, with no space or line break around it")


class Server(Table, frozen=True):
    listen: str = "127.0.0.1:8750"
    node: str | None = None
    state_dir: Path = field(default_factory=default_state_dir)
    admin_key: str | None = None
    drain: Duration = Duration(30)
    max_running_turns: PositiveCount = 2000

    def __post_init__(self) -> None:
        if not re.fullmatch(r".+:\d{1,5}", self.listen) or self.port > 65535:
            raise BadSetting("listen", 'must be HOST:PORT, such as "127.0.0.1:8750"')
        if self.admin_key is not None:
            _require_header_value("admin_key", self.admin_key)

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class Store(Table, frozen=True):
    url: str | None = None
    lease_ttl: Duration = Duration(5)

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "lease_ttl")
        if self.url is not None and not re.fullmatch(r"sqlite:///.+", self.url):
            raise BadSetting("url", "must be sqlite:///PATH")


class Sessions(Table, frozen=True):
    mailbox_limit: PositiveCount = 256
    max_resumes: Count = 3


class Watchdogs(Table, frozen=True):
    liveness: Duration = Duration(600)
    inactivity: Duration = Duration(1800)

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "liveness", "inactivity")


class Model(Table, frozen=True, kw_only=True):
    api: Literal["openai", "responses", "anthropic"] = "openai"
    base_url: str
    model: Annotated[str, Meta(min_length=1)]
    api_key: str = ""
    context_tokens: PositiveCount = 128_000
    max_output_tokens: PositiveCount | None = None
    stall_timeout: Duration = Duration(300)
    retries: Annotated[int, Meta(ge=0, le=100)] = 3
    fallback: tuple[str, ...] = ()
    options: dict[str, Any] = {}
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "stall_timeout")
        require_http_url("base_url", self.base_url)
        if self.api_key:
            _require_header_value("api_key", self.api_key)
        for name, value in self.headers.items():
            if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
                raise BadSetting("headers", f"{name!r} is not a header's name")
            _require_header_value(f"headers.{name}", value)


def require_http_url(key: str, url: str) -> None:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or re.search(r"[\x00-\x20]", url):
        raise BadSetting(key, "must be an http:// or https:// address")
    if parts.username:
        raise BadSetting(key, "must not hold a user name or password")


class Agent(Table, frozen=True, kw_only=True):
    model: str
    system: str = ""
    busy: Mode = "redirect"
    max_steps: PositiveCount = 80
    effort: Effort | None = None
    approval: Literal["never", "risky", "always"] = "risky"
    workspace: Path | None = None
    workspace_scope: Literal["session", "tenant"] = "session"


class Config(Table, frozen=True):
    server: Server = field(default_factory=Server)
    store: Store = Store()
    sessions: Sessions = Sessions()
    watchdogs: Watchdogs = Watchdogs()
    models: dict[str, Model] = {}
    agents: dict[str, Agent] = {}

    @property
    def store_url(self) -> str:
        return self.store.url or f"sqlite:///{self.server.state_dir / 'turnkeeper.db'}"
