"""Reading the ERC-8004 registries from a node. These modules need the `chain` extra, and are slow to import."""

import sys
from importlib import import_module


def _import_web3() -> None:
    """It raises the recursion limit past what the stack holds, so one agent's nested metadata could crash a sync."""
    limit = sys.getrecursionlimit()
    import_module("web3")
    sys.setrecursionlimit(limit)


_import_web3()
