"""Sharding by project on Citus."""
