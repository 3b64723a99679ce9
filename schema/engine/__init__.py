"""Runs operations against the schema, and carries them over HTTP and WebSockets."""
