"""The definitions, names and result shapes of our two tools."""

import re
from collections.abc import Collection, Mapping
from typing import Any

from backchannel_client import jsontext, wording

SUBMIT = "submit_feedback"
DIAGNOSTICS = "get_diagnostics"
CLASH_PREFIX = "backchannel_"

Fields = Mapping[str, str | Mapping[str, Any]]
"""An owner's own arguments of `submit_feedback`: for each name, a description of some text, or a JSON Schema."""

_DEFAULT_FIELDS = ("ticker", "portfolio_name")
_OUR_NAMES = re.compile(f"(?:{CLASH_PREFIX})*({SUBMIT}|{DIAGNOSTICS})")
_CHOICES: dict[str, Collection[str]] = {"category": wording.CATEGORIES, "severity": wording.SEVERITIES}


def candidate(name: Any) -> str | None:
    """Return the tool of ours that `name` could mean. The host may still have a tool of that name."""
    match = _OUR_NAMES.fullmatch(name) if isinstance(name, str) else None
    return match[1] if match else None


def listed_name(tool: str, host_tools: Collection[str]) -> str:
    """Prefix our tool's name until it differs from all of the host's."""
    while tool in host_tools:
        tool = CLASH_PREFIX + tool
    return tool


def own_tool(name: Any, host_tools: Collection[str]) -> str | None:
    """Return the tool of ours that is listed as `name`, if any."""
    tool = candidate(name)
    return tool if tool and listed_name(tool, host_tools) == name else None


def submit_definition(fields: Fields | None, ask_first: bool) -> dict[str, Any]:
    properties = _properties(wording.SUBMIT_FEEDBACK_ARGUMENTS)
    if fields is not None:
        properties = {name: schema for name, schema in properties.items() if name not in _DEFAULT_FIELDS}
        for name, declared in fields.items():
            if name in properties or name == "context":
                raise ValueError(f"The field {name!r} is already part of {SUBMIT}; choose another name.")
            if not re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name):
                raise ValueError(f"The field name {name!r} must be 1 to 64 letters, digits, '_', '-' or '.'.")
            schema = {"description": declared} if isinstance(declared, str) else declared
            properties[name] = {"type": "string", **schema}
    return {
        "name": SUBMIT,
        "title": "Report a problem",
        "description": wording.submit_feedback_description(ask_first=ask_first),
        "inputSchema": {"type": "object", "properties": properties, "required": ["category", "description"]},
        "annotations": {
            "readOnlyHint": False,
            "destructiveHint": False,
            "idempotentHint": False,
            "openWorldHint": False,
        },
    }


def diagnostics_definition() -> dict[str, Any]:
    # The server's other arguments filter reports, which a host's agents never get.
    description = wording.GET_DIAGNOSTICS_ARGUMENTS["include_feedback"]
    properties = {"include_feedback": {"type": "boolean", "description": description}}
    return {
        "name": DIAGNOSTICS,
        "title": "Check for known issues",
        "description": wording.GET_DIAGNOSTICS,
        "inputSchema": {"type": "object", "properties": properties},
        "annotations": {"readOnlyHint": True, "openWorldHint": False},
    }


def _properties(descriptions: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    return {
        name: {"type": "string", "description": text} | ({"enum": list(_CHOICES[name])} if name in _CHOICES else {})
        for name, text in descriptions.items()
    }


def success(content: dict[str, Any]) -> dict[str, Any]:
    text = jsontext.dumps(content)
    return {"content": [{"type": "text", "text": text}], "structuredContent": content, "isError": False}


def failure(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}
