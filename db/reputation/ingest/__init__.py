"""Writing chain data. Sync, import, the demo and the benchmarks all come through `store`."""

from db.reputation.ingest.writer import store, tidy

__all__ = ["store", "tidy"]
