"""The Lua scripts, and calls to them. `lua/_prelude.lua` has the layout of the keys and the arguments."""

import functools
import hashlib
import re
from collections.abc import Iterable, Sequence
from importlib.resources import files
from itertools import chain
from typing import Any, NamedTuple

from persistence import actors, catalog, ledger, logs, references, shares

ALL_TENANTS = "*"
"""In a tenant's place, for what belongs to none."""
FULL_TENANT_POLL_MS = 200
_CONSTANTS = {
    "CLAIMED_MAIL": actors.CLAIMED_MAIL,
    "FACETS": "{" + ", ".join(f"{label} = {usual!r}" for label, usual in catalog.FACETS.items()) + "}",
    "FULL_TENANT_POLL_MS": FULL_TENANT_POLL_MS,
    "FEED_RETENTION_MS": logs.FEED_RETENTION_MS,
    "MAX_MAILBOX_BYTES": actors.MAX_MAILBOX_BYTES,
    "MAX_URGENT_CLAIMS": actors.MAX_URGENT_CLAIMS,
    "RATE_WINDOW_MS": actors.RATE_WINDOW_MS,
    "MAX_COUNT": repr(str(shares.MAX_COUNT)),
    "GRACE_MS": ledger.GRACE_MS,
    "RESERVATION_MS": ledger.RESERVATION_MS,
    "MAX_REFERENCE_BYTES": references.MAX_REFERENCE_BYTES,
    "MAIL_FOLDER": repr(references.MAIL_FOLDER),
}
_SENT_WHOLE = frozenset({"mark", "remind"})
"""Their place in a pipeline matters, so they cannot wait to hear that Redis does not know them."""
_IN_FORMAT_1 = {"actor:ID": "head:ID", "count_days": "days"}

Command = tuple[bytes | str | int, ...]


class ScriptCall(NamedTuple):
    script: str
    tenant: str
    keys: list[bytes]
    arguments: list[bytes | int]
    reminder: int | None = None
    is_repeat: bool = False


class Scripts:
    """As one node calls them, on a store that it takes to have this format."""

    def __init__(self, version: int, node: str = "") -> None:
        self.version = version
        self.node = node

    def call(
        self,
        script: str,
        tenant: str,
        *arguments: object,
        about: Iterable[str] = (),
        keys: Iterable[str] = (),
    ) -> ScriptCall:
        """`about` fills in the script's `#keys` line, and `keys` adds to it.

        All is encoded here, so that what cannot be fails its own caller, and not a pipeline.
        """
        fixed, by_id, by_kind = _declared(script, self.version)
        names = [*fixed, *map(str.encode, keys)]
        subjects = [*map(str.encode, about)]
        names += [part + subject for part in by_id for subject in subjects]
        names += [part + subject.partition(b":")[0] for part in by_kind for subject in subjects]
        prefix = f"turnkeeper:{{{tenant}}}:".encode()
        return ScriptCall(script, tenant, [prefix + name for name in names], _flatten(arguments, []))

    def command(self, call: ScriptCall, *, whole: bool) -> Command:
        script = (
            ("EVAL", _source(call.script, self.version))
            if whole or call.script in _SENT_WHOLE
            else ("EVALSHA", _digest(_source(call.script, self.version)))
        )
        common = self.node, call.reminder or "", int(call.is_repeat)
        return *script, len(call.keys), *call.keys, *common, *call.arguments


def _flatten(values: Iterable[Any], flat: list[bytes | int]) -> list[bytes | int]:
    """As the scripts take them: a tuple is just its items; a list or mapping has its length first."""
    for value in values:
        if value is None:
            flat.append(b"")
        elif isinstance(value, int):
            flat.append(+value)  # Which makes a bool a number.
        elif isinstance(value, str):
            flat.append(value.encode())
        elif isinstance(value, bytes):
            flat.append(value)
        elif isinstance(value, tuple):
            _flatten(value, flat)
        else:
            flat.append(len(value))
            if value:
                _flatten(value if isinstance(value, list) else chain(*value.items()), flat)
    return flat


@functools.cache
def _declared(script: str, version: int) -> tuple[Sequence[bytes], Sequence[bytes], Sequence[bytes]]:
    """The names of its fixed keys, and the beginnings of those that end in an id, and in a kind."""
    names = ["tenant", *" ".join(re.findall("--#keys (.*)", _read(script))).split()]
    if version == 1:
        names = [_IN_FORMAT_1.get(name, name) for name in names]
    by_id, by_kind = (
        [name.removesuffix(end).encode() for name in names if name.endswith(end)] for end in ("ID", "KIND")
    )
    return [name.encode() for name in names if name.islower()], by_id, by_kind


@functools.cache
def _source(script: str, version: int) -> str:
    if script in _SENT_WHOLE:
        return re.sub("--.*", "", _read(script))
    constants = "".join(
        f"local {name} = {value}\n" for name, value in (_CONSTANTS | {"FORMAT": version}).items()
    )
    return constants + _read("_prelude") + _read(script)


def _read(name: str) -> str:
    source = files(__package__).joinpath("lua", f"{name}.lua").read_text()
    return re.sub(r"--#include (\w+)", lambda match: _read(match[1]), source)


@functools.cache
def _digest(source: str) -> str:
    return hashlib.sha1(source.encode(), usedforsecurity=False).hexdigest()
