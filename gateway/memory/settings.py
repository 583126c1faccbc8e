"""Memory's settings, and whose notes they give a conversation."""

from typing import Any, ClassVar, Literal

from actors.session.core.audience import Audience
from gateway.config.addon import Addon
from gateway.sessions.belongings import Owner

NO_SENDER = Owner("sender")


class MemorySettings(Addon, frozen=True, kw_only=True):
    tool_entry = "memory"
    quick_start: ClassVar[dict[str, Any]] = {"anonymous_memory": "shared"}

    memory_scope: Literal["sender", "session", "tenant"] = "sender"
    anonymous_memory: Literal["session", "shared"] = "session"

    def owner(self, session: str, audience: Audience) -> Owner:
        """A session that is not one person's has notes of its own, in place of anyone's."""
        if self.memory_scope == "tenant":
            return Owner("tenant")
        if self.memory_scope == "sender":
            if person := audience.sole_person:
                return Owner("sender", person)
            if self.anonymous_memory == "shared" and audience == Audience():
                return NO_SENDER
        return Owner("session", session)
