"""The prefix that an MCP client puts before a tool's name, as in `mcp__shop__get_quote`."""

import re

# Stored patterns were made with this. A change needs a new `RULES_VERSION`.
_PREFIX = r"mcp__[\w-]{1,100}?__"
PREFIX_IN_TEXT = re.compile(rf"\b{_PREFIX}")
# Postgres reads this pattern too.
PREFIX_OF_NAME = re.compile(rf"^{_PREFIX}(?=.)")
