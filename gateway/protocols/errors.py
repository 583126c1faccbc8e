"""What a served protocol reports as an error. Each gives it its own shape."""

from actors.session.core.endings import Interrupt
from actors.session.core.events import TurnEnded
from gateway.http.errors import ApiError

_FAILURE_STATUSES = {
    "provider_error": 502,
    "engine_error": 502,
    "invalid_output": 502,
    "context_overflow": 400,
    "budget_exhausted": 429,
}
_OPENAI_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}


def final_error(status: int, code: str, message: str) -> ApiError:
    # An SDK would otherwise post the message again, although it was applied.
    return ApiError(status, code, message, {"x-should-retry": "false"})


def openai_type(error: ApiError) -> str:
    if error.body.error.code == "budget_exhausted":
        return "insufficient_quota"
    return _OPENAI_TYPES.get(error.status, "server_error" if error.status >= 500 else "invalid_request_error")


def error_of(ended: TurnEnded) -> ApiError | None:
    """None for an answer, a hook's termination, and a stop that a user asked for."""
    if ended.status == "failed":
        status = _FAILURE_STATUSES.get(ended.exit_reason, 500)
        return final_error(status, ended.exit_reason, ended.notice or "")
    if ended.source and not Interrupt(ended.source).by_user:
        return final_error(504, ended.exit_reason, ended.notice or "")
    return None
