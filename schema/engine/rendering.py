"""Encode a large result piece by piece, so that other requests run meanwhile and its size can be limited."""

from collections.abc import Iterator

from domain.common.errors import TooLarge
from domain.common.jsontext import Encoded, dumps
from resolvers.runtime.pacing import paced
from schema.engine.limits import MAX_BYTES, MAX_DEPTH


async def dumps_paced(result: object) -> bytes:
    output = bytearray()
    # Each level of a selection is an object, perhaps inside a list.
    async for piece in paced(_pieces(result, 2 * MAX_DEPTH)):
        output += piece
        if len(output) > MAX_BYTES:
            raise TooLarge(f"A result may be {MAX_BYTES >> 20} MB at most. Ask for fewer fields or rows.")
    return bytes(output)


def _pieces(value: object, depth: int) -> Iterator[bytes]:
    if depth and value and isinstance(value, dict):
        for position, (name, item) in enumerate(value.items()):
            yield (b"," if position else b"{") + dumps(name) + b":"
            yield from _pieces(item, depth - 1)
        yield b"}"
    elif depth and value and isinstance(value, list) and isinstance(value[0], dict | Encoded | None):
        for position, item in enumerate(value):
            yield b"," if position else b"["
            yield from _pieces(item, depth - 1)
        yield b"]"
    else:
        yield dumps(value)
