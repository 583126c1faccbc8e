"""The way in. Whatever a caller wants of a session becomes durable mail, on whichever node it arrives."""

import secrets
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import msgspec
import trio
from msgspec import Struct
from msgspec.structs import replace

from actors.models.conversation import Content, Item, Json
from actors.session.log import image_record
from actors.session.mail import (
    Control,
    Message,
    Mode,
    Outcome,
    Settings,
    Stop,
    Undo,
    Verdict,
    Withdrawal,
    decode_outcome,
    decode_settings,
    receipt_key,
)
from actors.session.state import decode_state
from actors.tools.delegate import children_prefix
from actors.tools.workspace import remove_folder, session_folder
from gateway.agent_cache import AgentCache
from gateway.config.schema import Config
from persistence.store import SETTINGS, Address, OtherAgent, Outdated, Post, Store, UnknownActor

CONTROL_WAIT_S = 5
_encode = msgspec.json.encode


class UnknownAgent(Exception):
    def __init__(self, name: str, known: list[str]) -> None:
        super().__init__(f"there is no agent {name!r}. Agents: {', '.join(known)}")


class Draining(Exception):
    pass


class Submission(Struct, frozen=True, kw_only=True):
    """A message as it arrives, before the session's agent has filled in what it leaves open."""

    content: Content
    id: str = msgspec.field(default_factory=lambda: "m_" + secrets.token_hex(10))
    images: Mapping[str, bytes] = {}
    mode: Mode | None = None
    agent: str | None = None
    sender: str | None = None
    metadata: Json = {}
    prelude: tuple[Item, ...] = ()
    settings: Settings | None = None


class Router:
    def __init__(
        self, store: Store, config: Config, cache: AgentCache, is_draining: Callable[[], bool]
    ) -> None:
        self._store = store
        self._config = config
        self._cache = cache
        self._is_draining = is_draining

    @property
    def agents(self) -> list[str]:
        return list(self._config.agents)

    async def check_ready(self) -> None:
        if self._is_draining():
            raise Draining
        await self._store.ping()

    async def post(self, address: Address, submission: Submission) -> int:
        """Returns once the message is durable, with the length of the log before it can be applied."""
        if self._is_draining():
            raise Draining
        try:
            return await self._post_for(submission.agent or self._default_agent, address, submission)
        except OtherAgent as other:
            if submission.agent:
                raise
            return await self._post_for(other.agent, address, submission)

    async def receipt(self, address: Address, message: str) -> Outcome | None:
        receipt = await self._store.read_receipt(address, receipt_key(message))
        return None if receipt is None else decode_outcome(receipt)

    async def withdraw(self, address: Address, message: str) -> Outcome | None:
        """Takes the message out if it is still pending. Either way, returns what became of it."""
        withdrawn = Outcome("dropped", reason="withdrawn")
        if await self._store.withdraw(
            address, receipt_key(message), _encode(withdrawn), _encode(Withdrawal(message))
        ):
            return withdrawn
        return await self.receipt(address, message)

    async def stop(self, address: Address, stop: Stop) -> None:
        await self._store.post(address, Post(_encode(stop), control=True))

    async def undo(self, address: Address) -> Outcome:
        if self._is_draining():
            raise Draining
        return await self._see_through(address, Undo(), only_if_idle=True)

    async def answer(self, address: Address, verdict: Verdict) -> bool:
        """False if the approval is not pending. A delegate's is passed down to it."""
        turn = decode_state((await self._store.head(address)).state).turn
        for call in turn.calls if turn else ():
            if (
                call.approval
                and call.approval.id == verdict.approval
                and call.approval.expires_at > datetime.now(UTC)
            ):
                if call.child:
                    return await self.answer(Address(address.tenant, call.child), verdict)
                return (await self._see_through(address, verdict)).state != "dropped"
        return False

    async def erase(self, address: Address) -> None:
        """With its delegates and its workspace."""
        head = await self._store.head(address)
        # Stopping first ends a running turn in the user's name, not as a lost lease.
        if head.busy or decode_state(head.state).processes:
            await self._see_through(address, Stop(all_processes=True))
        prefix = children_prefix(address.name)
        while heads := await self._store.heads(address.tenant, address.kind, prefix, 1):
            if not heads[0].name.startswith(prefix):
                break
            with suppress(UnknownActor):
                await self.erase(Address(address.tenant, heads[0].name))
        for root in {
            self._config.workspace_of(a)
            for a in self._config.agents.values()
            if a.workspace_scope == "session"
        }:
            await trio.to_thread.run_sync(remove_folder, session_folder(root, address.tenant, address.name))
        await self._store.erase(address)
        await self._cache.forget(address)

    async def configure(self, address: Address, agent: str | None, changes: Mapping[str, Any]) -> None:
        if agent:
            self._require_agent(agent)
        while True:
            current_agent, stored = self._default_agent, None
            with suppress(UnknownActor):
                stored = await self._store.read_record(address, SETTINGS)
                current_agent = (await self._store.head(address)).agent
            settings = replace(decode_settings(stored), **changes)
            with suppress(Outdated):
                return await self._store.configure(address, agent or current_agent, _encode(settings), stored)

    @property
    def _default_agent(self) -> str:
        return "default" if "default" in self._config.agents else self.agents[0]

    def _require_agent(self, name: str) -> None:
        if name not in self._config.agents:
            raise UnknownAgent(name, self.agents)

    async def _post_for(self, agent: str, address: Address, new: Submission) -> int:
        self._require_agent(agent)
        mode = new.mode or self._config.agents[agent].busy
        message = Message(new.id, new.content, mode, "user", new.sender, new.metadata, new.prelude)
        records = {image_record(digest): data for digest, data in new.images.items()}
        if new.settings:
            records[SETTINGS] = _encode(new.settings)
        post = Post(
            _encode(message),
            id=receipt_key(new.id),
            agent=agent,
            only_if_idle=mode == "reject",
            limit=self._config.sessions.mailbox_limit,
            records=records,
        )
        return await self._store.post(address, post)

    async def _see_through(
        self, address: Address, control: Control, *, only_if_idle: bool = False
    ) -> Outcome:
        """Posts control mail, and waits a little for its outcome. It stays posted if the wait ends first."""
        mail_id = "c:" + secrets.token_hex(10)
        async with self._store.subscribe(address) as notices:
            await self._store.post(
                address, Post(_encode(control), mail_id, control=True, only_if_idle=only_if_idle)
            )
            with trio.move_on_after(CONTROL_WAIT_S):
                while not (receipt := await self._store.read_receipt(address, mail_id)):
                    with trio.move_on_after(CONTROL_WAIT_S / 20):
                        await notices.receive()
                return decode_outcome(receipt)
        return Outcome("pending")
