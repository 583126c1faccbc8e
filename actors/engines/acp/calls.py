"""One of the agent's calls, put together from its updates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec
from msgspec.structs import asdict, replace

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolCall
from actors.engines.acp.wire import CallUpdate
from actors.tools.analysis.known_tools import profile_of
from actors.tools.tool import Result

_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_TOOL_LIKE = {"execute": "bash", "read": "read", "search": "grep", "edit": "edit", "think": "think"}


@dataclass
class TheirCall:
    name: str
    known: CallUpdate
    recorded: ToolCall | None = None
    is_finished: bool = False

    @classmethod
    def announced(cls, update: CallUpdate) -> "TheirCall":
        """A title may be the tool's name at first, and words about its arguments later."""
        title = update.title if _NAME.fullmatch(update.title or "") else None
        return cls(update.name or title or update.kind or "other", update)

    def update(self, update: CallUpdate) -> None:
        self.known = replace(self.known, **{name: value for name, value in asdict(update).items() if value})

    def whole(self) -> ToolCall:
        call_id = self.recorded.id if self.recorded else self.known.tool_call_id
        return ToolCall(call_id, self.name, msgspec.json.encode(self._arguments).decode())

    def profile(self, verifiers: Sequence[str]) -> CallProfile:
        known, arguments = self.known, self._arguments
        place = {"path": known.locations[0].path} if known.locations else {}
        profile = profile_of(_TOOL_LIKE.get(known.kind or "", self.name), place | arguments, verifiers)
        return replace(profile, risk="critical") if known.kind == "delete" else profile

    def result(self) -> Result:
        known = self.known
        pieces = (part.content.as_text if part.content else part.path for part in known.content or ())
        raw = known.raw_output or ""
        output = "\n".join(filter(None, pieces)) or (
            raw if isinstance(raw, str) else msgspec.json.encode(raw).decode()
        )
        match raw:
            case {"exit_code": int(exit_code)} | {
                "metadata": {"exit": int(exit_code)}
            }:  # Codex, and opencode
                return Result(output, "error" if exit_code or known.status == "failed" else "ok", exit_code)
        return Result(output, "error" if known.status == "failed" else "ok")

    @property
    def _arguments(self) -> Json:
        """Without them, its title is all that a person has to go by."""
        known = self.known
        if known.raw_input:
            return known.raw_input if isinstance(known.raw_input, dict) else {"input": known.raw_input}
        return {"command" if known.kind == "execute" else "title": known.title} if known.title else {}
