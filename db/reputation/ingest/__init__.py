"""Writes of chain data. Import, the demo and the benchmarks call `store`; sync uses `SyncState`."""

from db.reputation.ingest.writer import count_by_file, remove_file, store, vacuum

__all__ = ["count_by_file", "remove_file", "store", "vacuum"]
