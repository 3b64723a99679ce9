"""Alerts: when they are sent, and what they say."""
