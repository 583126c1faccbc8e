"""A store in front of another. It changes some calls, and passes the rest on."""

from typing import Any, Generic, TypeVar

Inner = TypeVar("Inner")


class Layer(Generic[Inner]):
    def __init__(self, inner: Inner) -> None:
        self.inner = inner

    def __getattr__(self, name: str) -> Any:
        """Remembers it, since only a failed lookup leads here, and that is slow. So it must not change."""
        setattr(self, name, found := getattr(self.inner, name))
        return found
