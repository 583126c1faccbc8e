"""A tool's result as text and images, which is all that a history holds."""

import json
from base64 import b64decode
from collections.abc import Container
from contextlib import suppress
from typing import Any

from mcp import types

from actors.conversation import Image
from actors.json_values import json_or_text

MAX_IMAGES = 10
MAX_IMAGE_BYTES = 5 * 2**20


def images_in(result: types.CallToolResult) -> dict[int, tuple[Image, bytes]]:
    """Those that a model can be shown, by their place in the content."""
    images: dict[int, tuple[Image, bytes]] = {}
    for place, block in enumerate(result.content):
        with suppress(ValueError):
            data = b64decode(_base64_in(block) or "")
            if len(images) < MAX_IMAGES and len(data) <= MAX_IMAGE_BYTES and (image := Image.of(data)):
                images[place] = image, data
    return images


def render(result: types.CallToolResult, shown: Container[int] = ()) -> str:
    parts = [_describe(block) for place, block in enumerate(result.content) if place not in shown]
    structured = result.structured_content
    if structured is not None and not _repeats(structured, parts):
        text = json.dumps(structured, ensure_ascii=False)
        for data in filter(None, map(_base64_in, result.content)):
            text = text.replace(json.dumps(data), '"[left out]"')
        parts.append(text)
    return "\n".join(parts)


def _describe(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            about = filter(None, (block.title or block.name, block.mime_type, block.description))
            return f"[A link to the resource {block.uri}: {'; '.join(about)}]"
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource(resource=resource):
            what, media_type = f"the binary resource {resource.uri}", resource.mime_type
        case _:
            what, media_type = "an image" if block.type == "image" else "audio", block.mime_type
    size = len((_base64_in(block) or "").rstrip("=")) * 3 // 4
    details = ", ".join(filter(None, (media_type, f"{size} bytes")))
    return f"[The tool returned {what} ({details}), which cannot be shown to you.]"


def _base64_in(block: types.ContentBlock) -> str | None:
    return getattr(block, "data", None) or getattr(getattr(block, "resource", None), "blob", None)


def _repeats(structured: Any, texts: list[str]) -> bool:
    """Servers should send structured content as text too, and their SDKs wrap what is not an object."""
    values = list(map(json_or_text, texts))
    if structured in values:
        return True
    if texts and isinstance(structured, dict) and list(structured) in (["result"], ["content"]):
        [wrapped] = structured.values()
        return wrapped in (*texts, *values, texts, values)
    return False
