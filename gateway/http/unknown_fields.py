"""What becomes of a body's field, or a query parameter, that its route does not know."""

from collections.abc import Iterator
from typing import Literal

from msgspec import inspect

OnUnknown = Literal["refuse", "warn", "ignore"]
"""The first release ignored it, so its routes `warn`: programs may still send it. A new route refuses."""


class Shape:
    """The names that a type knows, at every depth. Made once, so that a body is quick to check."""

    def __init__(self, kind: inspect.Type) -> None:
        self._items: Shape | None = None
        self._values: Shape | None = None
        self._tag_field: str | None = None
        self._fields_by_tag: dict[object, dict[str, Shape | None]] = {}
        self._add(kind)

    def unknown_fields(self, value: object, path: str = "") -> Iterator[str]:
        """The path of each field that decoding `value` has passed over."""
        if isinstance(value, list) and self._items:
            for index, item in enumerate(value):
                yield from self._items.unknown_fields(item, f"{path}[{index}]")
        elif isinstance(value, dict) and self._values:
            for name, entry in value.items():
                yield from self._values.unknown_fields(entry, f"{path}.{name}")
        elif isinstance(value, dict) and self._fields_by_tag:
            fields = self._fields_by_tag[value.get(self._tag_field)]
            for name, entry in value.items():
                if name not in fields:
                    yield f"{path}.{name}".removeprefix(".")
                elif shape := fields[name]:
                    yield from shape.unknown_fields(entry, f"{path}.{name}")

    def _add(self, kind: inspect.Type) -> None:
        match kind:
            case inspect.Metadata():
                self._add(kind.type)
            case inspect.UnionType():
                for member in kind.types:
                    self._add(member)
            case inspect.CollectionType():
                self._items = _shape_if_named(kind.item_type)
            case inspect.DictType():
                self._values = _shape_if_named(kind.value_type)
            case inspect.StructType():
                fields = {field.encode_name: _shape_if_named(field.type) for field in kind.fields}
                if kind.tag_field:
                    self._tag_field, fields[kind.tag_field] = kind.tag_field, None
                # A struct that is in no union may come without its tag.
                self._fields_by_tag |= {kind.tag: fields, None: fields}

    @property
    def has_names(self) -> bool:
        return bool(self._items or self._values or self._fields_by_tag)


def _shape_if_named(kind: inspect.Type) -> Shape | None:
    return shape if (shape := Shape(kind)).has_names else None
