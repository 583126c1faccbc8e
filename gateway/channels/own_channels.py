"""The channels that tenants have defined. A node opens one when it needs it, and closes it when idle."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NoReturn

import trio

from gateway.channels.channel import Channel, ChannelSettings
from gateway.channels.chat import ChatChannel
from gateway.config.ownership import Key
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.tenants.directory import Directory
from persistence.retry import retry_store

IDLE_S = 60
"""Longer than a chat's backoff, so that its pace and a refusal of its token are remembered meanwhile."""
_SWEEP_INTERVAL_S = 10


def own_settings(view: Config) -> dict[str, ChannelSettings]:
    names = [key.name for key in view.own.versions if key.kind == "channels"]
    tables = view.tables(ChannelSettings) if names else {}
    return {name: tables[name] for name in names}


@dataclass
class _Opened:
    channel: Channel[Any]
    terms: object
    used_at: float


class OwnChannels:
    def __init__(self, configuration: Configuration, directory: Directory) -> None:
        self._configuration = configuration
        self._directory = directory
        self._opened: dict[tuple[str, str], _Opened] = {}

    def settings(self, tenant: str) -> dict[str, ChannelSettings]:
        return own_settings(self._configuration.of(tenant))

    def find(self, tenant: str, name: str) -> Channel[Any] | None:
        """New terms give a new one, since a socket that is open is never checked against them."""
        settings, terms, opened = self.settings(tenant).get(name), self._terms(tenant), self._opened
        if (old := opened.get(key := (tenant, name))) and (old.channel.settings, old.terms) != (
            settings,
            terms,
        ):
            self.close(*key)
        if not settings:
            return None
        if key not in opened:
            reach = self._configuration.of(tenant).reach_of("channels", name)
            opened[key] = _Opened(settings.open(name, reach), terms, trio.current_time())
        # One that was refused runs out, even if replies wait. Its token may have been made good.
        if not (isinstance(channel := opened[key].channel, ChatChannel) and channel.refusal):
            opened[key].used_at = trio.current_time()
        return channel

    async def refresh(self, tenant: str) -> None:
        await retry_store(lambda: self._configuration.refresh(tenant))

    async def why_not_in_force(self, tenant: str, name: str) -> str | None:
        """None if it is, or if the tenant has not defined it."""
        view, overlay, key = (
            self._configuration.of(tenant),
            self._configuration.overlay,
            Key("channels", name),
        )
        if key in view.own.versions or key in view.own.problems:
            return view.own.problems.get(key)
        if overlay is not None and await retry_store(partial(overlay.defines, tenant, key)):
            return f"{key}: the operator does not let this tenant define channels"
        return None

    def close(self, tenant: str, name: str) -> None:
        """Calls that are under way may end first."""
        if (opened := self._opened.pop((tenant, name), None)) and isinstance(opened.channel, ChatChannel):
            opened.channel.platform.wire.close()

    async def keep_closing_idle(self) -> NoReturn:
        while True:
            await trio.sleep(_SWEEP_INTERVAL_S)
            for key, opened in list(self._opened.items()):
                if trio.current_time() - opened.used_at > IDLE_S:
                    self.close(*key)

    def _terms(self, tenant: str) -> object:
        known = self._directory.tenants.get(tenant)
        return known and (known.limits.hosts, known.limits.may_define, known.incarnation, known.erasing)
