"""The way in. Whatever a caller wants of a session becomes durable mail, on whichever node it arrives."""

import copy
import time
from collections.abc import AsyncIterable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import trio
from msgspec.structs import replace

from actors.conversation import Attachment, ToolSchema
from actors.files.reading import Readers
from actors.files.storage import CLEAN_UP_TIMEOUT_S, NoSuchFile, find_file, new_file, write_file
from actors.files.uses import holding, use_records
from actors.session import bodies
from actors.session.core.events import files_in
from actors.session.core.mail import (
    ApprovalAnswer,
    CallResult,
    CallResults,
    Message,
    Outcome,
    Settings,
    Stop,
    Undo,
    Wake,
    control_key,
    decode_outcome,
    decode_settings,
    receipt_key,
)
from actors.session.core.trace import TraceContext
from actors.session.labels import opening_labels
from actors.session.late_files import ask_readers
from actors.session.log import image_records
from actors.session.usage import account_of
from gateway.config.ownership import Key
from gateway.config.reload import Configuration
from gateway.config.schema import AgentSettings
from gateway.files import allowance
from gateway.files.attaching import MAX_FILES, LateReaders, TooManyFiles, assign_reader, attach
from gateway.runtime import answers
from gateway.runtime.controls import outcome_of, post_and_wait
from gateway.submission import Submission
from gateway.tenants.directory import Directory
from persistence.actors import SETTINGS, AccountRate, ActorSummary, Post
from persistence.address import Address
from persistence.catalog import OWNER, TITLE
from persistence.errors import OtherAgent, Outdated, StoreUnavailable, UnknownActor
from persistence.store import Store

READY_TIMEOUT_S = 2.5
_encode = msgspec.json.encode


class UnusableAgent(Exception):
    def __init__(self, problem: str, *, exists: bool) -> None:
        super().__init__(problem)
        self.exists = exists


class BrokenAgent(UnusableAgent):
    """The tenant has defined it, but that definition is not in force."""


class NodeDraining(Exception):
    pass


class ToolNameTaken(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"the agent has a tool named {name!r} itself")


class Ingress:
    _only_for_owner: str | None = None
    _trace: TraceContext | None = None

    def __init__(
        self,
        store: Store,
        configuration: Configuration,
        directory: Directory,
        is_draining: Callable[[], bool],
    ) -> None:
        self._store = store
        self._configuration = configuration
        self._directory = directory
        self._is_draining = is_draining
        self._readers = Readers(store)
        self.late_readers: LateReaders = {}

    def under(self, trace: TraceContext) -> "Ingress":
        """For one request, whose messages take its trace context along."""
        traced = copy.copy(self)
        traced._trace = trace
        return traced

    def agents(self, tenant: str) -> tuple[str, ...]:
        return self._directory.tenant_limits(tenant).agents

    def default_agent(self, tenant: str) -> str:
        """One of the tenant's own stays the default while it is broken, or another would get its mail."""
        names = (*self._directory.operators_agents(tenant), *self._configuration.of(tenant).own.agents)
        return "default" if "default" in names or not names else names[0]

    def require_agent(self, tenant: str, name: str) -> None:
        if name not in (usable := self.agents(tenant)):
            self.require_in_force(tenant, name)
            exists = name in self._configuration.current.agents
            problem = "this tenant may not use the agent" if exists else "there is no agent"
            raise UnusableAgent(f"{problem} {name!r}. Agents: {', '.join(usable) or 'none'}", exists=exists)

    def require_in_force(self, tenant: str, agent: str) -> None:
        if problem := self._configuration.of(tenant).own.problems.get(Key("agents", agent)):
            raise BrokenAgent(problem, exists=True)

    def agent_settings(self, tenant: str, name: str) -> AgentSettings:
        self.require_agent(tenant, name)
        return self._configuration.of(tenant).agents[name]

    def sender_of(self, submission: Submission) -> str | None:
        """By a stable id."""
        return self._only_for_owner or submission.person or submission.sender

    def require_declarable(self, tenant: str, agent: str, tools: Sequence[ToolSchema]) -> None:
        """For tools that come with a request."""
        self._require_free_names(tenant, agent, tools)

    def _require_free_names(self, tenant: str, agent: str, tools: Sequence[ToolSchema]) -> None:
        with self._configuration.borrow_setup(tenant) as setup:
            own = engine.tool_names if tools and (engine := setup.agents.get(agent)) else ()
        for taken in (tool.name for tool in tools if tool.name in own):
            raise ToolNameTaken(taken)

    def require_approver(self) -> None:
        """Whoever has a key may answer approvals."""

    def summarises(self, tenant: str, agent: str) -> bool:
        with self._configuration.borrow_setup(tenant) as setup:
            return agent not in setup.agents or setup.agents[agent].summarises

    async def check_ready(self) -> None:
        if self._is_draining():
            raise NodeDraining
        with trio.move_on_after(READY_TIMEOUT_S):
            return await self._store.ping()
        raise StoreUnavailable(f"it did not answer within {READY_TIMEOUT_S} s")

    async def check_rate(self, tenant: str, sender: str | None = None) -> None:
        """Raises `RateLimited` if a new message would be refused now. It counts nothing."""
        per_minute = self._directory.tenant_limits(tenant).messages_per_minute
        if (sender_rate := self._sender_rate(tenant, sender)) or per_minute:
            await self._store.check_rate(tenant, per_minute, sender_rate)

    def _sender_rate(self, tenant: str, sender: str | None) -> AccountRate | None:
        sender = self._only_for_owner or sender
        per_minute = self._directory.tenant_limits(tenant).sender_messages_per_minute
        return AccountRate(account_of("sender", sender), per_minute) if sender and per_minute else None

    async def post(self, address: Address, submission: Submission) -> int:
        """Returns once the message is durable, with the length of the log before it can be applied."""
        if self._is_draining():
            raise NodeDraining
        if submission.files:
            return await self._post_with_files(address, submission)
        return await self._post(address, submission)

    async def upload(
        self,
        tenant: str,
        name: str,
        pieces: AsyncIterable[bytes],
        at_most_bytes: int,
        media_type: str = "",
        owner: str = "",
    ) -> Attachment:
        """Stores a file, which counts against the caller's allowance until a message uses it."""
        if self._is_draining():
            raise NodeDraining
        store, settings, sender = self._store, self._configuration.current.files, self._only_for_owner
        address = new_file(tenant)
        try:
            await allowance.reserve(store, settings, address, sender, at_most_bytes)
            file = await write_file(store, address, sender or owner, name, pieces, media_type)
            await allowance.note_unused(store, settings, address, sender, file.size)
        except BaseException:
            with trio.move_on_after(CLEAN_UP_TIMEOUT_S, shield=True), suppress(StoreUnavailable):
                await allowance.give_back(store, address)
            raise
        return file

    async def find_file(self, tenant: str, file: str) -> Attachment:
        """Raises `NoSuchFile` unless the caller may have it."""
        return await find_file(self._store, tenant, file, self._only_for_owner)

    async def _post_with_files(self, address: Address, new: Submission) -> int:
        if len(ids := list(dict.fromkeys(new.files))) > MAX_FILES:
            raise TooManyFiles
        agent = new.agent or self.default_agent(address.tenant)
        with suppress(UnknownActor):
            if await self.receipt(address, new.id):  # A repeat adds nothing, even if its files are gone.
                return await self._post(address, new)
            agent = new.agent or (await self._store.head(address)).agent
        self.require_agent(address.tenant, agent)
        config = self._configuration.of(address.tenant)
        await self.check_rate(address.tenant, self.sender_of(new))
        found = [await self._find_to_attach(address.tenant, file, new) for file in ids]
        files, images = await attach(self._readers, config, agent, address.tenant, found)
        async with holding(self._store, address, ids, new.id) as gone:
            if gone:
                raise NoSuchFile(gone[0])
            whole = replace(new, kept_files=files, images={**new.images, **images})
            log_length = await self._post(address, whole)
        with suppress(StoreUnavailable):  # The session asks too, but only once the message is next.
            await ask_readers(self._store, address, files)
        return log_length

    async def _find_to_attach(self, tenant: str, file: str, new: Submission) -> Attachment:
        found = replace(await self.find_file(tenant, file), quoted=file in new.quoted_files)
        return await assign_reader(self._store, self.late_readers, tenant, found)

    async def _post(self, address: Address, submission: Submission) -> int:
        try:
            return await self._post_for(
                submission.agent or self.default_agent(address.tenant), address, submission
            )
        except OtherAgent as other:
            if submission.agent:
                raise
            return await self._post_for(other.agent, address, submission)

    async def create_fork(
        self,
        address: Address,
        start: Message,
        images: Mapping[str, bytes],
        source: ActorSummary,
        settings: Settings,
    ) -> None:
        """One post makes all of it. It needs no slot, and returns once it can be read."""
        if self._is_draining():
            raise NodeDraining
        self.require_agent(address.tenant, source.agent)
        payload, body = bodies.split(start, images)
        files = list({file.id: None for event in start.forked for file in files_in(event)})
        post = Post(
            payload,
            id=control_key(start.id),
            agent=source.agent,
            control=True,
            only_if_new=True,
            per_minute=self._directory.tenant_limits(address.tenant).messages_per_minute,
            account_rate=self._sender_rate(address.tenant, None),
            records={SETTINGS: _encode(settings), **use_records(files)},
            body=body,
            labels={name: value for name, value in source.labels.items() if name in (OWNER, TITLE)},
        )
        async with holding(self._store, address, files, start.id):
            await outcome_of(self._store, address, post)

    async def receipt(self, address: Address, message: str) -> Outcome | None:
        receipt = await self._store.read_receipt(address, receipt_key(message))
        return None if receipt is None else decode_outcome(receipt)

    async def stop(self, address: Address, stop: Stop) -> None:
        await self._store.post(address, Post(_encode(stop), control=True))

    async def undo(self, address: Address) -> Outcome:
        if self._is_draining():
            raise NodeDraining
        return await post_and_wait(self._store, address, Undo(), only_if_idle=True)

    async def answer(self, address: Address, answer: ApprovalAnswer, answer_id: str | None = None) -> bool:
        self.require_approver()
        return await answers.answer_approval(self._store, address, answer, answer_id)

    async def post_results(
        self,
        address: Address,
        results: CallResults,
        mail_id: str,
        images: Mapping[str, bytes],
        records: Mapping[str, bytes],
    ) -> int:
        """As `post`. A full mailbox takes them too, since its turn cannot end without them."""
        results = replace(results, trace=self._trace)
        post = Post(
            _encode(results), receipt_key(mail_id), control=True, records={**image_records(images), **records}
        )
        return await self._store.post(address, post)

    async def answer_call(self, address: Address, result: CallResult) -> bool:
        return await answers.answer_call(self._store, address, result)

    async def configure(
        self, address: Address, agent: str | None, changes: Mapping[str, Any], labels: Mapping[str, str] = {}
    ) -> None:
        if agent:
            self.require_agent(address.tenant, agent)
        while True:
            current_agent, stored = self.default_agent(address.tenant), None
            with suppress(UnknownActor):
                stored = await self._store.read_record(address, SETTINGS)
                current_agent = (await self._store.head(address)).agent
            settings = replace(decode_settings(stored), **changes)
            self._require_free_names(address.tenant, agent or current_agent, settings.tools)
            with suppress(Outdated):
                return await self._store.configure(
                    address, agent or current_agent, _encode(settings), stored, labels, self._only_for_owner
                )

    async def _post_for(self, agent: str, address: Address, new: Submission) -> int:
        self.require_agent(address.tenant, agent)
        config = self._configuration.of(address.tenant)
        # An interrupt overtakes the queue, and the edit would then hide it. A steer goes with it instead.
        mode = "steer" if new.replaces_from else new.mode or config.agents[agent].busy
        message = Message(
            new.id,
            new.content,
            mode,
            "user",
            new.sender,
            new.kept_metadata | new.metadata,
            new.prelude,
            accepted_at=time.time(),
            reply_to=new.reply_to,
            setup=new.setup,
            replaces_turn=new.replaces_turn,
            replaces_from=new.replaces_from,
            known_as=new.known_as,
            context=new.context,
            schema=new.schema,
            files=new.kept_files,
            agents=new.agents,
            person=new.person,
            in_group=new.in_group,
            is_repeat=new.is_repeat,
            trace=self._trace,
        )
        payload, body = bodies.split(message, new.images)
        records = dict(new.records)
        if new.settings:
            records[SETTINGS] = _encode(new.settings)
        post = Post(
            payload,
            id=receipt_key(new.id),
            agent=agent,
            only_if_idle=mode == "reject" or new.replaces_from is not None,
            limit=config.sessions.mailbox_limit,
            per_minute=self._directory.tenant_limits(address.tenant).messages_per_minute,
            account_rate=self._sender_rate(address.tenant, self.sender_of(new)),
            ephemeral=new.ephemeral,
            records=records,
            body=body,
            labels=opening_labels(new.content, new.sender, new.kept_files),
            only_for_owner=self._only_for_owner,
        )
        log_length = await self._store.post(address, post)
        if mode in ("interrupt", "rollback") or new.reply_to:  # A chat is owed a receipt at once.
            # A suspended turn is on no node, and its delegate may hold the tenant's last slot.
            with suppress(StoreUnavailable, UnknownActor):
                await self._store.post(address, Post(_encode(Wake()), control=True))
        return log_length
