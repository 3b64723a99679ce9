"""The rules that decide which reports describe one problem. They are pure: storage only finds them candidates."""

# Raise this with any change that alters a report's `Reading`. Stored patterns are then read again from their reports.
RULES_VERSION = 1
