"""GraphQL execution, and its HTTP and WebSocket transports."""
