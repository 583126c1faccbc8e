"""The settings under `[telemetry]`."""

from importlib.util import find_spec

from msgspec import field

from gateway.config.convert import ConfigError
from gateway.config.schema import Config
from gateway.config.table import BadSetting, Table, require_headers, require_http_url

NOT_INSTALLED = "traces need the extra 'otel'. In a checkout, run: pip install '.[otel]'"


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


def is_installed() -> bool:
    try:
        return all(map(find_spec, ("opentelemetry.sdk.trace", "opentelemetry.exporter.otlp.proto.http")))
    except ModuleNotFoundError:
        return False


def check_installed(config: Config) -> None:
    if config.table(TelemetrySettings).otlp and not is_installed():
        raise ConfigError(f"telemetry.otlp: {NOT_INSTALLED}")
