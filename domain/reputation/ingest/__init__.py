"""ERC-8004 records, as sync and import read them."""
