"""What a wire protocol must provide."""

from abc import ABC, abstractmethod
from typing import ClassVar

from actors.models.conversation import Json
from actors.models.model import Prompt
from actors.models.reply import ReplyBuilder


class Exchange(ABC):
    """One request and its streamed reply, as JSON. It does no I/O."""

    path: ClassVar[str]

    def __init__(self, model: str, prompt: Prompt, reply: ReplyBuilder) -> None:
        self.model = model
        self.prompt = prompt
        self.reply = reply
        self.binding = f"{self.path} {model}"
        """What must be unchanged for this reply's reasoning to be sent back."""

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {api_key}"} if api_key else {}

    @abstractmethod
    def request(self, max_output_tokens: int | None) -> Json:
        """The body. Keys whose value is None are left out."""

    @abstractmethod
    def read(self, frame: Json) -> None:
        """Takes one frame of the stream. Raises `ModelError` if that is what it says."""

    def end(self) -> None:  # noqa: B027
        """Called after the last frame."""
