"""What the gate makes of a turn. It is stored and shown by code that needs none of the gate's rules."""

from typing import Literal

from msgspec import Struct

Status = Literal["failed", "exhausted", "awaiting_user", "blocked", "verified", "satisfied", "unverified"]


class Completion(Struct, frozen=True):
    status: Status
    can_complete: bool
    missing: tuple[str, ...]

    @property
    def notice(self) -> str | None:
        return None if self.can_complete else f"The task is incomplete: {'; '.join(self.missing)}."
