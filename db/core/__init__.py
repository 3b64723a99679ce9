"""Connections, sessions, and the building blocks of queries."""
