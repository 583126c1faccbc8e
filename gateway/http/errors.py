"""The API's refusals, and the exceptions that lead to each."""

import math

from msgspec import Struct

from actors.files.storage import FileTooLarge, NoSuchFile
from actors.session.follower import SessionGone
from gateway.files.allowance import TooMuchUnused
from gateway.files.attaching import TooManyFiles
from gateway.ingress import BrokenAgent, NodeDraining, ToolNameTaken, UnusableAgent
from gateway.sessions.editing import NoSuchMessage
from gateway.sessions.forking import TooLargeToFork
from gateway.tenants.vault import NoSecretKey, WrongSecretKey
from gateway.user_ingress import NotForThisToken
from persistence.errors import (
    ActorBusy,
    ActorExists,
    MailboxFull,
    OtherAgent,
    RateLimited,
    StoreUnavailable,
    UnknownActor,
)

_RETRY_SOON = {"retry-after": "1"}


class ErrorDetail(Struct):
    code: str
    message: str


class ErrorBody(Struct):
    error: ErrorDetail


class Refused(Struct):
    """An error as it is sent."""

    status: int
    body: object
    headers: dict[str, str]


class ApiError(Exception):
    def __init__(self, status: int, code: str, message: str, headers: dict[str, str] | None = None) -> None:
        self.status = status
        self.body = ErrorBody(ErrorDetail(code, message))
        self.headers = headers or {}


def bad_request(message: str) -> ApiError:
    return ApiError(400, "bad_request", message)


def forbidden(message: str) -> ApiError:
    return ApiError(403, "forbidden", message)


def not_found(what: str) -> ApiError:
    return ApiError(404, "not_found", f"there is no such {what}")


def store_unavailable(cause: object) -> ApiError:
    return ApiError(503, "store_unavailable", f"the store is unavailable: {cause}", _RETRY_SOON)


def explain(error: Exception) -> ApiError | None:  # noqa: C901
    """None for an exception that nobody expects."""
    match error:
        case ApiError():
            return error
        case UnknownActor():
            return not_found("session")
        case BrokenAgent():
            return ApiError(409, "definition_not_in_force", str(error))
        case NoSecretKey() | WrongSecretKey():
            return ApiError(409, "secret_key", str(error))
        case UnusableAgent(exists=True):
            return forbidden(f"agent: {error}")
        case NotForThisToken():
            return forbidden(str(error))
        case NoSuchMessage() | NoSuchFile():
            return ApiError(404, "not_found", str(error))
        case ActorExists():
            return ApiError(409, "exists", "there is a session with that name already")
        case TooManyFiles():
            return bad_request(f"files: {error}")
        case TooMuchUnused():
            return ApiError(429, "too_many_unused_files", str(error))
        case TooLargeToFork() | FileTooLarge():
            return ApiError(413, "too_large", str(error))
        case RateLimited():
            wait = {"retry-after": str(math.ceil(error.retry_after_s))}
            if error.of_account:
                return ApiError(
                    429, "rate_limited", "this sender has reached sender_messages_per_minute", wait
                )
            return ApiError(429, "rate_limited", "the tenant has reached its messages_per_minute", wait)
        case UnusableAgent():
            return bad_request(f"agent: {error}")
        case ToolNameTaken():
            return bad_request(f"tools: {error}")
        case OtherAgent():
            return ApiError(409, "other_agent", f"the session belongs to the agent {error.agent!r}")
        case ActorBusy():
            return ApiError(409, "busy", "the session has an open turn or pending messages")
        case SessionGone():
            return ApiError(
                410, "gone", "that position is past the end of the session, which may have been erased"
            )
        case MailboxFull():
            return ApiError(429, "mailbox_full", "the session's mailbox is full", _RETRY_SOON)
        case StoreUnavailable():
            return store_unavailable(error)
        case NodeDraining():
            return ApiError(503, "draining", "this node is draining before it shuts down", _RETRY_SOON)
    return None
