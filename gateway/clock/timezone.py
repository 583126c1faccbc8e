"""`/timezone`."""

from contextlib import suppress
from datetime import datetime

from actors.session.core.mail import decode_settings
from gateway.config.table import BadSetting
from gateway.config.timezones import nearest_zone, zone_named
from gateway.sessions.commands import CommandRequest
from persistence.actors import SETTINGS
from persistence.errors import UnknownActor

_HOW = "Write one such as `/timezone Europe/Berlin`"


async def set_timezone(request: CommandRequest) -> str:
    if not request.argument:
        return f"{_state(await _current(request))} {_HOW} to change it."
    try:
        zone = zone_named(request.argument).key
    except BadSetting:
        guess = nearest_zone(request.argument)
        return f"That is no time zone's name. {f'Did you mean `/timezone {guess}`?' if guess else _HOW + '.'}"
    await request.ingress.configure(request.session, request.typed.agent, {"timezone": zone})
    return f"{_state(zone)} Reminders that are already set keep their times."


async def _current(request: CommandRequest) -> str:
    with suppress(UnknownActor):
        if own := decode_settings(await request.store.read_record(request.session, SETTINGS)).timezone:
            return own
    return zone_named((await request.agent()).timezone).key


def _state(zone: str) -> str:
    return f"The time zone here is `{zone}`, where it is {datetime.now(zone_named(zone)):%A %H:%M}."
