"""Receive a request's body to a temporary file, and bring it into memory when its turn comes."""

import asyncio
import gzip
import io
import zlib
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from tempfile import SpooledTemporaryFile
from typing import IO

from starlette.requests import ClientDisconnect, Request

from domain.common.errors import InvalidInput, Unavailable
from resolvers.calls.span_state import SpanIntake
from rest.otlp import limits

_MAX_UNSPOOLED_BYTES = 2**20
_MAX_SMALL_BYTES = 4 * 2**20


@asynccontextmanager
async def body_in_turn(request: Request, intake: SpanIntake, *, is_gzip: bool) -> AsyncIterator[bytes]:
    """Yield the decompressed body. The turn begins once it has arrived, so a slow sender holds up no other."""
    with SpooledTemporaryFile(_MAX_UNSPOOLED_BYTES) as file:
        await _receive(request, file)
        for turns, limit in (intake.small_requests, _MAX_SMALL_BYTES), (intake.large_requests, limits.MAX_BODY_BYTES):
            async with turns.take():
                if (body := await _read(file, limit, is_gzip)) is not None:
                    yield body
                    return
    raise limits.body_too_large()


async def _receive(request: Request, file: IO[bytes]) -> None:
    declared = request.headers.get("content-length", "")
    if declared.isdecimal() and int(declared) > limits.MAX_BODY_BYTES:
        raise limits.body_too_large()
    try:
        async for part in request.stream():
            if file.tell() + len(part) > limits.MAX_BODY_BYTES:
                raise limits.body_too_large()
            file.write(part)
    except ClientDisconnect:
        raise InvalidInput("The connection closed before the whole body arrived.") from None
    except OSError as error:
        raise Unavailable(f"The server could not write the body to its temporary folder: {error.strerror}.") from None


async def _read(file: IO[bytes], limit: int, is_gzip: bool) -> bytes | None:
    """Return None if there are more than `limit` bytes."""
    file.seek(0)
    source, body = gzip.GzipFile(fileobj=file, mode="rb") if is_gzip else file, io.BytesIO()
    try:
        while part := source.read(2**20):
            if body.tell() + len(part) > limit:
                return None
            body.write(part)
            await asyncio.sleep(0)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InvalidInput(f"The body is not valid gzip: {error}") from None
    return body.getvalue()
