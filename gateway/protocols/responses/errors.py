"""Our errors in OpenAI's words. Clients choose by the code whether to retry, compact or give up."""

from actors.conversation import Json
from actors.session.core.events import TurnEnded
from gateway.http.errors import ApiError, Refused
from gateway.protocols.errors import openai_type

_CODES = {
    "context_overflow": "context_length_exceeded",
    "budget_exhausted": "insufficient_quota",
    "rate_limited": "rate_limit_exceeded",
    "unauthorized": "invalid_api_key",
}
_PARAMETERS = {
    "context_overflow": "input",
    "model_not_found": "model",
    "previous_response_not_found": "previous_response_id",
}
_TRANSIENT_STATUSES = (408, 409, 429)


def word_error(error: ApiError) -> Refused:
    problem = error.body.error
    worded = {
        "message": problem.message,
        "type": openai_type(error),
        "param": _PARAMETERS.get(problem.code),
        "code": _CODES.get(problem.code, problem.code),
    }
    return Refused(error.status, {"error": worded}, error.headers)


def stream_error(error: ApiError, ended: TurnEnded | None) -> Json:
    """For `response.failed`. Codex retries after any code but a few, of which `invalid_prompt` is one."""
    problem = error.body.error
    if problem.code in ("context_overflow", "budget_exhausted"):
        code = _CODES[problem.code]
    else:
        code = "server_error" if _is_worth_a_retry(error, ended) else "invalid_prompt"
    return {"code": code, "message": problem.message}


def _is_worth_a_retry(error: ApiError, ended: TurnEnded | None) -> bool:
    if not ended:
        return error.status >= 500
    if ended.exit_reason != "provider_error":
        return ended.source == "caller_gone"  # For any other, a retry gets the same ending.
    status = ended.error.status if ended.error else None
    return not status or not 400 <= status < 500 or status in _TRANSIENT_STATUSES
