"""Each client's settings. They name the variable that holds the key, and never the key."""

import json
import shlex
from collections.abc import Callable

from msgspec import Struct

KEY_VARIABLE = "TURNKEEPER_KEY"


class ClientSettings(Struct, frozen=True):
    where: str
    text: str


def _codex(url: str, agent: str) -> ClientSettings:
    lines = [
        f"model = {json.dumps(agent)}",
        'model_provider = "turnkeeper"',
        "",
        "[model_providers.turnkeeper]",
        'name = "Turnkeeper"',
        f"base_url = {json.dumps(f'{url}/v1')}",
        f'env_key = "{KEY_VARIABLE}"',
        'wire_api = "responses"',
    ]
    return ClientSettings("Put this at the top of ~/.codex/config.toml", "\n".join(lines))


def _claude_code(url: str, agent: str) -> ClientSettings:
    # It asks for other models by these names for its subagents and side requests.
    models = (
        "MODEL",
        "DEFAULT_OPUS_MODEL",
        "DEFAULT_SONNET_MODEL",
        "DEFAULT_HAIKU_MODEL",
        "DEFAULT_FABLE_MODEL",
    )
    lines = [
        f"export ANTHROPIC_BASE_URL={shlex.quote(url)}",
        f'export ANTHROPIC_AUTH_TOKEN="${KEY_VARIABLE}"',
        *(f"export ANTHROPIC_{name}={shlex.quote(agent)}" for name in models),
    ]
    return ClientSettings("Run this in the shell that starts claude", "\n".join(lines))


def _opencode(url: str, agent: str) -> ClientSettings:
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "name": "Turnkeeper",
        "options": {"baseURL": f"{url}/v1", "apiKey": f"{{env:{KEY_VARIABLE}}}"},
        "models": {agent: {}},
    }
    settings = {"provider": {"turnkeeper": provider}, "model": f"turnkeeper/{agent}"}
    return ClientSettings("Put this in opencode.json", json.dumps(settings, indent=2))


CLIENTS: dict[str, Callable[[str, str], ClientSettings]] = {
    "codex": _codex,
    "claude-code": _claude_code,
    "opencode": _opencode,
}
