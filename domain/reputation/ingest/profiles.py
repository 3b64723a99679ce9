"""An agent's metadata: the JSON object that its URI holds or points to."""

import base64
import zlib
from typing import Any
from urllib.parse import unquote_to_bytes

from domain.common.errors import BackchannelError
from domain.common.jsontext import loads
from domain.feedback.repairs import MAX_JSON_BYTES, Repairer

MAX_PROFILE_BYTES = MAX_JSON_BYTES
_GZIP = b"\x1f\x8b"


def parse_profile(content: bytes) -> dict[str, Any] | None:
    """Return None unless the content is a JSON object of a storable size. Anyone can register, so junk is normal."""
    try:
        if content.startswith(_GZIP):
            content = zlib.decompressobj(wbits=31).decompress(content, MAX_PROFILE_BYTES)
        document = loads(content)
        return dict(Repairer(redacting=False).json(document, "metadata")) if isinstance(document, dict) else None
    except (BackchannelError, zlib.error):
        return None


def embedded_profile(uri: str | None) -> dict[str, Any] | None:
    """Parse the metadata in a `data:` URI, or in JSON that was registered in place of a URI."""
    uri = (uri or "").strip()
    if uri.startswith("{"):
        return parse_profile(uri.encode())
    media_type, _, payload = uri.partition(",")
    if not media_type.lower().startswith("data:"):
        return None
    content = unquote_to_bytes(payload)
    # Some registrations say base64 and hold plain JSON.
    if media_type.lower().endswith(";base64") and not content.lstrip().startswith(b"{"):
        try:
            content = base64.urlsafe_b64decode(content + b"==")
        except ValueError:
            return None
    return parse_profile(content)
