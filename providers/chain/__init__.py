"""Reading the ERC-8004 registries from a node. These modules need the `chain` extra, and are slow to import."""
