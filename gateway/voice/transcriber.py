"""A session's transcriber: it reads the recordings that wait in its mailbox, oldest first.

`actors/session/late_files.py` says how the session waits for it.
"""

import math
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, nullcontext, suppress
from typing import cast
from weakref import WeakValueDictionary

import msgspec
import structlog
import trio

from actors.conversation import Attachment
from actors.files.storage import FILE, NoSuchFile, read_file
from actors.models.errors import ModelError
from actors.models.remote import RemoteModel
from actors.session.core.mail import Message, decode_item, receipt_key
from actors.session.late_files import LateReading, find_reading, report
from actors.session.metrics import count_tokens
from actors.session.tenant_limits import TenantLimits, budget_refusal
from actors.session.usage import counters_for
from gateway.config.reload import Configuration
from gateway.runtime.background import BackgroundActor
from gateway.sessions.outbox_mail import DeliveryRequest, to_outbox
from gateway.voice import audio
from gateway.voice.speech_model import AudioClip, transcribe
from persistence.address import Address
from persistence.errors import LeaseLost, ObjectLost, StoreUnavailable, UnknownActor
from persistence.store import Store

KIND = "transcriber"
MAX_BYTES = 25_000_000
MAX_MINUTES = 20
MAX_CHARACTERS = 50_000
MAX_AT_ONCE, MAX_AT_ONCE_PER_TENANT, MAX_AT_ONCE_BY_OWN_MODELS = 16, 8, 4
_RECORD = "transcript"
_SILENCE = ("", "you")
"""Whisper hears that word in silence."""
_TYPE_IT = "Type the message instead"

log = structlog.get_logger()


class _NotTranscribed(Exception):
    """Says why, and what the sender can do."""


class Transcriber:
    def __init__(
        self, store: Store, configuration: Configuration, tenant_limits: Callable[[str], TenantLimits]
    ) -> None:
        self._store = store
        self._tenant_limits = tenant_limits
        self._configuration = configuration
        self._places = trio.Semaphore(MAX_AT_ONCE)
        self._tenants_places = WeakValueDictionary[tuple[str, bool], trio.Semaphore]()

    async def erase(self, session: Address) -> None:
        with suppress(UnknownActor):
            await self._store.erase(Address(session.tenant, session.name, KIND))

    async def work(self, actor: BackgroundActor) -> None:
        session = Address(actor.address.tenant, actor.address.name)
        structlog.contextvars.bind_contextvars(session=session.name)
        with suppress(UnknownActor):
            while not actor.draining and (unread := await self._oldest_unread(session)):
                async with trio.open_nursery() as tasks:
                    tasks.start_soon(self._cancel_if_dropped, actor, session, unread[0], tasks.cancel_scope)
                    await self._read_and_report(actor, session, *unread)
                    tasks.cancel_scope.cancel()
        await actor.commit({}, consumed=actor.mail, release=True, wake_after_s=0 if actor.draining else None)

    async def _oldest_unread(self, session: Address) -> tuple[Message, Attachment] | None:
        for mail in await self._store.read_mail(session):
            if isinstance(message := decode_item(mail.payload), Message):
                for file in message.files:
                    if file.reader == KIND and not await find_reading(self._store, session, message, file):
                        return message, file
        return None

    async def _cancel_if_dropped(
        self, actor: BackgroundActor, session: Address, message: Message, scope: trio.CancelScope
    ) -> None:
        """So that the session's next recording does not wait for one that was stopped."""
        with suppress(UnknownActor):
            while await self._store.read_receipt(session, receipt_key(message.id)) == b"":
                await actor.nudged.wait()
                await actor.refresh()
        scope.cancel()

    async def _read_and_report(
        self, actor: BackgroundActor, session: Address, message: Message, file: Attachment
    ) -> None:
        try:
            reading = _reading_of(await self._transcript(actor, session, file, message.payer))
        except _NotTranscribed as refusal:
            reading = LateReading(notice=f"It was not transcribed: {refusal}.")
        except (NoSuchFile, ObjectLost, UnknownActor):
            reading = LateReading(notice="It was not transcribed: the file is gone. Send it again.")
        except (StoreUnavailable, LeaseLost):
            raise
        except Exception:  # Or the session would wait for ever.
            log.exception("transcriber.crashed")
            reading = LateReading(notice=f"It was not transcribed: the gateway failed. {_TYPE_IT}.")
        sends = [(session, report(message, file, reading))]
        if message.reply_to:
            sends.append(to_outbox(session.tenant, message.reply_to, _echo(session, file, reading)))
        await actor.commit({}, sends=sends)

    async def _transcript(
        self, actor: BackgroundActor, session: Address, file: Attachment, payer: str | None
    ) -> str:
        agent = (await self._store.head(session)).agent
        config = self._configuration.of(session.tenant)
        if not (settings := config.agents.get(agent)) or not settings.transcriber:
            log.warning("transcription.not_configured", notice=f"Set agents.{agent}.transcriber")
            raise _NotTranscribed(f"this agent has no `transcriber`. {_TYPE_IT}, or ask its operator for one")
        with self._configuration.borrow_setup(session.tenant) as setup:
            chain = [cast(RemoteModel, setup.models[link]) for link in config.chain_of(settings.transcriber)]
            return await self._transcribe(actor, file, chain, agent, payer)

    async def _transcribe(
        self,
        actor: BackgroundActor,
        file: Attachment,
        chain: list[RemoteModel],
        agent: str,
        payer: str | None,
    ) -> str:
        store, tenant = self._store, actor.address.tenant
        if kept := await store.read_record(stored := Address(tenant, file.id, FILE), _RECORD):
            return msgspec.json.decode(kept, type=str)
        async with self._place(tenant, chain):
            limits = self._tenant_limits(tenant)
            if refusal := await budget_refusal(store, tenant, limits, payer):
                raise _NotTranscribed(f"the budget is used up: {refusal}")
            if not (
                chain := [model for model in chain if await model.find_price() or not limits.needs_prices]
            ):
                raise _NotTranscribed(
                    f"the speech model has no price, and there is a spending limit. {_TYPE_IT}"
                )
            try:
                heard = await transcribe(chain, await self._load(tenant, file))
            except ModelError as error:
                log.warning("transcription.failed", model=chain[0].name, cause=str(error))
                status = f", with status {error.status}" if error.status else ""
                raise _NotTranscribed(
                    f"the speech model failed{status}. {_TYPE_IT}, or send it again later."
                    " The operator's log has the cause"
                ) from None
        # Counted first: after a crash between the two, the model is indeed called again.
        spent = [(heard.model, heard.usage)]
        await actor.commit({}, counters=counters_for(spent, (), agent, payer))
        count_tokens(spent)
        await store.load_parts(stored, (), {_RECORD: msgspec.json.encode(heard.text)})
        return heard.text

    @asynccontextmanager
    async def _place(self, tenant: str, chain: Sequence[RemoteModel]) -> AsyncIterator[None]:
        """A tenant's own model may hang for as long as it likes, so it takes none of the places of all."""
        is_own = any(model.reach for model in chain)
        size = MAX_AT_ONCE_BY_OWN_MODELS if is_own else MAX_AT_ONCE_PER_TENANT
        tenants_places = self._tenants_places.setdefault((tenant, is_own), trio.Semaphore(size))
        async with tenants_places, nullcontext() if is_own else self._places:
            yield

    async def _load(self, tenant: str, file: Attachment) -> AudioClip:
        if file.size > MAX_BYTES:
            raise _NotTranscribed(f"it is larger than {MAX_BYTES // 10**6} MB. Send it in parts")
        data = b"".join([chunk async for chunk in read_file(self._store, tenant, file)])
        if not (kind := audio.format_of(data)):
            raise _NotTranscribed(f"its format is none of {audio.FORMATS}")
        seconds = await trio.to_thread.run_sync(audio.duration_s, data)
        if seconds and seconds > MAX_MINUTES * 60:
            minutes = math.ceil(seconds / 60)
            raise _NotTranscribed(f"it lasts {minutes} minutes. Send it in parts of {MAX_MINUTES} at most")
        return AudioClip(data, kind, seconds)


def _reading_of(transcript: str) -> LateReading:
    kept = transcript[:MAX_CHARACTERS]
    if "".join(filter(str.isalnum, kept)).lower() in _SILENCE:
        return LateReading(notice="No speech was heard in it.")
    if len(transcript) > MAX_CHARACTERS:
        notice = f"Only the first {MAX_CHARACTERS} characters of its transcript were kept."
        return LateReading(kept, notice)
    return LateReading(transcript)


def _echo(session: Address, file: Attachment, reading: LateReading) -> DeliveryRequest:
    notice = f"{file.name}: {reading.notice}" if reading.notice else None
    heard = f"Heard: {reading.transcript}" if reading.transcript else None
    return DeliveryRequest(session.name, notice=notice, echo=heard)
