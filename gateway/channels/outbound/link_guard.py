"""A session cannot know that a link has ended. So a guest's outbox checks, and passes its mail home."""

from msgspec.structs import replace

from gateway.channels.links import Link, own_chat
from gateway.channels.outbound.deliveries import Watch
from gateway.sessions.outbox_mail import DeliveryRequest, to_outbox
from persistence.actors import Post
from persistence.address import Address


def is_cut_off(item: DeliveryRequest | Watch, link: Link | None) -> bool:
    return bool(item.via_link) and not (link and link.home.session == item.session)


def pass_home(tenant: str, item: DeliveryRequest | Watch) -> list[tuple[Address, Post]]:
    if item.via_link == "also" or not item.session:
        return []
    return [to_outbox(tenant, own_chat(item.session), replace(item, via_link=None))]
