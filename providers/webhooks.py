"""Webhook delivery, signed according to the Standard Webhooks specification."""

import asyncio
import secrets
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http import HTTPStatus
from urllib.parse import urlsplit

from domain.common.jsontext import dumps
from domain.common.policy import VERSION

# The specification recommends 15 to 30 seconds.
DELIVERY_TIMEOUT = 20.0
_LOOKUP_SECONDS = 2


class DeliveryFailed(Exception):
    """A failed delivery. The error message omits the URL, which may be a secret."""

    def __init__(self, cause: str, retry_after: timedelta | None = None, *, is_gone: bool = False) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        # Whether the receiver has asked for no more messages.
        self.is_gone = is_gone


def new_signing_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


async def is_known_private(url: str) -> bool:
    """Whether a delivery would be refused now. A name that does not resolve yet is not, since each is checked anew."""
    from providers.public_http import NotPublic, public_address

    try:
        await asyncio.wait_for(public_address(urlsplit(url).hostname or ""), _LOOKUP_SECONDS)
    except NotPublic:
        return True
    except (OSError, ValueError):
        pass
    return False


async def deliver(url: str, secret: str, message_id: str, body: object, *, trusted: bool) -> None:
    """Post the message, and follow no redirect. Only a `trusted` URL may lead to a private address."""
    import httpx2
    from standardwebhooks import Webhook

    from providers.public_http import NotPublic, PublicTransport

    def new_client() -> httpx2.AsyncClient:
        return httpx2.AsyncClient(timeout=None, transport=None if trusted else PublicTransport())

    content, now = dumps(body), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "user-agent": f"backchannel/{VERSION}",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign(message_id, now, content.decode()),
    }
    try:
        # The response is streamed so that its body is never read.
        async with (
            asyncio.timeout(DELIVERY_TIMEOUT),
            await asyncio.to_thread(new_client) as client,
            client.stream("POST", url, content=content, headers=headers) as response,
        ):
            if not response.is_success:
                wait = response.headers.get("retry-after", "")[:6]
                retry_after = timedelta(seconds=int(wait)) if wait.isdecimal() else None
                is_gone = response.status_code == HTTPStatus.GONE
                raise DeliveryFailed(f"it answered HTTP {response.status_code}", retry_after, is_gone=is_gone)
    except TimeoutError:
        raise DeliveryFailed(f"it did not answer within {DELIVERY_TIMEOUT:.0f} s") from None
    except NotPublic:
        raise DeliveryFailed("its address is not a public one") from None
    except (httpx2.HTTPError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        raise DeliveryFailed(f"it could not be reached ({type(error).__name__})") from None
