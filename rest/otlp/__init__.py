"""OTLP over HTTP, through which OpenTelemetry spans become tool calls and reports."""
