"""Cut a stream of server-sent events into events, keeping their bytes, so that most can pass unchanged."""

import re
from collections.abc import AsyncIterable, AsyncIterator

_END_OF_EVENT = re.compile(rb"(?>\r\n|\n|\r){2}")


async def split_events(chunks: AsyncIterable[bytes], max_bytes: int) -> AsyncIterator[bytes]:
    """Yield each event as soon as it is whole. One that is longer than `max_bytes` comes in pieces."""
    buffer = bytearray()
    async for chunk in chunks:
        # The blank line may have begun in the previous chunk.
        start, search_from = 0, max(0, len(buffer) - 3)
        buffer += chunk
        for end in [found.end() for found in _END_OF_EVENT.finditer(buffer, search_from)]:
            yield bytes(buffer[start:end])
            start = end
        del buffer[:start]
        if len(buffer) > max_bytes:
            yield bytes(buffer)
            buffer.clear()
    if buffer:
        yield bytes(buffer)


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))


def has_id(event: bytes) -> bool:
    """Whether a client that loses the stream after this event can ask for the rest."""
    return event.startswith(b"id:") or b"\nid:" in event


def with_data(event: bytes, data: bytes) -> bytes:
    kept = [line for line in event.splitlines() if line and not line.startswith(b"data:")]
    return b"\n".join([*kept, b"data: " + data]) + b"\n\n"
