"""What the clock adds to the gateway."""

from typing import TYPE_CHECKING, Any, ClassVar

from gateway.config.addon import Addon, Equipment
from gateway.leaf import Leaf
from gateway.sessions.command_syntax import ChatCommand

if TYPE_CHECKING:
    from gateway.sessions.commands import CommandRequest


class ClockSettings(Addon, frozen=True, kw_only=True):
    quick_start: ClassVar[dict[str, Any]] = {"clock": True}

    clock: bool = False

    def equip(self) -> Equipment | None:
        if not self.clock:
            return None
        from gateway.clock.briefing import brief

        return Equipment(briefer=brief)


async def _timezone(request: "CommandRequest") -> str:
    from gateway.clock.timezone import set_timezone

    return await set_timezone(request)


LEAF = Leaf(
    addon=ClockSettings,
    chat_commands={"timezone": ChatCommand("ZONE sets the time zone, such as Europe/Berlin", _timezone)},
)
