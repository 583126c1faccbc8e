"""Wires channels into a running daemon."""

from functools import partial

from gateway.channels import routes
from gateway.channels.channel import ChannelSettings
from gateway.channels.holdings import ChannelHoldings
from gateway.channels.inbound import health
from gateway.channels.inbound.listener import listen, tell_listener, wake_listeners
from gateway.channels.open_channels import Channels
from gateway.channels.outbound import routes as delivery_routes
from gateway.channels.outbound.chat_news import announce_ending, announce_files, tell_the_chat
from gateway.channels.outbound.deliveries import sessions_with_unsent_output
from gateway.channels.outbound.outbox import Outbox, declare_counters
from gateway.channels.own_channels import OwnChannels
from gateway.channels.problems import find_problems
from gateway.config.schema import Config
from gateway.leaf import Core, Service
from gateway.sessions.outbox_mail import OUTBOX


def attach(core: Core) -> Service:
    own = OwnChannels(core.configuration, core.directory)
    store, channels = core.store, Channels(own)
    holdings = ChannelHoldings(store, channels)

    async def configure(config: Config) -> None:
        channels.configure(wanted := config.tables(ChannelSettings))
        declare_counters(wanted)
        await wake_listeners(store, channels)

    async def update_metrics() -> None:
        await health.update_gauge(store, {chat.name: chat.settings.tenant for chat in channels.chats})

    return Service(
        routes=[*routes.routes, *delivery_routes.routes],
        background_actors={
            OUTBOX: lambda actor: Outbox(store, channels, actor).work(core.runs_here),
            health.KIND: partial(listen, store, core.ingress, channels, core.node),
        },
        notifiers=[
            partial(announce_files, channels),
            partial(announce_ending, channels.wanting_turn_endings),
            tell_the_chat,
        ],
        run=own.keep_closing_idle,
        configure=configure,
        on_definition_change=partial(tell_listener, store),
        find_problems=partial(find_problems, store, core.configuration.of),
        update_metrics=update_metrics,
        export_tenant=holdings.export_tenant,
        trace_person=holdings.trace_person,
        export_person=holdings.export_person,
        erase_person=holdings.erase_person,
        sessions_to_keep=partial(sessions_with_unsent_output, store),
    )
