"""Control mail whose sender wants to know what came of it."""

import secrets

import msgspec
import trio

from actors.session.core.mail import Control, Outcome, control_key, decode_outcome
from persistence.actors import Post
from persistence.address import Address
from persistence.store import Store

WAIT_S = 5


async def post_and_wait(
    store: Store,
    address: Address,
    control: Control,
    control_id: str | None = None,
    *,
    only_if_idle: bool = False,
) -> Outcome:
    """Posts it, and waits a little for its outcome. It stays posted if the wait ends first."""
    mail_id = control_key(control_id or secrets.token_hex(10))
    post = Post(msgspec.json.encode(control), mail_id, control=True, only_if_idle=only_if_idle)
    return await outcome_of(store, address, post)


async def outcome_of(store: Store, address: Address, post: Post) -> Outcome:
    assert post.id
    async with store.subscribe(address) as notices:
        await store.post(address, post)
        with trio.move_on_after(WAIT_S):
            while not (receipt := await store.read_receipt(address, post.id)):
                with trio.move_on_after(WAIT_S / 20):
                    await notices.receive()
            return decode_outcome(receipt)
    return Outcome("pending")
