"""How a channel is as a whole: it must hear its platform, and its messages must get through."""

from collections.abc import Callable

from gateway.channels.access import Access
from gateway.channels.channel import ChannelSettings
from gateway.channels.chat_settings import ChatSettings
from gateway.channels.inbound.health import ChannelHealth, read_health
from gateway.config.schema import Config
from gateway.sessions.outbox_mail import OUTBOX
from gateway.tenants.problems import Problem, first_failure
from persistence.store import Store


async def read_whole_health(store: Store, name: str, settings: ChannelSettings) -> ChannelHealth:
    is_chat = isinstance(settings, ChatSettings)
    health = await read_health(store, settings.tenant, name) if is_chat else ChannelHealth("connected")
    if health.state == "connected" and (
        stuck := await first_failure(store, settings.tenant, OUTBOX, f"{name}/")
    ):
        health.state, health.detail = "failing", f"it cannot send: {stuck.cause}"
    return health


async def find_problems(store: Store, config_of: Callable[[str], Config], tenant: str) -> list[Problem]:
    problems = []
    for name, settings in config_of(tenant).tables(ChannelSettings).items():
        if settings.tenant != tenant:
            continue
        health = await read_whole_health(store, name, settings)
        if health.is_broken:
            problems.append(Problem("failing", "channel", name, health.detail or health.state))
        if isinstance(settings, ChatSettings) and (
            waiting := (await Access(store, tenant, name).read()).pairings
        ):
            who = "1 person waits" if len(waiting) == 1 else f"{len(waiting)} people wait"
            problems.append(Problem("waiting", "pairing", name, f"{who} to be let in"))
    return problems
