"""What traces add to the gateway."""

import os

from gateway.config.load import Section
from gateway.leaf import Core, Leaf, Service
from gateway.tracing.settings import OTEL, TelemetrySettings, check_installed


def _variable(name: str) -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower()


def _exporter_variable(name: str) -> str:
    return _variable(f"EXPORTER_OTLP_TRACES_{name}") or _variable(f"EXPORTER_OTLP_{name}")


def _is_asked_for_by_environment() -> bool:
    """A platform may set these for all that it runs, so what we cannot honour does not stop the daemon."""
    import structlog

    if not _exporter_variable("ENDPOINT") or "otlp" not in (_variable("TRACES_EXPORTER") or "otlp"):
        return False
    if _exporter_variable("PROTOCOL") not in ("", "http/protobuf"):
        cause = "traces are sent only as http/protobuf. Set telemetry.otlp, or OTEL_EXPORTER_OTLP_PROTOCOL"
    elif not OTEL.is_installed:
        cause = OTEL.how_to_install
    else:
        return True
    structlog.get_logger().error("tracing.off", cause=f"an OTEL_ variable names an endpoint, but {cause}")
    return False


def _attach(core: Core) -> Service:
    is_in_file = core.configuration.current.table(TelemetrySettings).otlp
    if _variable("SDK_DISABLED") == "true" or not (is_in_file or _is_asked_for_by_environment()):
        return Service()

    from gateway.tracing.service import Tracing

    tracing = Tracing(core)
    return Service(
        notifiers=[tracing.propagate],
        turn_observers=[tracing.observe],
        configure=tracing.configure,
        run=tracing.run,
    )


LEAF = Leaf(
    sections=[Section("telemetry", TelemetrySettings, check_installed, is_single=True)],
    extras=[OTEL],
    attach=_attach,
)
