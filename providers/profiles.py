"""Fetches agents' metadata from where their URIs point."""

import re
from typing import Any

from domain.reputation.ingest.profiles import MAX_PROFILE_BYTES, parse_profile
from providers.public_http import FetchFailed, PublicHttp

_SECONDS = 10
# No segment may be `..`, or a URI could name any other page of the gateway.
_IPFS = re.compile(r"ipfs://(?:ipfs/)?([A-Za-z0-9]+(?:/[\w~-][\w.~-]*)*)/?", re.ASCII)


class ProfileFetcher:
    def __init__(self, ipfs_gateway: str | None) -> None:
        self._gateway = ipfs_gateway and ipfs_gateway.rstrip("/").removesuffix("/ipfs")
        self._http = PublicHttp(max_bytes=MAX_PROFILE_BYTES, seconds=_SECONDS)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def fetch(self, uri: str) -> dict[str, Any]:
        if on_ipfs := _IPFS.fullmatch(uri.strip()):
            if not self._gateway:
                raise FetchFailed("no --ipfs-gateway")
            content = await self._http.get(f"{self._gateway}/ipfs/{on_ipfs[1]}", trusted=True)
        else:
            content = await self._http.get(uri.strip())
        if (profile := parse_profile(content)) is None:
            raise FetchFailed("not a JSON object")
        return profile
