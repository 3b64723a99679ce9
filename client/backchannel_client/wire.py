"""The parts of MCP messages that the channel reads and extends, in every protocol revision."""

from collections.abc import Mapping
from typing import Any

from backchannel_client.channel import Channel
from backchannel_client.jsontext import dig

GREETINGS = ("initialize", "server/discover")
METHOD_NOT_FOUND = -32601
# A host whose cursors never end must not hold a report up for ever.
MOST_PAGES = 100

# From revision 2026-07-28 there is no handshake: each request and result carries these in `_meta`.
_ENVELOPE = "io.modelcontextprotocol/"


def client_name(params: Any) -> Any:
    return dig(params, "_meta", f"{_ENVELOPE}clientInfo", "name")


def server_info(result: Any) -> Any:
    return dig(result, "_meta", f"{_ENVELOPE}serverInfo")


def greet(channel: Channel, result: Mapping[str, Any]) -> dict[str, Any]:
    """The host's answer to `initialize` or `server/discover`, with our instructions and the promise of tools."""
    capabilities = dict(offered) if isinstance(offered := result.get("capabilities"), Mapping) else {}
    capabilities["tools"] = capabilities.get("tools") or {}
    return {**result, "capabilities": capabilities, "instructions": channel.instructions(result.get("instructions"))}


def tool_names(page: Any) -> set[str]:
    tools = dig(page, "tools")
    names = [dig(tool, "name") for tool in tools] if isinstance(tools, list) else []
    return {name for name in names if isinstance(name, str)}


def listing_params(like: Any, cursor: Any = None) -> dict[str, Any]:
    """Params for a `tools/list` of our own, in the protocol revision of the client's request `like`."""
    meta = dig(like, "_meta")
    envelope = {name: meta[name] for name in meta if name.startswith(_ENVELOPE)} if isinstance(meta, Mapping) else {}
    return {name: value for name, value in {"_meta": envelope, "cursor": cursor}.items() if value}


def empty_listing(params: Any, server: Any) -> dict[str, Any]:
    """What a host with no tools would answer to `tools/list`, if it answered."""
    caching = {"ttlMs": 0, "cacheScope": "private"} if _has_envelope(params) else {}
    return enveloped({"tools": [], **caching}, params, server)


def enveloped(result: dict[str, Any], params: Any, server: Any) -> dict[str, Any]:
    """A result of our own, as the revision of the request with these `params` wants it."""
    if not _has_envelope(params):
        return result
    return {**result, "resultType": "complete"} | ({"_meta": {f"{_ENVELOPE}serverInfo": server}} if server else {})


def _has_envelope(params: Any) -> bool:
    return dig(params, "_meta", f"{_ENVELOPE}protocolVersion") is not None
