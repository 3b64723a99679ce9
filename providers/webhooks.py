"""Webhook delivery, signed according to the Standard Webhooks specification."""

import asyncio
import secrets
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from http import HTTPStatus

from domain.common.jsontext import dumps
from domain.common.policy import VERSION

# The specification recommends 15 to 30 seconds.
DELIVERY_TIMEOUT = 20.0


class DeliveryFailed(Exception):
    """A failed delivery. The error message omits the URL, which may be a secret."""

    def __init__(self, cause: str, retry_after: timedelta | None = None, *, is_gone: bool = False) -> None:
        super().__init__(cause)
        self.retry_after = retry_after
        # Whether the receiver has asked for no more messages.
        self.is_gone = is_gone


def new_signing_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(32)).decode()}"


async def deliver(url: str, secret: str, message_id: str, body: object) -> None:
    import httpx2
    from standardwebhooks import Webhook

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
            await asyncio.to_thread(httpx2.AsyncClient, timeout=None) as client,
            client.stream("POST", url, content=content, headers=headers) as response,
        ):
            if not response.is_success:
                wait = response.headers.get("retry-after", "")[:6]
                retry_after = timedelta(seconds=int(wait)) if wait.isdecimal() else None
                is_gone = response.status_code == HTTPStatus.GONE
                raise DeliveryFailed(f"it answered HTTP {response.status_code}", retry_after, is_gone=is_gone)
    except TimeoutError:
        raise DeliveryFailed(f"it did not answer within {DELIVERY_TIMEOUT:.0f} s") from None
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DeliveryFailed(f"it could not be reached ({type(error).__name__})") from None
