"""Find an OAuth client's metadata by its id."""

import time
from contextlib import aclosing

from domain.access.oauth_clients import MAX_METADATA_BYTES, Client, ClientDocument, RegisteredClient, is_metadata_url
from domain.common.errors import BackchannelError, InvalidInput
from providers.public_http import FetchFailed, PublicHttp
from resolvers.context import Context

_FETCHES_PER_MINUTE = 60
_FETCH_SECONDS = 5
# Long enough for all the steps of a consent, and short enough that a changed document soon applies.
_CACHE_SECONDS = 300
_MAX_CACHED = 256


async def find_client(ctx: Context, client_id: str) -> Client:
    if registered := RegisteredClient.from_id(client_id):
        return registered
    if not is_metadata_url(client_id):
        raise InvalidInput("client_id is neither registered nor the https URL of a metadata document.", "client_id")
    cache = ctx.services.client_documents
    if (cached := cache.get(client_id)) and time.monotonic() < cached[0]:
        return cached[1]
    document = await _fetch_document(ctx, client_id)
    if len(cache) >= _MAX_CACHED:
        del cache[next(iter(cache))]
    cache[client_id] = (time.monotonic() + _CACHE_SECONDS, document)
    return document


async def _fetch_document(ctx: Context, client_id: str) -> ClientDocument:
    ctx.services.limiter.consume(("client metadata", ctx.origin.peer), _FETCHES_PER_MINUTE)
    # An open redirect on a trusted host would let anyone serve a document in that host's name.
    http = PublicHttp(max_bytes=MAX_METADATA_BYTES, seconds=_FETCH_SECONDS, redirects=0)
    try:
        async with aclosing(http):
            return ClientDocument.read(client_id, await http.get(client_id))
    except FetchFailed as error:
        raise InvalidInput(f"The client's metadata document could not be fetched: {error}.", "client_id") from None
    except BackchannelError as error:
        raise InvalidInput(f"The client's metadata document is invalid: {error.message}", "client_id") from None
