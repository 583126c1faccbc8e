"""Routes that list notes, and remove them."""

import re
from typing import Literal

from msgspec import Struct

from gateway.http.call import Call
from gateway.http.errors import bad_request, forbidden, not_found
from gateway.http.routes import Routes
from gateway.http.shapes import Done
from gateway.memory.notebook import NoSuchNote, Notebook, notes_in
from gateway.memory.settings import NO_SENDER
from gateway.sessions.belongings import Owner

_ID = re.compile(r"([0-9a-f]{32})-([0-9a-f]{8})")
"""The owner's digest, and the id that the model knows."""

routes = Routes(patterns={"memory": _ID})


class Whose(Struct):
    sender: str | None = None
    session: str | None = None
    job: str | None = None
    scope: Literal["tenant", "anonymous"] | None = None


class Memory(Struct):
    id: str
    text: str


class Memories(Struct):
    memories: list[Memory]


@routes.add("GET", "/v1/memories", callers="user")
async def list_memories(call: Call, query: Whose) -> Memories:
    """One owner's notes, newest first. A token gets only its sender's."""
    digest = _owner(call, query).digest
    notes = notes_in(await Notebook(call.store, call.tenant, digest).read())
    return Memories([Memory(f"{digest}-{note.id}", note.text) for note in notes])


@routes.add("DELETE", "/v1/memories/{memory}", callers="user")
async def delete_memory(call: Call) -> Done:
    """The model is not shown it from the next turn on."""
    parts = _ID.fullmatch(call.path["memory"])
    if not parts or (call.user and parts[1] != Owner("sender", call.user.sender).digest):
        raise not_found("memory")
    try:
        await Notebook(call.store, call.tenant, parts[1]).remove(parts[2])
    except NoSuchNote:
        raise not_found("memory") from None
    return Done()


def _owner(call: Call, query: Whose) -> Owner:
    choices = (
        query.sender and Owner("sender", query.sender),
        query.session and Owner("session", query.session),
        query.job and Owner("job", query.job),
        query.scope and (Owner("tenant") if query.scope == "tenant" else NO_SENDER),
    )
    named = [owner for owner in choices if owner]
    if call.user:
        if named not in ([], [own := Owner("sender", call.user.sender)]):
            raise forbidden("a token can list only its own sender's memories")
        return own
    if len(named) != 1:
        raise bad_request("give exactly one of sender, session, job and scope")
    return named[0]
