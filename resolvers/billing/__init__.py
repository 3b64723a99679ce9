"""Charging for the reputation tools."""
