"""Lenient parsing of JSON-RPC requests, and error replies, for the HTTP endpoint and the stdio bridge.

The SDK's parser would reject or round values that intake must repair or keep.
"""

import re
from dataclasses import dataclass
from typing import Any

from domain.common.errors import BackchannelError, InvalidInput, TooLarge
from domain.common.jsontext import loads
from domain.feedback.repairs import MAX_JSON_DEPTH, storable

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
# The code of our own errors. It lies outside JSON-RPC's reserved range, where the SDKs assign meanings.
REFUSED = -31000

_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.?)*+"?|[\[\]{}]', re.DOTALL)
# Pruning costs a Python step per bracket and string, and an unauthenticated caller can trigger it.
_MAX_TOKENS_TO_PRUNE = 100_000


@dataclass(frozen=True, slots=True)
class Request:
    id: str | int
    method: str
    params: dict[str, Any]

    @property
    def is_tool_call(self) -> bool:
        return self.method == "tools/call"

    @property
    def meta(self) -> dict[str, Any]:
        meta = self.params.get("_meta")
        return meta if isinstance(meta, dict) else {}

    @property
    def revision(self) -> object:
        """Return the protocol revision, which requests carry from 2026-07-28 on, or None for an earlier one."""
        return self.meta.get("io.modelcontextprotocol/protocolVersion")

    @property
    def client_name(self) -> str | None:
        match self.params.get("clientInfo") or self.meta.get("io.modelcontextprotocol/clientInfo"):
            case {"name": str(name)}:
                return name
        return None


class MalformedMessage(InvalidInput):
    """The body is not a valid JSON-RPC message."""

    def __init__(self, message: str, rpc_code: int, request_id: str | int | None = None) -> None:
        super().__init__(message)
        self.rpc_code = rpc_code
        self.request_id = request_id


def parse_request(raw: bytes) -> Request | None:
    """Parse a request. Return None for a notification or a response, which needs no reply and is ignored."""
    message = _decode(raw)
    if not isinstance(message, dict):
        raise MalformedMessage("Send one JSON-RPC message at a time, as an object.", INVALID_REQUEST)
    request_id, method, params = message.get("id"), message.get("method"), message.get("params")
    if not (type(request_id) is int or (type(request_id) is str and storable(request_id) == request_id)):
        request_id = None
    if message.get("jsonrpc") != "2.0":
        raise MalformedMessage('jsonrpc must be "2.0".', INVALID_REQUEST, request_id)
    if method is None and ("result" in message or "error" in message):
        return None
    if not isinstance(method, str) or not isinstance(params, dict | None):
        raise MalformedMessage("method must be text, and params an object.", INVALID_REQUEST, request_id)
    if request_id is not None:
        return Request(request_id, storable(method), params or {})
    if "id" in message and not method.startswith("notifications/"):
        raise MalformedMessage("id must be text or an integer.", INVALID_REQUEST)
    return None


def _error_reply(request_id: str | int | None, code: int, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": code, "message": message}}


def error_text(error: BackchannelError) -> str:
    return f"{error.code}: {storable(error.message)}"


def refusal_reply(request: Request | None, error: BackchannelError) -> dict[str, Any]:
    """Build the reply to a request that was rejected before it reached a tool."""
    if isinstance(error, MalformedMessage):
        return _error_reply(error.request_id, error.rpc_code, error_text(error))
    return refusal_with_text(request, error_text(error))


def refusal_with_text(request: Request | None, text: str) -> dict[str, Any]:
    """Build an error reply. A tool call gets an `isError` result, since clients hide protocol errors from the model."""
    if request is None or not request.is_tool_call:
        return _error_reply(request.id if request else None, REFUSED, text)
    result = {"content": [{"type": "text", "text": text}], "isError": True}
    if request.revision:
        result["resultType"] = "complete"
    return {"jsonrpc": "2.0", "id": request.id, "result": result}


def _decode(raw: bytes) -> Any:
    try:
        try:
            return loads(raw)
        except TooLarge:
            if sum(map(raw.count, b'[]{}"')) > _MAX_TOKENS_TO_PRUNE:
                raise
            return loads(_prune(raw))
    except InvalidInput as error:
        raise MalformedMessage(error.message, PARSE_ERROR) from None


def _prune(raw: bytes) -> bytes:
    """Empty the containers that are nested too deeply to parse, so that the error can name the request and field.

    The result is still twice as deep as intake allows, so it is never stored.
    """
    kept: list[bytes] = []
    depth = resume_at = 0
    for token in _STRING_OR_BRACKET.finditer(raw):
        if token[0] in b"[{":
            depth += 1
            if depth == 2 * MAX_JSON_DEPTH:
                kept.append(raw[resume_at : token.end()])
                resume_at = len(raw)
        elif token[0] in b"]}":
            if depth == 2 * MAX_JSON_DEPTH:
                resume_at = token.start()
            depth -= 1
    return b"".join([*kept, raw[resume_at:]])
