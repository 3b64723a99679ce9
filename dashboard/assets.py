"""Serve static files under a URL that contains a hash of their content."""

import hashlib
from functools import cache
from pathlib import Path

from starlette.requests import Request
from starlette.responses import Response

from domain.common.errors import NotFound

_FOLDER = Path(__file__).with_name("static")
_MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


@cache
def _files() -> dict[str, bytes]:
    paths = sorted(path for path in _FOLDER.rglob("*") if path.suffix in _MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in paths}


@cache
def _version() -> str:
    return hashlib.sha256(b"".join(_files().values())).hexdigest()[:12]


def asset_url(name: str) -> str:
    return f"/static/{_version()}/{name}"


def asset_urls(suffix: str) -> list[str]:
    return [asset_url(name) for name in _files() if name.endswith(suffix)]


async def serve_asset(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in _files():
        raise NotFound("There is nothing at this path.")
    # During an upgrade, a page from one version may request a file from a worker that runs another.
    caching = "max-age=31536000, immutable" if request.path_params["version"] == _version() else "no-store"
    headers = {"Cache-Control": caching, "X-Content-Type-Options": "nosniff"}
    return Response(_files()[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])
