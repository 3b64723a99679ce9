"""Subscriptions. `watchers` runs the loop that all of them share; `feed` and `live_query` are built on it."""
