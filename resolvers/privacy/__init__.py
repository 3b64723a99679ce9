"""Redacting stored data, and erasing a person."""
