"""REST routes for reports."""
