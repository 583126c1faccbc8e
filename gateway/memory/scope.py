"""Whose notes a turn has."""

from actors.session.core.mail import decode_item
from actors.session.core.state import decode_state
from actors.session.running_turn import RunningTurn
from gateway.memory.settings import MemorySettings
from gateway.sessions.belongings import Owner
from persistence.address import Address
from persistence.errors import UnknownActor


async def owner_for(settings: MemorySettings, turn: RunningTurn) -> Owner:
    """A delegate has those of the session that it serves, unless someone else has written to it."""
    session, audience, run = turn.address, turn.audience, turn.state.run
    if turn.settings.ancestors and not audience.shared:
        session = Address(session.tenant, turn.settings.ancestors[0])
        try:
            mail = await turn.log.store.read_mail(session)  # First, since mail moves into the state.
            served = decode_state((await turn.log.store.head(session)).state)
        except UnknownActor:
            return Owner("session", turn.address.name)
        audience = served.audience.with_waiting(decode_item(one.payload) for one in mail)
        run = served.turn.run if served.turn else None
    return Owner("job", run.job) if run else settings.owner(session.name, audience)


def host_of_run(settings: MemorySettings, turn: RunningTurn) -> Owner | None:
    """A run that answers only in a conversation, as a reminder does, may also read that one's notes."""
    has_own_session = turn.settings.unattended_s is not None
    if (run := turn.state.run) and not (run.deliver or has_own_session):
        return settings.owner(turn.address.name, turn.audience)
    return None
