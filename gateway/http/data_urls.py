"""Files that come inside a message, as a page sends them."""

from base64 import b64decode
from urllib.parse import unquote_to_bytes

from actors.conversation import Attachment
from actors.files.storage import in_one_piece
from gateway.http.call import Call
from gateway.http.errors import bad_request


async def save_data_url(call: Call, url: str, name: str, field: str) -> Attachment:
    """Stores it as a file of the caller's. `field` is for the refusal."""
    header, has_data, encoded = url.partition(",")
    if not (header.startswith("data:") and has_data):
        raise bad_request(f"{field}: a file must be inline, as data:TYPE;base64,... No address is fetched")
    try:
        is_base64 = header.endswith(";base64")
        data = b64decode("".join(encoded.split()), validate=True) if is_base64 else unquote_to_bytes(encoded)
    except ValueError:
        raise bad_request(f"{field}: a file is not valid base64") from None
    media_type = header.removeprefix("data:")
    return await call.ingress.upload(call.tenant, name, in_one_piece(data), len(data), media_type)
