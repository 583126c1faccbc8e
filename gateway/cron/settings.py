"""A job's definition, under `[jobs.NAME]` or through the API."""

from typing import Annotated, Literal

from msgspec import Meta
from msgspec.structs import replace

from actors.conversation import Json
from actors.session.core.mail import SESSION_NAME
from gateway.config.standard_webhooks import key_in
from gateway.config.table import DEFAULT_TENANT, BadSetting, Table

SHORTEST_SECRET, LONGEST_SECRET = 16, 1000
Scheme = Literal["standard", "github"]


class Schedule(Table, frozen=True, omit_defaults=True):
    cron: Annotated[str, Meta(max_length=1000)] | None = None
    timezone: str = "UTC"
    every: float | str | None = None
    at: str | None = None


class Deliver(Table, frozen=True, kw_only=True, omit_defaults=True):
    channel: str
    to: Annotated[str, Meta(min_length=1, max_length=200)] | None = None


class Trigger(Table, frozen=True, kw_only=True, omit_defaults=True):
    scheme: Scheme
    secret: str | None = None
    """It is never part of a stored definition."""

    def __post_init__(self) -> None:
        if self.secret is None:
            return
        if not SHORTEST_SECRET <= len(self.secret) <= LONGEST_SECRET:
            raise BadSetting("secret", f"must have {SHORTEST_SECRET} to {LONGEST_SECRET} characters")
        if self.scheme == "standard":
            key_in(self.secret)

    def __repr__(self) -> str:
        return f"Trigger(scheme={self.scheme!r})"

    @property
    def key(self) -> bytes:
        assert self.secret
        return self.secret.encode() if self.scheme == "github" else key_in(self.secret)


class Job(Table, frozen=True, kw_only=True, omit_defaults=True):
    """Its durations stay as they were written, so that the API can give them back so."""

    schedule: Schedule | None = None
    trigger: Trigger | None = None
    prompt: Annotated[str, Meta(pattern=r"\S", max_length=2**18)]
    schema: Json | None = None
    agent: str | None = None
    session: Annotated[str, Meta(pattern=rf"^{SESSION_NAME.pattern}$(?!\n)")] | None = None
    deliver: Deliver | None = None
    catch_up: Literal["once", "skip"] = "once"
    timeout: float | str | None = None
    jitter: float | str = 0
    approval_timeout: float | str = 0
    paused: bool = False

    def without_secret(self) -> "Job":
        return replace(self, trigger=self.trigger and replace(self.trigger, secret=None))

    def as_job(self) -> "Job":
        """Without the fields that a subclass adds."""
        return Job(**{name: getattr(self, name) for name in Job.__struct_fields__})


class ConfiguredJob(Job, frozen=True, kw_only=True):
    tenant: str = DEFAULT_TENANT
