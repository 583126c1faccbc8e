"""A set that can be extended without a copy, while its earlier values stay as they were."""

from collections.abc import Hashable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class GrowingSet(Generic[T]):
    """Successive values share one table, and each sees only the entries that it was made with."""

    __slots__ = ("_places", "_size")

    def __init__(self, items: Iterable[T] = ()) -> None:
        self._places = {item: place for place, item in enumerate(dict.fromkeys(items))}
        self._size = len(self._places)

    def union(self, items: Iterable[T]) -> "GrowingSet[T]":
        """On the newest value, the cost depends on `items` alone. An older one is copied."""
        new = [item for item in items if item not in self]
        if not new:
            return self
        # An empty value may be a default that every turn starts from, so its table is never shared.
        if not self._size or self._size < len(self._places):
            return GrowingSet([*self, *new])
        for item in new:
            self._places.setdefault(item, len(self._places))
        grown: GrowingSet[T] = GrowingSet()
        grown._places, grown._size = self._places, len(self._places)
        return grown

    def __contains__(self, item: T) -> bool:
        return self._places.get(item, self._size) < self._size

    def __iter__(self) -> Iterator[T]:
        return islice(self._places, self._size)

    def __len__(self) -> int:
        return self._size
