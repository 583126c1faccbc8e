"""All that one model call is given."""

from base64 import b64encode
from collections.abc import Hashable, Mapping, Sequence

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from actors.conversation import Image, Item, Json, ToolChoice, ToolSchema

_MAX_ENCODINGS = 2


def asking_for(schema: Json) -> str:
    return (
        "[Give your final answer to this message as one JSON value, with nothing around it."
        f" It must fit this JSON Schema: {msgspec.json.encode(schema).decode()}]"
    )


class Prompt(Struct, frozen=True):
    system: str
    items: Sequence[Item]
    tokens: int
    """An estimate of the whole prompt's size."""
    tools: Sequence[ToolSchema] = ()
    images: Mapping[str, bytes] = {}
    effort: str | None = None
    cache_key: str | None = None
    revision: int = 0
    """Changes whenever an earlier item does."""
    encodings: dict[Hashable, list[bytes]] = {}
    """Items that earlier prompts of this revision have encoded."""
    tool_choice: ToolChoice | None = None
    schema: Json | None = None
    """What the answer must fit. The items say so too, so a provider need not be told."""
    answer_is_due: bool = False
    """The model has tried to answer, so it has no more need of its tools."""

    @property
    def has_images(self) -> bool:
        return any(item.images for item in self.items)

    def rewritten(self, system: str, items: Sequence[Item]) -> "Prompt":
        return replace(self, system=system, items=items, encodings={})

    def base64(self, image: Image) -> str:
        return b64encode(self.images[image.digest]).decode()

    def data_url(self, image: Image) -> str:
        return f"data:{image.media_type};base64,{self.base64(image)}"

    def encoding(self, form: Hashable) -> list[bytes]:
        """The items that have been encoded in this form so far. The caller adds the others."""
        if form not in self.encodings and len(self.encodings) >= _MAX_ENCODINGS:
            self.encodings.clear()
        return self.encodings.setdefault(form, [])
