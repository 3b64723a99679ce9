"""Submitting, reading, triaging, importing and exporting reports."""
