"""Read request bodies, enforcing the size limit."""

from typing import Any

from starlette.requests import Request

from domain.common.errors import InvalidInput, TooLarge
from domain.common.inputs import MAX_REQUEST_BYTES
from domain.common.jsontext import loads


def _too_large() -> TooLarge:
    return TooLarge(f"A request body may be {MAX_REQUEST_BYTES // 2**20} MiB at most.")


async def read_body(request: Request) -> bytes:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > MAX_REQUEST_BYTES:
        raise _too_large()
    body = bytearray()
    while True:
        message = await request.receive()
        if message["type"] != "http.request":
            raise InvalidInput("The connection closed before the whole body arrived.")
        body += message.get("body", b"")
        if len(body) > MAX_REQUEST_BYTES:
            raise _too_large()
        if not message.get("more_body"):
            return bytes(body)


async def read_json(request: Request) -> Any:
    """Parse the body as JSON regardless of its content type, which agents and `curl -d` often get wrong."""
    return loads(await read_body(request))
