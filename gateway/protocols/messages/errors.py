"""Our refusals, in the shape and the words that Anthropic's clients act on."""

from actors.conversation import Json
from gateway.http.errors import ApiError, Refused

_TYPES = {
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    408: "timeout_error",
    409: "conflict_error",
    413: "request_too_large",
    429: "rate_limit_error",
    503: "overloaded_error",
    504: "timeout_error",
}


def error_body(error: ApiError) -> Json:
    problem = error.body.error
    kind = _TYPES.get(error.status, "api_error" if error.status >= 500 else "invalid_request_error")
    # Claude Code compacts its history when it reads these words.
    heading = "prompt is too long: " if problem.code == "context_overflow" else ""
    return {
        "type": "error",
        "error": {"type": kind, "message": heading + problem.message, "code": problem.code},
    }


def word_error(error: ApiError) -> Refused:
    return Refused(error.status, error_body(error), error.headers)
