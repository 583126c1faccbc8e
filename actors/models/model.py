"""What the turn loop knows of a model."""

import math
from dataclasses import dataclass
from typing import Protocol

from actors.conversation import Reply, Usage
from actors.prices import Price
from actors.prompt import Prompt


class Listener(Protocol):
    """Hears a reply as it arrives."""

    def on_bytes(self) -> None:
        """Anything at all came, even a keep-alive."""

    def on_text(self, text: str) -> None: ...

    def on_text_taken_back(self) -> None:
        """The text so far has turned out to be reasoning."""

    def on_reasoning(self, text: str) -> None: ...

    def on_arguments(self, text: str) -> None: ...

    def on_usage(self, usage: Usage) -> None:
        """What the provider says that the call has used so far. It counts even if the call fails."""


@dataclass
class CoolDown:
    """What a provider's `Retry-After` asks of all sessions, in trio's time."""

    wait_until: float = -math.inf
    avoid_until: float = -math.inf


class Model(Protocol):
    name: str
    context_tokens: int
    retries: int
    cool_down: CoolDown

    async def find_price(self) -> Price | None: ...

    async def stream(self, prompt: Prompt, listener: Listener) -> Reply:
        """Makes one call, or raises `ModelError`. Cancellation closes the connection."""
