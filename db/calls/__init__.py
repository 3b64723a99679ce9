"""Queries for single tool calls and their hourly rollups."""
