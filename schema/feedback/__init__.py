"""GraphQL fields for reports."""
