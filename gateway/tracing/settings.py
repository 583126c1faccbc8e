"""The settings under `[telemetry]`."""

from msgspec import field

from actors.extras import Extra
from gateway.config.convert import ConfigError
from gateway.config.schema import Config
from gateway.config.table import BadSetting, Table, require_headers, require_http_url

OTEL = Extra("otel", "sending traces", ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http"))


class TelemetrySettings(Table, frozen=True):
    otlp: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    content: bool = False

    def __post_init__(self) -> None:
        require_headers(self.headers)
        if self.otlp is not None:
            require_http_url("otlp", self.otlp)
            if self.otlp.rstrip("/").endswith("/v1/traces") or {"?", "#"} & set(self.otlp):
                raise BadSetting("otlp", "must end before /v1/traces, and have no query")


def check_installed(config: Config) -> None:
    if config.table(TelemetrySettings).otlp and not OTEL.is_installed:
        raise ConfigError(f"telemetry.otlp: {OTEL.how_to_install}")
