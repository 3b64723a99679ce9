"""The prefix that an MCP client puts before a tool's name, as in `mcp__shop__get_quote`."""

import re

# Stored patterns were made with this. A change needs a new `RULES_VERSION`.
_PREFIX = r"mcp__[\w-]{1,100}?__"
PREFIX_IN_TEXT = re.compile(rf"\b{_PREFIX}")
# The SQL function `bare_tool_name` has this pattern too, so a change needs a migration.
PREFIX_OF_NAME = re.compile(rf"^{_PREFIX}(?=.)")
# What the providers of models accept as the name of a tool.
_WELL_FORMED = re.compile(r"[A-Za-z0-9_.-]{1,64}")


def without_prefix(name: str) -> str:
    return PREFIX_OF_NAME.sub("", name)


def well_formed(name: str | None) -> str | None:
    """Return the name without its prefix, or None if it is free text, which no tool can have as its name."""
    return bare if name and _WELL_FORMED.fullmatch(bare := without_prefix(name)) else None
