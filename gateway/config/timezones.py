"""Time zones by their IANA names, in any case."""

import difflib
import functools
from zoneinfo import ZoneInfo, available_timezones

from gateway.config.table import BadSetting

_LONGEST_NAME = 100


def zone_named(name: str, key: str = "timezone") -> ZoneInfo:
    if known := _zone_names().get(name.strip().lower()):
        return ZoneInfo(known)
    hint = f". Did you mean {guess!r}?" if (guess := nearest_zone(name)) else ""
    raise BadSetting(key, f"there is no time zone {name[:_LONGEST_NAME]!r}{hint}")


def nearest_zone(name: str) -> str | None:
    """For a city by itself, or a mistyped name."""
    zones, wanted = _zone_names(), name[:_LONGEST_NAME].strip().lower().replace(" ", "_")
    close = [zone for zone in zones if zone.endswith(f"/{wanted}")] or difflib.get_close_matches(
        wanted, zones
    )
    return zones[close[0]] if close else None


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.lower(): name for name in sorted(available_timezones())}
