"""One of the agent's calls, put together from its updates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec
from msgspec.structs import asdict, replace

from actors.call_profile import CallProfile
from actors.conversation import Json, ToolCall
from actors.engines.acp.tool_loan import SERVER_NAME
from actors.engines.acp.wire import CallUpdate
from actors.tools.analysis.known_tools import profile_of
from actors.tools.tool import Result

_NAME = re.compile(r"[A-Za-z][\w.-]{0,63}", re.ASCII)
_OUR_PREFIX = re.compile(rf"^(mcp[_.]+)?{SERVER_NAME}[_.]+")
_TOOL_LIKE = {"execute": "bash", "read": "read", "search": "grep", "edit": "edit", "think": "think"}


@dataclass(eq=False)
class TheirCall:
    name: str
    known: CallUpdate
    is_lent: bool = False
    """The agent has named it as a tool of our MCP server."""
    recorded: ToolCall | None = None
    checked: ToolCall | None = None
    """As the hooks last saw it."""
    allowed: Json | None = None
    """The arguments with which it may go ahead."""
    given: Json | None = None
    """For a tool of ours, the arguments that reached us, whatever the agent says they are."""
    is_claimed: bool = False
    """By a request to our MCP server."""
    is_judged: bool = False
    is_started: bool = False
    is_finished: bool = False

    @classmethod
    def announced(cls, update: CallUpdate) -> "TheirCall":
        """A title may be the tool's name at first, and words about its arguments later."""
        title = update.title if _NAME.fullmatch(update.title or "") else None
        match update.meta:
            case {"claudeCode": {"toolName": str(name)}}:
                pass
            case _:
                name = update.name or title or update.kind or "other"
        return cls(_OUR_PREFIX.sub("", name), update, is_lent=bool(_OUR_PREFIX.match(name)))

    def update(self, update: CallUpdate) -> None:
        self.known = replace(self.known, **{name: value for name, value in asdict(update).items() if value})

    @property
    def has_arguments(self) -> bool:
        """opencode gives a command's folder before its model has written the command."""
        given = self.known.raw_input
        return bool(given.keys() - {"cwd"} if isinstance(given, dict) else given)

    @property
    def is_only_described(self) -> bool:
        """In words, by an agent that need never give the arguments."""
        return self.known.raw_input is None and not _NAME.fullmatch(self.known.title or self.name)

    def whole(self) -> ToolCall:
        call_id = self.recorded.id if self.recorded else self.known.tool_call_id
        return ToolCall(call_id, self.name, msgspec.json.encode(self._arguments).decode())

    def profile(self, verifiers: Sequence[str], workspace: Path) -> CallProfile:
        known, arguments = self.known, self._arguments
        place = {"path": known.locations[0].path} if known.locations else {}
        like = _TOOL_LIKE.get(known.kind or "", self.name)
        profile = profile_of(like, place | arguments, verifiers, str(workspace))
        return replace(profile, risk="critical") if known.kind == "delete" else profile

    def result(self) -> Result:
        known = self.known
        pieces = (part.content.as_text if part.content else part.path for part in known.content or ())
        raw = known.raw_output
        if raw and isinstance(raw, str):
            output = raw  # Its content is the same, marked up for a person.
        else:
            output = "\n".join(filter(None, pieces)) or (msgspec.json.encode(raw).decode() if raw else "")
        match raw:
            # As Codex says it, and as opencode does.
            case {"exit_code": int(exit_code)} | {"metadata": {"exit": int(exit_code)}}:
                return Result(output, "error" if exit_code or known.status == "failed" else "ok", exit_code)
        return Result(output, "error" if known.status == "failed" else "ok")

    @property
    def _arguments(self) -> Json:
        """Without them, its title is all that a person has to go by."""
        known = self.known
        if self.given is not None:
            return self.given
        if known.raw_input:
            return known.raw_input if isinstance(known.raw_input, dict) else {"input": known.raw_input}
        return {"command" if known.kind == "execute" else "title": known.title} if known.title else {}
