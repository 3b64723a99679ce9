"""Scalars, enums and declarations that every feature uses."""
