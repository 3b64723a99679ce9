"""Web addresses that the owner attaches to issues."""

from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field

from domain.common.inputs import AsText, is_blank, parse_if_json

MAX_LINKS = 20
MAX_LINK_LENGTH = 2000


def _check_address(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    # A browser reads a backslash as a slash, and so could open another host than the one that is shown.
    if not is_valid or not url.isprintable() or " " in url or "\\" in url:
        raise ValueError("takes only http and https addresses")
    if "@" in parts.netloc:
        raise ValueError("takes no address with a user name or a password")
    return url


def _as_links(value: object) -> list[object]:
    """Unlike `AsList`, split text at white space, since an address may hold commas."""
    value = parse_if_json(value)
    if isinstance(value, str):
        value = value.split()
    return [item for item in (value if isinstance(value, list | tuple) else [value]) if not is_blank(item)]


WebAddress = Annotated[str, Field(max_length=MAX_LINK_LENGTH), AsText, AfterValidator(_check_address)]
Links = Annotated[
    tuple[WebAddress, ...],
    Field(max_length=MAX_LINKS),
    BeforeValidator(_as_links),
    AfterValidator(lambda links: tuple(dict.fromkeys(links))),
]
