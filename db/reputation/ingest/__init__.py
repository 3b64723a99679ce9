"""Writes of chain data. Import, the demo and the benchmarks call `store`; sync uses `SyncState`."""

from db.reputation.ingest.writer import store, tidy

__all__ = ["store", "tidy"]
