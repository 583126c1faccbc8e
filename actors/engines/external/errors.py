"""How an external agent's run can go wrong."""

from actors.session.core.endings import FailureReason


class RunFailed(Exception):
    def __init__(
        self,
        message: str,
        *,
        retryable: bool = False,
        retry_after_s: float | None = None,
        status: int | None = None,
        reason: FailureReason = "engine_error",
    ) -> None:
        super().__init__(message)
        self.retryable = retryable
        """Whether the same run might pass. It is sent again only if it had shown nothing."""
        self.retry_after_s = retry_after_s
        self.status = status
        self.reason = reason


def broke_protocol(how: str) -> RunFailed:
    return RunFailed(f"it broke its protocol: {how}")
