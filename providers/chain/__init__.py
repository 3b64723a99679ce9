"""Reads the ERC-8004 registries from a node. These modules need the `chain` extra, and are slow to import."""

from importlib import import_module

from providers.recursion_limit import keep_recursion_limit

with keep_recursion_limit():
    import_module("web3")
