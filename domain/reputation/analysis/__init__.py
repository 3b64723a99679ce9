"""The statistical analyses behind the tier 2 and tier 3 tools."""
