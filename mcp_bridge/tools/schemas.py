"""Flat, short input schemas.

Real clients drop a tool whose schema has `$ref`, `anyOf` or a list of types. And every schema takes room in a model's
context, so only the tools that list explain a filter's fields. The server validates what a schema leaves out.
"""

from collections.abc import Mapping
from typing import Any

from domain.common.inputs import Input

Schema = dict[str, Any]
Advertised = Mapping[str, Schema | str | None]
"""The fields to advertise, each with a whole schema, a description, or None to keep the model's."""

# Every model provider accepts these keywords.
_KEYWORDS = ("type", "description", "enum", "default", "minimum", "maximum")


def input_schema(model: type[Input], advertised: Advertised | None = None) -> Schema:
    full = model.model_json_schema()
    properties = {name: _flatten(part, full.get("$defs", {})) for name, part in full["properties"].items()}
    if advertised is not None:
        properties = {
            name: given if isinstance(given, dict) else properties[name] | ({"description": given} if given else {})
            for name, given in advertised.items()
        }
    required = full.get("required")
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def briefly(model: type[Input]) -> Advertised:
    """Advertise the model's fields by their types alone, for a tool that refers to another for their meaning."""
    return {name: _bare(each, "enum") for name, each in input_schema(model)["properties"].items()}


def _bare(schema: Schema, *unwanted: str) -> Schema:
    kept = {name: value for name, value in schema.items() if name not in ("description", *unwanted)}
    return kept | {"items": _bare(kept["items"], *unwanted)} if "items" in kept else kept


def _flatten(schema: Schema, definitions: Mapping[str, Schema]) -> Schema:
    schema = _resolve(schema, definitions)
    # A field that takes any JSON is advertised as text, which every client can send.
    flat: Schema = {"type": "string"} | {name: schema[name] for name in _KEYWORDS if schema.get(name) is not None}
    if "const" in schema:
        flat["enum"] = [schema["const"]]
    if schema.get("format") == "date-time" and "ISO 8601" not in flat.get("description", ""):
        flat["description"] = f"{flat.get('description', '')} ISO 8601.".strip()
    if flat["type"] == "array":
        flat["items"] = _bare(_flatten(schema.get("items", {}), definitions))
    return flat


def _resolve(schema: Schema, definitions: Mapping[str, Schema]) -> Schema:
    """Follow references, and take the first non-null alternative of a union."""
    own = {name: value for name, value in schema.items() if name not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in schema:
        return _resolve(definitions[schema["$ref"].rpartition("/")[2]], definitions) | own
    for alternative in schema.get("anyOf") or schema.get("oneOf") or ():
        if alternative.get("type") != "null":
            return _resolve(alternative, definitions) | own
    return own
