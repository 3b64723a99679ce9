"""Delivery through Apprise, which reaches e-mail, Teams, Discord, PagerDuty and many more.

Apprise opens its own connections, and can write to the machine's logs and desktop, so it is only for trusted URLs.
"""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from providers.webhooks import DELIVERY_TIMEOUT, DeliveryFailed

if TYPE_CHECKING:
    from apprise import NotifyBase


def _service(url: str) -> "NotifyBase":
    try:
        from apprise import Apprise, AppriseAsset
    except ImportError:
        raise DeliveryFailed("the server lacks Apprise, which its apprise extra installs") from None
    asset = AppriseAsset(app_id="Backchannel", app_desc="Backchannel", app_url="", image_url_mask="", image_url_logo="")
    if (service := Apprise.instantiate(url, asset)) is None:
        raise DeliveryFailed("Apprise does not accept its URL")
    return service


async def check_url(url: str) -> None:
    """Raise `DeliveryFailed` if nothing could be sent to the URL. This makes no connection."""
    await asyncio.to_thread(_service, url)


async def notify(url: str, compose: Callable[[bool], tuple[str, str]]) -> None:
    """Send plain text. `compose` returns its title and body, given whether the service may read markup in them."""
    await asyncio.to_thread(_notify, url, compose)


def _notify(url: str, compose: Callable[[bool], tuple[str, str]]) -> None:
    service = _service(url)
    from apprise import Apprise, NotifyFormat

    # A service that takes HTML, as e-mail does, shows text as it is. Chat services read markup even in plain text.
    title, body = compose(service.resolve_format(NotifyFormat.HTML) != NotifyFormat.HTML)
    if not Apprise(service).notify(body, title, body_format=NotifyFormat.TEXT, timeout=DELIVERY_TIMEOUT):
        # Apprise's own account of the failure can quote the URL.
        raise DeliveryFailed("Apprise could not deliver it")
