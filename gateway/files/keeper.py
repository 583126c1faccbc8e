"""A file's actor. It erases the file once nothing uses it, by the rules in `actors/files/uses.py`."""

import shutil
import time
from contextlib import suppress
from functools import partial
from typing import Literal

import msgspec
import structlog
import trio

from actors.files.storage import Created, FileState, decode_file_state
from actors.files.uses import FileMail, Hold, Release, SessionErased, use_record
from gateway.config.reload import Configuration
from gateway.config.schema import Config
from gateway.files import links
from gateway.files.allowance import give_back
from gateway.files.attaching import WORKSPACE_FOLDER
from gateway.runtime.background import BackgroundActor
from persistence.address import Address
from persistence.errors import Outdated, UnknownActor
from persistence.store import Store

Use = Literal["on_record", "perhaps", "none", "erased"]
"""What a session does with a file. `perhaps`: it has mail or a turn, which may bring the file in."""

_decode = msgspec.json.Decoder(FileMail).decode


async def keep_file(store: Store, configuration: Configuration, actor: BackgroundActor) -> None:
    state = decode_file_state(actor.state)
    while not state.is_closed:
        keep_s, mail = configuration.current.files.keep_unused, dict(actor.mail)
        state = decode_file_state(actor.state)
        for payload in mail.values():
            await _take(store, actor.address, state, _decode(payload), keep_s)
        use, now = await _best_use(store, actor.address), time.time()
        state.holds = {key: until for key, until in state.holds.items() if until > now}
        if use == "on_record":
            return await actor.commit(state, consumed=mail, release=True)
        if state.holds or use == "perhaps":
            wait_s = max(state.holds.values(), default=now + keep_s) - now
        else:
            wait_s = 0 if state.was_used and use == "erased" else state.keep_until - now
        if wait_s > 0:
            return await actor.commit(state, consumed=mail, release=True, wake_after_s=wait_s)
        try:
            state.is_closed = True
            await actor.commit(state, defer_to_controls=True)
        except Outdated:
            state.is_closed = False
            await actor.refresh()
    with suppress(UnknownActor):
        await erase_file(store, configuration.current, actor.address)
    structlog.get_logger().info("file.expired")
    return None


async def erase_file(store: Store, config: Config, file: Address) -> None:
    """What a crash leaves once the actor has gone expires, or goes with its session."""
    for root in config.workspace_roots("tenant"):  # A session's own workspace goes with the session.
        copy = root / file.tenant / WORKSPACE_FOLDER / file.name
        await trio.to_thread.run_sync(partial(shutil.rmtree, copy, ignore_errors=True))
    await store.erase(file)
    await give_back(store, file)
    async for session in links.sessions_of(store, file):
        await links.unlink(store, file.tenant, file.name, session)


async def _take(store: Store, file: Address, state: FileState, mail: FileMail, keep_s: float) -> None:
    match mail:
        case Created():
            state.keep_until = time.time() + keep_s
        case Hold(session, key):
            state.keep_until = state.holds[key] = time.time() + keep_s
            await links.link(store, file, session)
        case Release(key, was_used):
            state.holds.pop(key, None)
            if was_used and not state.was_used:
                state.was_used = True
                await give_back(store, file)
        case SessionErased(session):
            # A message that is on its way may begin a session of that name anew.
            is_expected = any(
                key.startswith(f"{session}/") and until > time.time() for key, until in state.holds.items()
            )
            if not is_expected and await _use(store, file, session) == "erased":
                await links.unlink(store, file.tenant, file.name, session)


async def _best_use(store: Store, file: Address) -> Use:
    found: set[Use] = set()
    async for session in links.sessions_of(store, file):
        if (use := await _use(store, file, session)) == "on_record":
            return use
        found.add(use)
    return "perhaps" if "perhaps" in found else "none" if "none" in found else "erased"


async def _use(store: Store, file: Address, session: str) -> Use:
    address = Address(file.tenant, session)
    try:
        head = await store.head(address)  # First, since the commit that takes the mail writes the record.
        if await store.read_record(address, use_record(file.name)):
            return "on_record"
    except UnknownActor:
        return "erased"
    return "perhaps" if head.busy or head.pending else "none"
