"""The parts of MCP messages that the channel reads and extends, in every protocol revision."""

import uuid
from collections.abc import Mapping
from typing import Any

from backchannel_client.channel import Channel
from backchannel_client.jsontext import dig

HANDSHAKE_METHODS = ("initialize", "server/discover")
METHOD_NOT_FOUND = -32601

# From revision 2026-07-28 there is no handshake: each request and result carries these in `_meta`.
_ENVELOPE = "io.modelcontextprotocol/"


def client_name(meta: Any) -> Any:
    return dig(meta, f"{_ENVELOPE}clientInfo", "name")


def server_info(result: Any) -> Any:
    return dig(result, "_meta", f"{_ENVELOPE}serverInfo")


def extend_handshake(channel: Channel, result: Mapping[str, Any]) -> dict[str, Any]:
    """Add our instructions and the tools capability to a result of `initialize` or `server/discover`."""
    capabilities = dict(offered) if isinstance(offered := result.get("capabilities"), Mapping) else {}
    capabilities["tools"] = capabilities.get("tools") or {}
    return {**result, "capabilities": capabilities, "instructions": channel.instructions(result.get("instructions"))}


def listing_params(client_params: Any, cursor: Any = None) -> dict[str, Any]:
    """Build params for our own `tools/list`, in the protocol revision of the client's request."""
    meta = dig(client_params, "_meta")
    envelope = {name: meta[name] for name in meta if name.startswith(_ENVELOPE)} if isinstance(meta, Mapping) else {}
    return {name: value for name, value in {"_meta": envelope, "cursor": cursor}.items() if value}


def listing_request(client_params: Any, cursor: Any) -> dict[str, Any]:
    params = listing_params(client_params, cursor)
    return {"jsonrpc": "2.0", "id": f"backchannel-{uuid.uuid4()}", "method": "tools/list", "params": params}


def empty_listing(params: Any, server: Any) -> dict[str, Any]:
    """Build the `tools/list` result for a host that doesn't implement the method."""
    caching = {"ttlMs": 0, "cacheScope": "private"} if has_envelope(params) else {}
    return with_envelope({"tools": [], **caching}, params, server)


def with_envelope(result: dict[str, Any], params: Any, server: Any) -> dict[str, Any]:
    """Add the fields that revision 2026-07-28 requires of a result, if the request used that revision."""
    if not has_envelope(params):
        return result
    return {**result, "resultType": "complete"} | ({"_meta": {f"{_ENVELOPE}serverInfo": server}} if server else {})


def has_envelope(params: Any) -> bool:
    return dig(params, "_meta", f"{_ENVELOPE}protocolVersion") is not None
