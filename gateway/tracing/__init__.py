"""Each turn as one OpenTelemetry trace."""
