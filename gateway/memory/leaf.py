"""What memory adds to the gateway."""

from functools import partial
from typing import TYPE_CHECKING

from gateway.config.addon import Equipment
from gateway.leaf import Core, Leaf, Service
from gateway.memory.settings import MemorySettings
from gateway.sessions.command_syntax import ChatCommand

if TYPE_CHECKING:
    from gateway.sessions.commands import CommandRequest


class _Memory(MemorySettings, frozen=True, kw_only=True):
    def equip(self) -> Equipment:
        from gateway.memory.briefing import brief
        from gateway.memory.tool import MemoryTool

        return Equipment(tools=[MemoryTool(self)], briefer=partial(brief, self))


async def _forget(request: "CommandRequest") -> str:
    from gateway.memory.forget import forget

    return await forget(request)


def _attach(core: Core) -> Service:
    from gateway.memory import holdings
    from gateway.memory.routes import routes

    return Service(
        routes=routes,
        export_tenant=partial(holdings.export_tenant, core.store),
        export_person=partial(holdings.export_person, core.store),
        erase_person=partial(holdings.erase_person, core.store),
    )


LEAF = Leaf(
    addon=_Memory,
    chat_commands={"forget": ChatCommand("erases the notes that the agent has kept of you", _forget)},
    attach=_attach,
)
