"""GraphQL fields for issues."""
