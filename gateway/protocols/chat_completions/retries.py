"""Where `gateway.http.call` imports it from."""

from gateway.protocols.retries import Retries

__all__ = ["Retries"]
