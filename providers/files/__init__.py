"""Stream rows from JSON Lines, JSON and CSV files in constant memory."""

from providers.files.reader import read_batches

__all__ = ["read_batches"]
