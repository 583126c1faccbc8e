"""Routes that show channels, and let people in and out."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from actors.session.core.mail import Destination
from gateway.channels.access import Access
from gateway.channels.channel import ChannelSettings
from gateway.channels.chat_settings import ChatSettings
from gateway.channels.inbound.health import State
from gateway.channels.outbound.deliveries import queue
from gateway.channels.own_channels import own_settings
from gateway.channels.problems import read_whole_health
from gateway.http.call import Call
from gateway.http.errors import not_found
from gateway.http.routes import Routes
from gateway.http.shapes import Done, Label
from gateway.sessions.outbox_mail import DeliveryRequest

routes = Routes()


class Sender(Struct):
    id: str
    name: str


class PairingView(Sender):
    code: str
    expires_at: datetime


class ChannelView(Struct, kw_only=True):
    name: str
    type: str
    tenant: str
    agent: str
    state: State | Literal["outbound"]
    healthy: bool
    detail: str | None
    node: str | None
    heard_at: datetime | None
    senders: list[Sender]
    pairings: list[PairingView]


class ChannelList(Struct):
    channels: list[ChannelView]


class PairingCode(Struct, forbid_unknown_fields=True):
    code: Label


@routes.add("GET", "/v1/channels", callers="tenant", on_unknown="warn")
async def list_channels(call: Call) -> ChannelList:
    """The tenant's channels, with their health and their paired senders. The admin sees all of the file's."""
    in_force = [await _view(call, name, settings) for name, settings in _visible(call)]
    problems = (one for one in call.config.own.problems.items() if one[0].kind == "channels")
    return ChannelList([*in_force, *(_not_in_force(call, key.name, problem) for key, problem in problems)])


@routes.add("POST", "/v1/channels/{channel}/senders", 201, callers="tenant", on_unknown="warn")
async def approve_sender(call: Call, body: PairingCode) -> Sender:
    """Lets in the person who was given this pairing code."""
    name, tenant = call.path["channel"], _owner(call)
    if not (pairing := await Access(call.store, tenant, name).approve(body.code)):
        raise not_found("pairing code, or it has expired")
    welcome = DeliveryRequest(
        notice=f"{pairing.name or pairing.sender} may now talk to this agent. Send your message again."
    )
    await queue(call.store, tenant, Destination(name, pairing.chat), welcome, pairing.code)
    return Sender(pairing.sender, pairing.name)


@routes.add("DELETE", "/v1/channels/{channel}/senders/{sender}", callers="tenant", on_unknown="warn")
async def revoke_sender(call: Call) -> Done:
    """Shuts out a paired sender. Those on the allow list are changed in the configuration."""
    if not await Access(call.store, _owner(call), call.path["channel"]).revoke(call.path["sender"]):
        raise not_found("paired sender")
    return Done()


def _visible(call: Call) -> list[tuple[str, ChannelSettings]]:
    """The tenant's own come last. For the admin, one may have the name of another tenant's in the file."""
    operators = call.directory.config.tables(ChannelSettings).items()
    return [
        *((name, one) for name, one in operators if call.caller.is_admin or one.tenant == call.tenant),
        *own_settings(call.config).items(),
    ]


def _owner(call: Call) -> str:
    if not (settings := dict(_visible(call)).get(call.path["channel"])):
        raise not_found("channel")
    return settings.tenant


def _not_in_force(call: Call, name: str, problem: str) -> ChannelView:
    return ChannelView(
        name=name,
        type="",
        tenant=call.tenant,
        agent="",
        state="stopped",
        healthy=False,
        detail=problem,
        node=None,
        heard_at=None,
        senders=[],
        pairings=[],
    )


async def _view(call: Call, name: str, settings: ChannelSettings) -> ChannelView:
    health = await read_whole_health(call.store, name, settings)
    guests = await Access(call.store, settings.tenant, name).read()
    state: State | Literal["outbound"] = health.state if isinstance(settings, ChatSettings) else "outbound"
    return ChannelView(
        name=name,
        type=settings.type,
        tenant=settings.tenant,
        agent=settings.agent,
        state=state,
        healthy=health.state == "connected",
        detail=health.detail,
        node=health.node,
        heard_at=health.heard_at,
        senders=[Sender(*sender) for sender in guests.senders.items()],
        pairings=[PairingView(one.sender, one.name, one.code, one.expires_at) for one in guests.pairings],
    )
