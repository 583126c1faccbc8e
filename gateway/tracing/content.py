"""What people, models and tools said, as attributes: within a bound, and without our secrets."""

import os
import re
import string
from collections.abc import Iterable, Iterator, Sequence

import msgspec

from actors.conversation import Json, ToolCall
from actors.redaction import Redactor
from actors.session.core import events
from gateway.config.schema import Config, DestinationSettings

MAX_CHARACTERS = 8000
MAX_PARTS = 16
_SECRET_SETTING = re.compile(r"(.*_)?(keys?|token|secret|password|headers)")
_KEY_CHARACTERS = string.ascii_letters + string.digits + "-_+/=."

Input = events.MessageApplied | events.ToolFinished


class ContentFilter:
    def __init__(self, *redactors: Redactor) -> None:
        self._redactors = redactors

    @classmethod
    def of_operator(cls, config: Config, admin_key: str) -> "ContentFilter":
        variables = (value for name, value in os.environ.items() if _SECRET_SETTING.fullmatch(name.lower()))
        return cls(_redactor([admin_key, *_secrets_in(config), *variables]))

    def of_tenant(self, view: Config) -> "ContentFilter":
        if not view.own.versions:
            return self
        tables = view.models, view.mcp, view.agents, view.tables(DestinationSettings)
        return ContentFilter(*self._redactors, _redactor(_secrets_in(tables)))

    def text(self, text: str, shares: int = 1) -> str:
        if len(text) > (limit := MAX_CHARACTERS // shares):
            # Half of a secret would not be recognised.
            text = text[:limit].rstrip(_KEY_CHARACTERS) + " [...]"
        for redactor in self._redactors:
            text = redactor.hide_secrets(text)
        return text

    def input_messages(self, inputs: Sequence[Input]) -> str:
        inputs = inputs[-MAX_PARTS:]
        return _json([self._message(event, len(inputs)) for event in inputs])

    def output_messages(self, text: str, finish: str, calls: Sequence[ToolCall] = ()) -> str:
        shares = 1 + len(calls := calls[: MAX_PARTS - 1])
        parts = [{"type": "text", "content": self.text(text, shares)}] if text else []
        parts += (
            {
                "type": "tool_call",
                "id": call.id[:128],
                "name": call.legal_name(),
                "arguments": self.text(call.arguments, shares),
            }
            for call in calls
        )
        return _json([{"role": "assistant", "parts": parts, "finish_reason": finish}])

    def _message(self, event: Input, shares: int) -> Json:
        if isinstance(event, events.MessageApplied):
            return {"role": "user", "parts": [{"type": "text", "content": self.text(event.text, shares)}]}
        response = self.text(event.output, shares)
        part = {"type": "tool_call_response", "id": event.call[:128], "response": response}
        return {"role": "tool", "parts": [part]}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _redactor(secrets: Iterable[str]) -> Redactor:
    """As headers, so that what follows a scheme such as `Bearer` is known by itself too."""
    return Redactor((), {}, {str(number): secret for number, secret in enumerate(secrets)})


def _secrets_in(value: object, is_secret: bool = False) -> Iterator[str]:
    match value:
        case str() if is_secret:
            yield value
        case msgspec.Struct():
            for name in value.__struct_fields__:
                holds_secrets = name == "env" or bool(_SECRET_SETTING.fullmatch(name))
                yield from _secrets_in(getattr(value, name), holds_secrets)
        case dict() | tuple():
            for inner in value.values() if isinstance(value, dict) else value:
                yield from _secrets_in(inner, is_secret)
