"""Flat input schemas. Real clients drop a tool whose schema has `$ref`, `anyOf` or a list of types."""

from collections.abc import Mapping
from typing import Any

from domain.common.inputs import Input

Schema = dict[str, Any]
Advertised = Mapping[str, Schema | str | None]
"""The fields to advertise, each with a whole schema, a description, or None to keep the model's."""

# Every model provider accepts these keywords. The server validates the rest.
_KEYWORDS = ("type", "description", "enum", "default", "minimum", "maximum", "minItems", "maxItems", "maxLength")


def input_schema(model: type[Input], advertised: Advertised | None = None) -> Schema:
    full = model.model_json_schema()
    properties = _flatten(full, full.get("$defs", {}))["properties"]
    if advertised is not None:
        properties = {
            name: given if isinstance(given, dict) else properties[name] | ({"description": given} if given else {})
            for name, given in advertised.items()
        }
    required = full.get("required")
    return {"type": "object", "properties": properties} | ({"required": required} if required else {})


def _flatten(schema: Schema, definitions: Mapping[str, Schema]) -> Schema:
    schema = _resolve(schema, definitions)
    # A field that takes any JSON is advertised as text, which every client can send.
    flat: Schema = {"type": "string"} | {name: schema[name] for name in _KEYWORDS if schema.get(name) is not None}
    if "const" in schema:
        flat["enum"] = [schema["const"]]
    if schema.get("format") == "date-time" and "ISO 8601" not in flat.get("description", ""):
        flat["description"] = f"{flat.get('description', '')} ISO 8601.".strip()
    if flat["type"] == "array":
        flat["items"] = _flatten(schema.get("items", {}), definitions)
    if "properties" in schema:
        flat["properties"] = {name: _flatten(part, definitions) for name, part in schema["properties"].items()}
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
