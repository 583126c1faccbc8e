"""The metadata that a caller gives a session or a message."""

import msgspec

from actors.conversation import MAX_JSON_DEPTH, Json, is_too_deep
from gateway.http.errors import bad_request

MAX_METADATA_BYTES = 64 * 2**10


def checked_metadata(metadata: Json) -> Json:
    has_too_many_keys = len(metadata) > MAX_METADATA_BYTES  # Known without encoding them.
    if has_too_many_keys or len(msgspec.json.encode(metadata)) > MAX_METADATA_BYTES or is_too_deep(metadata):
        raise bad_request(f"metadata: at most {MAX_METADATA_BYTES // 1024} KiB, nested {MAX_JSON_DEPTH} deep")
    return metadata
