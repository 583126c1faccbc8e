"""A turn's scores after its end: feedback, and scorers that are run again.

They are kept beside the session, since `turn.ended` is the turn's last event and is never changed.
"""

from collections.abc import AsyncIterator, Mapping

import msgspec

from actors.session.core.events import MessageApplied, TurnEnded, TurnStarted
from actors.session.core.mail import decode_settings
from actors.session.engine import Engine
from actors.session.log import SessionLog
from actors.session.running_turn import context_of
from persistence.actors import SETTINGS
from persistence.address import Address
from persistence.documents import DocumentKey, Documents, all_documents, change_document, read_value
from persistence.store import Store

COLLECTION = "scores"
MAX_SCORES = 100


class ScoresRefused(Exception):
    pass


async def read_scores(store: Documents, session: Address, ended: TurnEnded) -> dict[str, float]:
    return ended.scores | _decode(await read_value(store, _key(session, ended)))


async def add_scores(
    store: Documents, session: Address, ended: TurnEnded, scores: Mapping[str, float]
) -> None:
    def merge(stored: bytes | None) -> bytes:
        if len(merged := {**_decode(stored), **scores}) > MAX_SCORES:
            raise ScoresRefused(f"a turn has at most {MAX_SCORES} scores")
        return msgspec.json.encode(merged)

    if ended.termination:
        raise ScoresRefused("intercept terminated")
    await change_document(store, _key(session, ended), merge)


async def rescore(store: Store, session: Address, ended: TurnEnded, agents: Mapping[str, Engine]) -> None:
    if ended.termination:
        raise ScoresRefused("intercept terminated")
    events = await SessionLog(store, session).between(ended.first_seq, ended.seq)
    assert isinstance(events[0], TurnStarted)
    *_, message = (
        event for event in events if isinstance(event, MessageApplied) and event.origin != "policy"
    )
    context = context_of(session, decode_settings(await store.read_record(session, SETTINGS)), message)
    engine = agents.get(events[0].agent)
    if not engine or (scores := await engine.rescore(events, context)) is None:
        raise ScoresRefused("its agent has no scorers")
    await add_scores(store, session, ended, scores)


async def added_scores(store: Documents, session: Address) -> AsyncIterator[tuple[str, dict[str, float]]]:
    """By turn."""
    async for document in all_documents(store, session.tenant, COLLECTION, f"{session.name}/"):
        yield document.key.name.partition("/")[2], _decode(document.value)


async def erase_scores(store: Documents, session: Address) -> None:
    async for document in all_documents(store, session.tenant, COLLECTION, f"{session.name}/"):
        await store.delete_document(document.key)


def _key(session: Address, ended: TurnEnded) -> DocumentKey:
    return DocumentKey(session.tenant, COLLECTION, f"{session.name}/{ended.turn}")


def _decode(stored: bytes | None) -> dict[str, float]:
    return msgspec.json.decode(stored or b"{}", type=dict[str, float])
