"""Configuring and delivering alerts."""
