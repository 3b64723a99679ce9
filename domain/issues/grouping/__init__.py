"""Pure rules that decide which reports describe one problem. The database only supplies candidates."""

# Raise this with any change that alters a `Reading`. Stored patterns are then extracted again from their reports.
RULES_VERSION = 2
