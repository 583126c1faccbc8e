"""The link that signs a newcomer in. It holds a code that works once, so the key is in no URL."""

import secrets


class SignIn:
    def __init__(self, key: str) -> None:
        self._key = key
        self._code: str | None = None

    def new_link(self, url: str) -> str:
        self._code = secrets.token_urlsafe(24)
        # A browser does not send a fragment, so no proxy can log it.
        return f"{url}/#code={self._code}"

    def redeem(self, code: str) -> str | None:
        if not (self._code and secrets.compare_digest(code.encode(), self._code.encode())):
            return None
        self._code = None
        return self._key
