"""The agent's state, as the snapshots and deltas of one run change it."""

from typing import Any

import jsonpatch
import msgspec

from actors.conversation import MAX_JSON_DEPTH, Json, is_too_deep
from actors.engines.external.errors import RunFailed, broke_protocol
from actors.json_values import MAX_VALUES, TOO_MANY_VALUES, has_too_many_values, values_in

MAX_STATE_BYTES = 16 * 2**20
MAX_COPIED_BYTES = 2**20
"""In one run. Each `copy` in a patch can double the state, at no cost to the sender."""

_MAX_QUICK_BYTES = 4096
_PATCH_ERRORS = (
    jsonpatch.JsonPatchException,
    jsonpatch.JsonPointerException,
    AttributeError,
    LookupError,
    TypeError,
    ValueError,
)


class State:
    def __init__(self, value: Any) -> None:
        self._value = value
        self._unmeasured_bytes = self._unmeasured_values = 0
        self._copied_bytes = 0

    def replace(self, snapshot: Any) -> None:
        self._value = {} if snapshot is None else snapshot

    def patch(self, operations: list[Json]) -> None:
        try:
            for operation in operations:
                self._apply(operation)
        except _PATCH_ERRORS as error:
            raise broke_protocol(f"a STATE_DELTA does not apply: {str(error)[:200]}") from None
        except RecursionError:
            raise _too_deep() from None

    def checked(self) -> Any:
        if is_too_deep(self._value):
            raise _too_deep()
        if len(encoded := msgspec.json.encode(self._value)) > MAX_STATE_BYTES:
            raise RunFailed(f"its state is larger than {MAX_STATE_BYTES // 2**20} MiB")
        if has_too_many_values(encoded):
            raise RunFailed(f"its state has {TOO_MANY_VALUES}")
        self._unmeasured_bytes = self._unmeasured_values = 0
        return self._value

    def _apply(self, operation: Json) -> None:
        if operation.get("op") == "copy":
            copied = jsonpatch.JsonPointer(operation["from"]).resolve(self._value)
            self._copied_bytes += len(msgspec.json.encode(copied))
            if self._copied_bytes > MAX_COPIED_BYTES:
                raise RunFailed(f"its deltas copy more than {MAX_COPIED_BYTES // 2**20} MiB of state")
        self._value = jsonpatch.apply_patch(self._value, [operation], in_place=True)
        # To measure it after each delta would cost the square of their number.
        self._unmeasured_bytes += len(encoded := msgspec.json.encode(operation))
        self._unmeasured_values += values_in(encoded)
        if self._unmeasured_bytes > MAX_STATE_BYTES or self._unmeasured_values > MAX_VALUES:
            self.checked()


def is_quick(operations: list[Json]) -> bool:
    is_short = len(msgspec.json.encode(operations)) <= _MAX_QUICK_BYTES
    return is_short and all(one.get("op") != "copy" for one in operations)


def _too_deep() -> RunFailed:
    return RunFailed(f"its state is nested more than {MAX_JSON_DEPTH} deep")
