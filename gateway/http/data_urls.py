"""Files that come inside a message, as a page sends them."""

from base64 import b64decode
from urllib.parse import unquote_to_bytes

from actors.conversation import Attachment
from actors.files.storage import in_one_piece
from actors.offload import offload
from actors.text import without_spaces
from gateway.http.call import Call
from gateway.http.errors import bad_request

MAX_ESCAPES = 100_000


async def save_data_url(call: Call, url: str, name: str, field: str) -> Attachment:
    """Stores it as a file of the caller's. `field` is for the refusal."""
    media_type, data = await offload(_read, url, field)
    return await call.ingress.upload(call.tenant, name, in_one_piece(data), len(data), media_type)


def _read(url: str, field: str) -> tuple[str, bytes]:
    header, has_data, encoded = url.partition(",")
    if not (header.startswith("data:") and has_data):
        raise bad_request(f"{field}: a file must be inline, as data:TYPE;base64,... No address is fetched")
    media_type = header.removeprefix("data:")
    if not header.endswith(";base64"):
        if encoded.count("%") > MAX_ESCAPES:
            raise bad_request(f"{field}: a file with over {MAX_ESCAPES:,} escapes must be sent as base64")
        return media_type, unquote_to_bytes(encoded)
    try:
        return media_type, b64decode(without_spaces(encoded), validate=True)
    except ValueError:
        raise bad_request(f"{field}: a file is not valid base64") from None
