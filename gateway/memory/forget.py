"""`/forget`."""

from contextlib import suppress

from actors.session.core.audience import Audience
from actors.session.core.state import decode_state
from gateway.memory.notebook import Notebook
from gateway.memory.settings import NO_SENDER, MemorySettings
from gateway.sessions.belongings import Owner
from gateway.sessions.commands import CommandRequest
from gateway.sessions.outbox_mail import JOB
from gateway.sessions.reminders import reminders_prefix
from persistence.errors import UnknownActor
from persistence.walk import all_heads


async def forget(request: CommandRequest) -> str:
    """Erases the notes of the place where it is typed. No one person may erase the tenant's."""
    if request.argument:
        return "Nothing was erased. /forget by itself erases all notes. To drop one, ask the agent."
    agent, audience = await request.agent(), await _audience(request)
    [settings] = [addon for addon in agent.addons if isinstance(addon, MemorySettings)] or [MemorySettings()]

    reminders = all_heads(request.store, request.session.tenant, JOB, reminders_prefix(request.session.name))
    owners = [Owner("session", request.session.name), *[Owner("job", job.name) async for job in reminders]]
    if person := audience.sole_person:
        owners.append(Owner("sender", person))
    elif settings.owner(request.session.name, audience) == NO_SENDER:
        owners.append(NO_SENDER)
    count = sum([await Notebook(request.store, request.session.tenant, one.digest).clear() for one in owners])

    sentences = [f"Notes erased: {count}."]
    if audience.shared or audience.anonymous:
        sentences.append("That is only this conversation's. A person's own are erased in their direct chat.")
    if settings.memory_scope == "tenant":
        sentences.append("The notes that all share are kept. Ask the agent to remove one.")
    return " ".join([*sentences, "The agent still sees what was said here, until /new."])


async def _audience(request: CommandRequest) -> Audience:
    """A chat knows whose it is, whoever else has written to its session."""
    audience = Audience(shared=request.typed.in_group)
    if not request.typed.reply_to:
        with suppress(UnknownActor):
            audience = decode_state((await request.store.head(request.session)).state).audience
    return audience.with_speaker(request.ingress.sender_of(request.typed))
