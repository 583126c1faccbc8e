"""A session cannot know that a link has ended. So a guest's outbox checks, and passes its mail home."""

import msgspec
from msgspec.structs import replace

from gateway.channels.links import Link, own_chat
from gateway.channels.outbound.deliveries import Watch
from gateway.sessions.outbox_mail import OUTBOX, DeliveryRequest, outbox_name
from persistence.actors import Post
from persistence.address import Address


def is_cut_off(item: DeliveryRequest | Watch, link: Link | None) -> bool:
    return bool(item.via_link) and not (link and link.home.session == item.session)


def pass_home(tenant: str, item: DeliveryRequest | Watch) -> list[tuple[Address, Post]]:
    if item.via_link == "also" or not item.session:
        return []
    outbox = Address(tenant, outbox_name(own_chat(item.session)), OUTBOX)
    return [(outbox, Post(msgspec.json.encode(replace(item, via_link=None)), agent=OUTBOX))]
