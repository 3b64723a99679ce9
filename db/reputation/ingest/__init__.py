"""Writes of chain data. Import, the demo and the benchmarks call `store`; sync uses `SyncState`."""

from db.reputation.ingest.writer import store, vacuum

__all__ = ["store", "vacuum"]
