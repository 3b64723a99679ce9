"""Grouping, reading and triaging issues."""
