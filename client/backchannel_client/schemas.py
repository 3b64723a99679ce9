"""What a tool's input schema says about a call's arguments: which names are the tool's own, and what does not fit.

A key of an object can be a user's data, as in `{"ada@example.com": 3}`. So a name leaves the process only if the schema
declares it, or if it looks like an identifier and stands where the schema expects fixed names.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import islice
from typing import Any

from backchannel_client import jsontext
from backchannel_client.definition import DEFINITION
from backchannel_client.jsontext import dig

_RULES = DEFINITION["arguments"]
_NAME = re.compile(_RULES["name_pattern"], re.ASCII)
_TYPES = {str: "string", bool: "boolean", int: "number", float: "number", Decimal: "number", list: "array"}

UNNAMED: str = _RULES["unnamed"]


def json_type(value: Any) -> str:
    return "null" if value is None else _TYPES.get(type(value), "object")


def json_types(arguments: Any) -> dict[str, str]:
    given = islice(arguments.items(), _RULES["names"]) if isinstance(arguments, dict) else ()
    return {name: json_type(value) for name, value in given}


def child_path(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


class Schema:
    """The schemas that apply to one value, with references followed and alternatives pooled. There may be none."""

    def __init__(self, root: Any, nodes: Sequence[Any] | None = None, *, certain: bool = True) -> None:
        self._root = root
        self._is_root = nodes is None
        self._nodes: list[Mapping[str, Any]] = []
        # A value must fit these. It need not fit an alternative of `anyOf`, so those can't prove a mistake.
        self._binding: list[Mapping[str, Any]] = []
        self._members: dict[str, Schema] = {}
        for node in [root] if nodes is None else nodes:
            self._add(node, certain)

    def _add(self, node: Any, certain: bool) -> None:
        if not isinstance(node, Mapping) or any(node is known for known in self._nodes):
            return
        self._nodes.append(node)
        if certain:
            self._binding.append(node)
        if isinstance(reference := node.get("$ref"), str) and reference.startswith("#"):
            self._add(dig(self._root, *reference.split("/")[1:]), certain)
        for keyword in ("allOf", "anyOf", "oneOf"):
            for branch in _list(node.get(keyword)):
                self._add(branch, certain and keyword == "allOf")

    def _below(self, *path: str) -> "Schema":
        nodes = [found for node in self._nodes if (found := dig(node, *path)) is not None]
        return Schema(self._root, nodes, certain=all(dig(node, *path) is None for node in self._alternatives))

    @property
    def _alternatives(self) -> list[Mapping[str, Any]]:
        return [node for node in self._nodes if not any(node is binding for binding in self._binding)]

    @cached_property
    def names(self) -> list[str]:
        return [name for node in self._nodes if isinstance(node.get("properties"), dict) for name in node["properties"]]

    @cached_property
    def item(self) -> "Schema":
        return self._below("items")

    def member(self, name: str) -> "Schema":
        if name not in self._members:
            self._members[name] = self._below("properties", name)
        return self._members[name]

    @cached_property
    def _is_map(self) -> bool:
        return any(node.get("additionalProperties") or node.get("patternProperties") for node in self._nodes)

    def is_tried_name(self, name: str) -> bool:
        """Whether this is an agent's guess at one of the object's fixed names."""
        has_fixed_names = any("properties" in node for node in self._nodes) and not self._is_map
        return has_fixed_names and name not in self.names and _NAME.match(name) is not None

    def is_safe_name(self, name: str) -> bool:
        if name in self.names or self.is_tried_name(name):
            return True
        # The keys of the arguments themselves are names, unless the schema gives a type for any key.
        takes_any_key = self._is_map and not any(node.get("additionalProperties") is True for node in self._nodes)
        return self._is_root and not takes_any_key and _NAME.match(name) is not None

    def safe_types(self, types: Mapping[str, str]) -> dict[str, str]:
        return {name if self.is_safe_name(name) else UNNAMED: kind for name, kind in types.items()}

    def public_texts(self) -> set[str]:
        """Return the names and choices anywhere in the schema. Every agent is shown them, so they are no secret."""
        texts: set[str] = set()
        unread = [self._root]
        while unread:
            if isinstance(node := unread.pop(), list):
                unread += node
            elif isinstance(node, dict):
                unread += node.values()
                names = node["properties"] if isinstance(node.get("properties"), dict) else ()
                choices = [*_list(node.get("enum")), node.get("const")]
                texts.update(names, (str(choice) for choice in choices if json_type(choice) in ("string", "number")))
        return texts

    def declared(self, value: Any, path: str = "", depth: int = 0) -> Iterator[tuple[str, Any, "Schema"]]:
        """Yield the path, value and schema of the value and of each part of it that the schema describes."""
        yield path, value, self
        if not self._nodes or depth == _RULES["depth"]:
            return
        if isinstance(value, dict):
            for name in self.names:
                if name in value:
                    yield from self.member(name).declared(value[name], child_path(path, name), depth + 1)
        elif isinstance(value, list):
            for item in value[: _RULES["names"]]:
                yield from self.item.declared(item, f"{path}[]", depth + 1)

    def tried_names(self, arguments: Any) -> list[str]:
        objects = [(value, schema) for _, value, schema in self.declared(arguments) if isinstance(value, dict)]
        tried = (name for value, schema in objects for name in value if schema.is_tried_name(name))
        return list(dict.fromkeys(tried))[: _RULES["tried_names"]]

    def misfit(self, arguments: Any) -> str | None:
        """Return the path of the first argument that is missing, of a wrong type, or none of its choices."""
        for path, value, schema in self.declared({} if arguments is None else arguments):
            for node in schema._binding:
                required = _list(node.get("required")) if isinstance(value, dict) else ()
                if missing := [name for name in required if isinstance(name, str) and name not in value]:
                    return child_path(path, missing[0])
                if path and not _fits(value, node):
                    return path
        return None


def _fits(value: Any, node: Mapping[str, Any]) -> bool:
    """Judge leniently, as servers do: many read "5" as 5, and null as absent."""
    readings = [value, jsontext.loads(value)] if isinstance(value, str) else [value]
    allowed = [node["type"]] if isinstance(node.get("type"), str) else _list(node.get("type"))
    types = ["number" if kind == "integer" else kind for kind in allowed]
    is_choice = not isinstance(value, str) or "enum" not in node or value in map(str, _list(node["enum"]))
    return value is None or (is_choice and (not types or any(json_type(reading) in types for reading in readings)))


def _list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
