"""Time zones by their IANA names, in any case."""

import difflib
import functools
from zoneinfo import ZoneInfo, available_timezones

from gateway.config.table import BadSetting


def zone_named(name: str, key: str = "timezone") -> ZoneInfo:
    zones, wanted = _zone_names(), name.strip().lower()
    if wanted in zones:
        return ZoneInfo(zones[wanted])
    city = "/" + wanted.replace(" ", "_")
    close = [zone for zone in zones if zone.endswith(city)] or difflib.get_close_matches(wanted[:100], zones)
    hint = f". Did you mean {zones[close[0]]!r}?" if close else ""
    raise BadSetting(key, f"there is no time zone {name[:100]!r}{hint}")


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones())}
