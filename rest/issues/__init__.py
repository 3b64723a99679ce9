"""REST routes for issues."""
