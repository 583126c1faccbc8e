"""All that one model call is given."""

from base64 import b64encode
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from actors.conversation import Image, Item, ToolSchema, UserMessage

_MAX_ENCODINGS = 2


@dataclass(frozen=True, slots=True)
class Prompt:
    system: str
    items: Sequence[Item]
    tokens: int
    """An estimate of the whole prompt's size."""
    tools: Sequence[ToolSchema] = ()
    images: Mapping[str, bytes] = field(default_factory=dict)
    effort: str | None = None
    cache_key: str | None = None
    revision: int = 0
    """Changes whenever an earlier item does."""
    encodings: dict[Hashable, list[bytes]] = field(default_factory=dict)
    """Items that earlier prompts of this revision have encoded."""

    @property
    def has_images(self) -> bool:
        return any(isinstance(item, UserMessage) and item.has_images for item in self.items)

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
