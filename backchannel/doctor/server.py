"""Checks of a running server, as a client sees it."""

from collections.abc import Iterator

import httpx2

from backchannel.doctor.findings import Finding, fail, ok, warn
from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings

_TIMEOUT_SECONDS = 10


def check_server(settings: Settings, saved: SavedAccess | None) -> Iterator[Finding]:
    if settings.url and not settings.key:
        yield fail("BACKCHANNEL_URL is set without BACKCHANNEL_KEY.", "Set both, for mcp, wrap and tail.")
    server_url = settings.url or (saved.url if saved else None)
    if server_url:
        key = settings.key.get_secret_value().strip() if settings.key else None
        yield _check_address(server_url, key, must_answer=settings.url is not None)
    if settings.public_url and settings.public_url != server_url:
        yield _check_address(settings.public_url, None, must_answer=False)


def _check_address(url: str, key: str | None, *, must_answer: bool) -> Finding:
    if key and not (key.isascii() and key.isprintable()):
        return fail("BACKCHANNEL_KEY holds characters that no key has.", "Copy the key again.")
    try:
        with httpx2.Client(base_url=url, timeout=_TIMEOUT_SECONDS) as client:
            ready = client.get("/readyz")
            # The probes are exempt from the Host check, so also request a route that has it.
            guarded = client.get("/api/diagnostics", headers={"Authorization": f"Bearer {key}"} if key else {})
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        finding = fail if must_answer else warn
        return finding(
            f"No server answers at {url}: {error}", "Start one with `backchannel serve`, or correct the address."
        )
    if ready.status_code != 200:
        return fail(f"{url}/readyz answers {ready.status_code}.", "Check the address, and read that server's log.")
    if guarded.status_code == 403 and "BACKCHANNEL_ALLOWED_HOSTS" in guarded.text:
        return fail(f"The server refuses the host of {url}.", "Add it to that server's BACKCHANNEL_ALLOWED_HOSTS.")
    if key and guarded.status_code == 401:
        return fail(f"The server at {url} refuses BACKCHANNEL_KEY.", "Make a key with: backchannel key create")
    return ok(f"The server at {url} is ready{' and takes BACKCHANNEL_KEY' if key else ''}.")
