"""Every setting, with its type and its default. `docs/configuration.md` says what each means."""

import base64
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal

import httpx2
from msgspec import Meta, Struct, field

from actors.policies.fact import Risk
from actors.session.mail import SESSION_NAME, Mode
from gateway.durations import Duration
from gateway.state_folder import default_state_dir

DEFAULT_TENANT = "default"
_STORE_URL = (
    r"sqlite:///[^:].*|rediss?://([^/]*@)?[^/@]+(/\d*)?(\?.*)?|rediss?\+sentinel://[^/]+/[^/?]+(/\d*)?(\?.*)?"
)
Quota = Annotated[int, Meta(ge=0, le=10**15)]
Count = Annotated[int, Meta(ge=0, le=10**9)]
PositiveCount = Annotated[int, Meta(ge=1, le=10**9)]
Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class BadSetting(ValueError):
    def __init__(self, key: str, problem: str) -> None:
        super().__init__(f"{key}: {problem}")


class Table(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    def _require_at_least(self, seconds: float, *keys: str) -> None:
        for key in keys:
            if (value := getattr(self, key)) is not None and value < seconds:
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
        if not re.fullmatch(r".+:\d{1,5}", self.listen) or self.port > 65535 or not _is_host(self.host):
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
        if self.url is not None and not re.fullmatch(_STORE_URL, self.url):
            raise BadSetting(
                "url", "must be sqlite:///PATH, redis[s]://HOST:PORT/DB or redis[s]+sentinel://HOSTS/SERVICE"
            )


class Sessions(Table, frozen=True):
    mailbox_limit: PositiveCount = 256
    max_resumes: Count = 3
    retention: Duration | None = None
    scratch_retention: Duration = Duration(7 * 86400)

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "retention", "scratch_retention")


class Watchdogs(Table, frozen=True):
    liveness: Duration = Duration(600)
    inactivity: Duration = Duration(1800)
    cron_inactivity: Duration = Duration(600)

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "liveness", "inactivity", "cron_inactivity")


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
        if re.search(r"/(chat/completions|responses|messages)/?$", self.base_url):
            raise BadSetting("base_url", "must end before /chat/completions, /responses or /messages")
        if self.api_key:
            _require_header_value("api_key", self.api_key)
        _require_headers(self.headers)


def _require_headers(headers: dict[str, str]) -> None:
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
            raise BadSetting("headers", f"{name!r} is not a header's name")
        _require_header_value(f"headers.{name}", value)


def require_http_url(key: str, url: str) -> None:
    try:
        parts = httpx2.URL(url)
        valid = parts.scheme in ("http", "https") and _is_host(parts.host) and 0 < (parts.port or 80) < 65536
    except (httpx2.InvalidURL, ValueError):
        valid = False
    if not valid or re.search(r"\s", url):
        raise BadSetting(key, "must be an http:// or https:// address")
    if parts.userinfo:
        raise BadSetting(key, "must not hold a user name or password")


def _is_host(host: str) -> bool:
    return bool(re.fullmatch(r"([\w-]{1,63}\.)*[\w-]{1,63}\.?|[0-9A-Fa-f:]*:[0-9A-Fa-f:.]*", host))


class Routing(Table, frozen=True, kw_only=True):
    capable: str
    efficient: str
    start: Literal["efficient", "capable"] = "efficient"
    threshold: Annotated[float, Meta(ge=0, le=1)] = 0.5


class Triggers(Table, frozen=True):
    tool_failure_streak: PositiveCount | None = None
    uncertain_completions: PositiveCount | None = None
    self_correct_failure: bool = False
    risk: Risk | None = None


class Profile(Table, frozen=True):
    max_steps: PositiveCount | None = None
    effort: Effort | None = None
    completion_gate: bool | None = None
    escalate_on: Triggers = Triggers()


_BUILT_IN_PROFILES = {
    "fast": Profile(30, "low", False, Triggers(2, 2, True, "critical")),
    "thorough": Profile(160, "high", True),
}


class Agent(Table, frozen=True, kw_only=True):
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
    verify: tuple[str, ...] = ()
    routing: Routing | None = None
    profile: str | None = None
    self_correct: str | None = None

    def __post_init__(self) -> None:
        self._require_at_least(0.01, "tool_timeout", "hook_timeout")
        if not self.main_model:
            raise BadSetting("model", "this setting is required")

    @property
    def main_model(self) -> str:
        return self.model or (self.routing.capable if self.routing else "")


class Mcp(Table, frozen=True):
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}

    def __post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise BadSetting("command", "give either command or url")
        if self.url:
            require_http_url("url", self.url)
        _require_headers(self.headers)


class Limits(Table, frozen=True):
    agents: tuple[str, ...] = ("default",)
    max_running_turns: PositiveCount | None = None
    messages_per_minute: PositiveCount | None = None
    tokens_per_day: Quota | None = None
    retention: Duration | None = None

    def __post_init__(self) -> None:
        self._require_at_least(0.1, "retention")


class Tenant(Limits, frozen=True):
    keys: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__post_init__()
        for key in self.keys:
            _require_header_value("keys", key)


_CHANNEL_SETTINGS = {
    "webhook": (("url", "secret"), ("turn_endings",)),
    "telegram": (("token",), ("api_url", "allow")),
    "discord": (("token",), ("api_url", "allow")),
    "slack": (("token", "app_token"), ("api_url", "allow")),
}
"""By type: those that are required, and the others that it may have."""


class Channel(Table, frozen=True, kw_only=True):
    type: Literal["webhook", "telegram", "slack", "discord"]
    tenant: str = DEFAULT_TENANT
    agent: str = "default"
    token: str = ""
    app_token: str = ""
    api_url: str = ""
    allow: tuple[str | int, ...] = ()
    url: str = ""
    secret: str = ""
    turn_endings: bool = False

    def __post_init__(self) -> None:
        required, optional = _CHANNEL_SETTINGS[self.type]
        for key in self.__struct_fields__:
            if key in required and not getattr(self, key):
                raise BadSetting(key, f"a {self.type} channel needs this setting")
            if key not in ("type", "tenant", "agent", *required, *optional) and getattr(self, key):
                raise BadSetting(key, f"a {self.type} channel has no such setting")
        for key in ("url", "api_url"):
            if getattr(self, key):
                require_http_url(key, getattr(self, key))
        for key in ("token", "app_token"):
            if not re.fullmatch(r"[A-Za-z0-9._:-]*", getattr(self, key)):
                raise BadSetting(
                    key, "must be the token alone, with no space, line break or prefix such as 'Bot '"
                )
        for sender in map(str, self.allow):
            if not re.fullmatch(r"\*|[A-Z0-9]+" if self.type == "slack" else r"\*|\d+", sender):
                raise BadSetting("allow", f"{sender!r} is not a {self.type} user's id. A name will not do")
        is_base64 = (
            re.fullmatch(r"(whsec_)?[A-Za-z0-9+/]{2,}={0,2}", self.secret) and len(self._encoded_key) % 4 != 1
        )
        if self.secret and not is_base64:
            raise BadSetting("secret", "must be whsec_ and then a key in base64")

    def allows(self, sender: str) -> bool:
        return any(str(allowed) in (sender, "*") for allowed in self.allow)

    @property
    def key(self) -> bytes:
        return base64.b64decode(self._encoded_key + "==")

    @property
    def _encoded_key(self) -> str:
        return self.secret.removeprefix("whsec_").rstrip("=")


class Schedule(Table, frozen=True, omit_defaults=True):
    cron: Annotated[str, Meta(max_length=1000)] | None = None
    timezone: str = "UTC"
    every: float | str | None = None
    at: str | None = None


class Deliver(Table, frozen=True, kw_only=True, omit_defaults=True):
    channel: str
    to: Annotated[str, Meta(min_length=1, max_length=200)] | None = None


class Job(Table, frozen=True, kw_only=True, omit_defaults=True):
    """Its durations stay as they were written, so that the API can give them back so."""

    schedule: Schedule
    prompt: Annotated[str, Meta(pattern=r"\S", max_length=2**18)]
    agent: str | None = None
    session: Annotated[str, Meta(pattern=rf"^{SESSION_NAME.pattern}$(?!\n)")] | None = None
    deliver: Deliver | None = None
    catch_up: Literal["once", "skip"] = "once"
    timeout: float | str | None = None
    jitter: float | str = 0
    approval_timeout: float | str = 0
    paused: bool = False


class ConfiguredJob(Job, frozen=True, kw_only=True):
    tenant: str = DEFAULT_TENANT

    def as_job(self) -> Job:
        return Job(**{name: getattr(self, name) for name in Job.__struct_fields__})


class Config(Table, frozen=True):
    server: Server = field(default_factory=Server)
    store: Store = Store()
    sessions: Sessions = Sessions()
    watchdogs: Watchdogs = Watchdogs()
    models: dict[str, Model] = {}
    mcp: dict[str, Mcp] = {}
    agents: dict[str, Agent] = {}
    tenants: dict[str, Tenant] = {}
    profiles: dict[str, Profile] = {}
    channels: dict[str, Channel] = {}
    jobs: dict[str, ConfiguredJob] = {}
    _folder: Path = field(default_factory=Path.cwd)

    @property
    def folder(self) -> Path:
        """Where relative paths start, and where the operator's modules are looked for."""
        return self._folder

    @property
    def all_profiles(self) -> dict[str, Profile]:
        return _BUILT_IN_PROFILES | self.profiles

    def objection_to(self, tenant: str, agent_name: str) -> str | None:
        """Why the tenant may not be given that agent."""
        if not (agent := self.agents.get(agent_name)):
            return f"there is no agent {agent_name!r}"
        if (
            tenant != DEFAULT_TENANT
            and ("shell" in agent.tools or agent.self_correct)
            and agent.sandbox is None
        ):
            return (
                f"the agent {agent_name!r} has a shell and no sandbox, so a tenant could read others' data."
                f' Set agents.{agent_name}.sandbox to "bubblewrap", or to "none" if you accept that'
            )
        return None

    def workspace_of(self, agent: Agent) -> Path:
        return Path(os.path.normpath(agent.workspace or self.server.state_dir / "workspaces"))

    @property
    def store_url(self) -> str:
        return self.store.url or f"sqlite:///{self.server.state_dir / 'turnkeeper.db'}"
