"""Queries for reports, their counts and the event log."""
