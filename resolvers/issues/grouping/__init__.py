"""Grouping reports into issues, in the background."""
