"""The use cases. Each is written once, and is independent of the interface that calls it."""
