"""Session ids for the revisions that have `initialize`.

Such a client sends its name only once. The id carries the name, so that any worker can serve its later requests.
The id grants no access: every request carries its own key.
"""

import base64
import re
import secrets
from functools import lru_cache

from domain.feedback.repairs import storable

# This keeps the id within the length limit of a report's `session_id`.
_MAX_NAME_BYTES = 150
_SESSION_ID = re.compile(r"mcp-[0-9a-f]{24}\.([A-Za-z0-9_-]+)")


def clean_client_name(client_name: str | None) -> str | None:
    """Repair and truncate a client's name, so that it can never cause a report to be rejected."""
    return storable(client_name or "").strip().encode()[:_MAX_NAME_BYTES].decode(errors="ignore") or None


def new_session_id(client_name: str | None) -> str:
    name = base64.urlsafe_b64encode((clean_client_name(client_name) or "").encode()).decode().rstrip("=")
    return f"mcp-{secrets.token_hex(12)}.{name}".rstrip(".")


@lru_cache(maxsize=1024)
def client_name_from(session_id: str | None) -> str | None:
    if not (match := _SESSION_ID.fullmatch(session_id or "")):
        return None
    try:
        return clean_client_name(base64.urlsafe_b64decode(match[1] + "==").decode())
    except ValueError:
        return None
