"""Queries for the reputation tools, with their cache and usage log."""
