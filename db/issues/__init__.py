"""Queries for issues and for grouping."""
