"""Reads the ERC-8004 registries from a node. These modules need the `chain` extra, and are slow to import."""

import sys
from importlib import import_module

# web3 raises the recursion limit so far that an agent's deeply nested metadata would overflow the stack.
_recursion_limit = sys.getrecursionlimit()
import_module("web3")
sys.setrecursionlimit(_recursion_limit)
