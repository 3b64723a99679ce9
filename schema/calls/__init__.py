"""GraphQL fields for tool calls."""
