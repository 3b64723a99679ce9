"""Queries for alert targets and the alert outbox."""
