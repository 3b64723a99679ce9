"""Helpers for commands that connect to a running server."""

from typing import NamedTuple

from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings
from domain.access.keys import Scope
from domain.common.errors import InvalidInput

DEFAULT_PORT = 8400


class Remote(NamedTuple):
    url: str
    key: str


def server_url(settings: Settings) -> str:
    saved = None if settings.url else SavedAccess.load(settings.data_dir)
    return settings.url or (saved.url if saved else f"http://127.0.0.1:{DEFAULT_PORT}")


def find_remote(scope: Scope) -> Remote:
    """Return the configured server and key, or else the saved ones. A saved key is never sent to another address."""
    settings = Settings.load()
    if settings.key is not None:
        return Remote(server_url(settings), settings.key.get_secret_value().strip())
    if settings.url is not None:
        raise InvalidInput("BACKCHANNEL_URL is set, so BACKCHANNEL_KEY must be set too.")
    if (saved := SavedAccess.load(settings.data_dir)) is None:
        raise InvalidInput(
            f"Set BACKCHANNEL_URL and BACKCHANNEL_KEY. No server has saved its keys in {settings.data_dir}."
        )
    return Remote(saved.url, saved.submit_key if scope is Scope.SUBMIT else saved.admin_key)
