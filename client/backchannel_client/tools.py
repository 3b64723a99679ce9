"""The instructions, definitions, names and result shapes of our two tools."""

import re
from collections.abc import Collection, Mapping
from copy import deepcopy
from typing import Any

from backchannel_client import jsontext
from backchannel_client.definition import DEFINITION, FIELDS

SUBMIT = "submit_feedback"
DIAGNOSTICS = "get_diagnostics"
CLASH_PREFIX: str = DEFINITION["clash_prefix"]

Fields = Mapping[str, str | Mapping[str, Any]]
"""An owner's own arguments of `submit_feedback`: for each name, a description of some text, or a JSON Schema."""

_INSTRUCTIONS = DEFINITION["instructions"]
_OUR_NAMES = re.compile(f"(?:{CLASH_PREFIX})*({SUBMIT}|{DIAGNOSTICS})")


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


def instructions(*, ask_first: bool, tool: str = SUBMIT) -> str:
    """Return our paragraph of a server's `instructions`. `tool` is the listed name of the reporting tool."""
    return _with_consent(_INSTRUCTIONS["text"].format(tool=tool), ask_first)


def extend_instructions(host_instructions: Any, *, ask_first: bool) -> str:
    """Put our paragraph after the host's, or before it if a client's cut would otherwise reach ours."""
    # The instructions are sent before the host's tools are known, so they mention both possible names.
    ours = instructions(ask_first=ask_first, tool=_INSTRUCTIONS["either_name"])
    if not host_instructions:
        return ours
    appended = f"{host_instructions}{_INSTRUCTIONS['separator']}{ours}"
    # Clients written in JavaScript count UTF-16 code units.
    if len(appended.encode("utf-16-le", errors="replace")) // 2 <= _INSTRUCTIONS["client_cut"]:
        return appended
    return f"{ours}{_INSTRUCTIONS['separator']}{host_instructions}"


def submit_definition(fields: Fields | None = None, *, ask_first: bool) -> dict[str, Any]:
    """With no `fields`, return the tool as Backchannel's own endpoint lists it, with `ticker` and `portfolio_name`."""
    definition = _definition(SUBMIT)
    definition["description"] = _with_consent(definition["description"], ask_first)
    if fields is not None:
        properties = definition["inputSchema"]["properties"]
        for name in FIELDS["offered_on_request"]:
            del properties[name]
        for name, declared in fields.items():
            if name in properties or name == "context":
                raise ValueError(f"The field {name!r} is already part of {SUBMIT}; choose another name.")
            if not re.fullmatch(FIELDS["own_name_pattern"], name):
                raise ValueError(f"The field name {name!r} must be 1 to 64 letters, digits, '_', '-' or '.'.")
            schema = {"description": declared} if isinstance(declared, str) else declared
            properties[name] = {"type": "string", **schema}
    return definition


def diagnostics_definition() -> dict[str, Any]:
    return _definition(DIAGNOSTICS)


def _definition(tool: str) -> dict[str, Any]:
    return {"name": tool, **deepcopy(DEFINITION["tools"][tool])}


def _with_consent(text: str, ask_first: bool) -> str:
    return f"{text} {_INSTRUCTIONS['ask_first']}" if ask_first else text


def success(content: dict[str, Any]) -> dict[str, Any]:
    text = jsontext.dumps(content)
    return {"content": [{"type": "text", "text": text}], "structuredContent": content, "isError": False}


def failure(text: str) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": text}], "isError": True}
