"""Reads rows from JSON Lines, JSON and CSV files, as they come and in flat memory."""

from providers.files.reader import read_batches

__all__ = ["read_batches"]
