"""The headers by which a request of any served protocol says where it belongs."""

from collections.abc import Mapping


def named_session(headers: Mapping[str, str]) -> str | None:
    """The session of ours that the request is for."""
    return None if _is_opencode(headers) else headers.get("x-session-id")


def client_session(headers: Mapping[str, str]) -> str:
    """opencode means its own conversation by `X-Session-Id`, and sends it with titles and summaries too."""
    return headers.get("x-session-id", "") if _is_opencode(headers) else ""


def _is_opencode(headers: Mapping[str, str]) -> bool:
    return headers.get("user-agent", "").startswith("opencode/") or "x-opencode-session-id" in headers
