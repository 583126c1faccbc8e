"""A job's definition, under `[jobs.NAME]` or through the API."""

from typing import Annotated, Literal

from msgspec import Meta

from actors.conversation import Json
from actors.session.core.mail import SESSION_NAME
from gateway.config.table import DEFAULT_TENANT, Table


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
    schema: Json | None = None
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
