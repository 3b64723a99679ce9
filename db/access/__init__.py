"""Queries for projects, keys and dashboard sessions."""
