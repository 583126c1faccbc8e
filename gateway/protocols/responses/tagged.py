"""Items and tools come in ever more types, so each is checked only once its type is known to matter."""

from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

import msgspec

from actors.conversation import Json
from actors.text import keep_ends
from gateway.http.errors import bad_request
from gateway.http.json_body import MAX_MESSAGE_BYTES

Known = TypeVar("Known")


def of_known_types(
    values: Iterable[Json], types: Mapping[str, type[Known]], field: str, *, default: str
) -> Iterator[tuple[Known, str]]:
    """Each with its place in the request. `default` is the type of one that names none."""
    for index, value in enumerate(values):
        where, tag = f"{field}[{index}]", value.get("type") or default
        if not isinstance(tag, str):
            raise bad_request(f"{where}.type: expected a string")
        if tag in types:
            try:
                yield msgspec.convert(value, types[tag]), where
            except msgspec.ValidationError as error:
                raise bad_request(f"{where}: {keep_ends(str(error), MAX_MESSAGE_BYTES)}") from None
