"""Rows and cells of imported and exported files."""
