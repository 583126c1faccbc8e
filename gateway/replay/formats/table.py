"""The formats that replay reads."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from gateway.replay.formats import (
    claude_code,
    codex,
    codex_exec,
    messages,
    mini_swe_agent,
    openhands,
    openhands_sdk,
    swe_agent,
)
from gateway.replay.recording import Log, Recording


class Format(NamedTuple):
    name: str
    recognises: Callable[[object], bool]
    """Whether one event gives the format away."""
    read: Callable[[Log], Recording]


MESSAGES = Format(
    'OpenAI, Anthropic, Responses or Turnkeeper messages, as an array or under "messages" or "input"',
    messages.recognises,
    messages.read,
)
# Plain messages come last, since other formats contain them.
FORMATS = (
    Format("Codex rollouts", codex.recognises, codex.read),
    Format("codex exec --json", codex_exec.recognises, codex_exec.read),
    Format("Claude Code sessions and stream-json", claude_code.recognises, claude_code.read),
    Format("OpenHands events", openhands.recognises, openhands.read),
    Format("OpenHands SDK events", openhands_sdk.recognises, openhands_sdk.read),
    Format("SWE-agent trajectories", swe_agent.recognises, swe_agent.read),
    Format("mini-swe-agent trajectories", mini_swe_agent.recognises, mini_swe_agent.read),
    MESSAGES,
)


def format_of(events: Sequence[object]) -> Format | None:
    return next((known for known in FORMATS if any(map(known.recognises, events))), None)
