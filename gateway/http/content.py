"""Message content as clients send it: OpenAI's text and image parts."""

import base64

from msgspec import Struct

from actors.conversation import Content, Image
from actors.text import without_spaces
from gateway.http.errors import bad_request

MAX_PARTS = 10_000
MAX_IMAGES = 100


class TextPart(Struct, tag_field="type", tag="text"):
    text: str


class ImageUrl(Struct):
    url: str


class ImagePart(Struct, tag_field="type", tag="image_url"):
    image_url: ImageUrl | str


Parts = str | list[TextPart | ImagePart]


def read_content(
    parts: Parts, field: str, images: dict[str, bytes], *, may_be_empty: bool = False
) -> Content:
    """Adds the bytes of each picture to `images`, and leaves a reference in its place."""
    parts = [TextPart(parts)] if isinstance(parts, str) else parts
    if len(parts) > MAX_PARTS:
        raise bad_request(f"{field}: a message has at most {MAX_PARTS:,} parts")
    if sum(isinstance(part, ImagePart) for part in parts) > MAX_IMAGES:
        raise bad_request(f"{field}: a message has at most {MAX_IMAGES} images")
    content: list[str | Image] = []
    for part in parts:
        if isinstance(part, ImagePart):
            url = part.image_url
            content.append(_read_image(url if isinstance(url, str) else url.url, field, images))
        elif part.text.strip():
            content.append(part.text)
    if not (content or may_be_empty):
        raise bad_request(f"{field}: the message is empty")
    return tuple(content)


def _read_image(url: str, field: str, images: dict[str, bytes]) -> Image:
    header, _, encoded = url.partition(",")
    if not (header.startswith("data:") and header.endswith(";base64")):
        raise bad_request(
            f"{field}: an image must be inline, as data:image/png;base64,... No address is fetched"
        )
    try:
        data = base64.b64decode(without_spaces(encoded), validate=True)
    except ValueError:
        raise bad_request(f"{field}: an image is not valid base64") from None
    if not (image := Image.of(data)):
        raise bad_request(f"{field}: an image must be PNG, JPEG, GIF or WebP")
    images[image.digest] = data
    return image
