"""The limits on one step of a long job, so that none holds a project's lock, or much memory, for long."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from domain.feedback.triage import CHUNK_SIZE

T = TypeVar("T")

CHUNK_BYTES = 512 * 1024


def chunks(items: Iterable[T], size_of: Callable[[T], int]) -> Iterator[list[T]]:
    """Split the items into runs within both limits. An item that is larger than the limit forms a chunk alone."""
    chunk: list[T] = []
    total = 0
    for item in items:
        size = size_of(item)
        if chunk and (len(chunk) == CHUNK_SIZE or total + size > CHUNK_BYTES):
            yield chunk
            chunk, total = [], 0
        chunk.append(item)
        total += size
    if chunk:
        yield chunk
