"""The schemas, texts and limits in `definition.json`, which both clients and the server's MCP tools share.

A text has `{name}` placeholders. A pattern means the same to Python and to JavaScript.
"""

import json
from importlib.resources import files
from typing import Any

DEFINITION: dict[str, Any] = json.loads(files(__package__).joinpath("definition.json").read_bytes())
LIMITS: dict[str, int] = DEFINITION["limits"]
FIELDS: dict[str, Any] = DEFINITION["fields"]
# Some URL parsers keep the brackets of an IPv6 address, so it is listed in both forms.
LOOPBACK_HOSTS: frozenset[str] = frozenset(DEFINITION["service"]["loopback_hosts"])


def choices(field: str) -> list[str]:
    """Return the values that an enumerated argument of `submit_feedback` takes."""
    return list(DEFINITION["tools"]["submit_feedback"]["inputSchema"]["properties"][field]["enum"])


def is_true(value: object) -> bool:
    return str(value).strip().lower() in DEFINITION["true_values"]
