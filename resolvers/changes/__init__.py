"""Bulk changes to reports and issues, and undoing them."""
