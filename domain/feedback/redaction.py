"""The server redacts with the engine that the clients use."""

from backchannel_client.redaction import redact

__all__ = ["redact"]
