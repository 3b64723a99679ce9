"""Counting tool calls, and the answers that the counts give."""
