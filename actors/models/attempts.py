"""Retry and fallback, the same for every protocol."""

import random
from collections.abc import Sequence

import trio

from actors.models.errors import ModelError
from actors.models.model import Model

MAX_RETRY_AFTER_S = 60
FIRST_BACKOFF_S = 1
MAX_BACKOFF_S = 30


class Attempts:
    """Walks down a chain of models until one of them answers."""

    def __init__(self, chain: Sequence[Model]) -> None:
        self.own_model = chain[0]
        self._chain = list(chain)
        self._failures = 0
        self.refusals: list[tuple[Model, ModelError]] = []
        """The models that were given up over an error that may be the request's fault."""
        self._skip_long_cooldowns()

    @property
    def model(self) -> Model:
        return self._chain[0]

    def delay_s(self) -> float:
        """How long to wait before the next call."""
        # Jitter keeps the sessions that were turned away together from coming back together.
        if (cooling_s := self.model.cool_down.wait_until - trio.current_time()) > 0:
            return cooling_s + random.uniform(0, min(cooling_s, FIRST_BACKOFF_S))
        if self._failures:
            ceiling_s = min(FIRST_BACKOFF_S << (self._failures - 1), MAX_BACKOFF_S)
            return random.uniform(ceiling_s / 2, ceiling_s)
        return 0

    def failed(self, error: ModelError) -> bool:
        """Notes a failure of `model`, and says whether there is anything left to try."""
        retry_after_s = error.retry_after_s or 0
        if error.retryable and retry_after_s > MAX_RETRY_AFTER_S:
            self.model.cool_down.avoid_until = trio.current_time() + retry_after_s
        elif error.retryable and retry_after_s:
            self.model.cool_down.wait_until = trio.current_time() + retry_after_s
        self._failures += 1
        if error.retryable and self._failures <= self.model.retries and retry_after_s <= MAX_RETRY_AFTER_S:
            return True
        if error.may_blame_request:
            self.refusals.append((self.model, error))
        if len(self._chain) == 1:
            return False
        del self._chain[0]
        self._failures = 0
        self._skip_long_cooldowns()
        return True

    def _skip_long_cooldowns(self) -> None:
        while len(self._chain) > 1 and self.model.cool_down.avoid_until > trio.current_time():
            del self._chain[0]
