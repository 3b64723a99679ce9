"""The HTTP client for the Backchannel server, using only the standard library."""

# Sockets import this on first use. A process forked during that import would wait for it for ever.
import encodings.idna  # noqa: F401
import os
import ssl
import time
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import cache
from http.client import HTTPException
from typing import Any
from urllib.parse import urlencode, urlsplit

from backchannel_client import jsontext
from backchannel_client.definition import DEFINITION, LOOPBACK_HOSTS

_SERVICE = DEFINITION["service"]


@dataclass(frozen=True)
class Response:
    """The outcome of a request. `status` is 0 if no response came."""

    status: int
    body: Mapping[str, Any]
    retry_after: float = 0.0

    @property
    def reason(self) -> str:
        text = str(self.body.get("error") or "not an answer from Backchannel")[:500]
        if self.status == 404:
            text = _SERVICE["wrong_path"]
        return f"HTTP {self.status}: {text}" if self.status else text

    @property
    def is_receipt(self) -> bool:
        """Check the body too, since a wrong address or a captive portal can also answer 200."""
        accepted = self.body.get("accepted")
        return 200 <= self.status < 300 and isinstance(accepted, int) and accepted is not False

    def accepted_among(self, names: list[str]) -> list[str]:
        """Return the names of a batch's reports that this response is a receipt for."""
        results = self.body.get("results")
        if not isinstance(results, list) or len(results) != len(names):
            return []
        answers = (Response(self.status, result if isinstance(result, dict) else {}) for result in results)
        return [name for name, answer in zip(names, answers, strict=True) if answer.is_receipt]

    @property
    def rejects_body(self) -> bool:
        """Whether the body itself is at fault, rather than the key, the address or the server."""
        return self.status == 413 or (self.status == 400 and self.body.get("code") == "INVALID_INPUT")

    @property
    def rejects_key(self) -> bool:
        """Only its text sets a refused Host header's FORBIDDEN apart."""
        return self.body.get("code") in ("UNAUTHENTICATED", "FORBIDDEN") and "ALLOWED_HOSTS" not in self.reason


NO_KEY = Response(0, {"error": "BACKCHANNEL_KEY is not set to a key"})


@dataclass(frozen=True)
class Service:
    url: str
    key: str = field(repr=False)

    @classmethod
    def find(cls, url: str | None = None, key: str | None = None) -> "Service":
        """Take the address and key from the arguments, or else from the environment."""
        url = (url or os.environ.get("BACKCHANNEL_URL", "")).strip().rstrip("/")
        return cls(url or _SERVICE["default_url"], (key or os.environ.get("BACKCHANNEL_KEY", "")).strip())

    @property
    def has_key(self) -> bool:
        return bool(self.key) and self.key.isascii() and self.key.isprintable()

    def post(self, path: str, body: bytes) -> Response:
        return self._request(path, body, _SERVICE["submit_timeout_seconds"])

    def recognize_keys(self, digests: list[str]) -> Response:
        query = urlencode({"digests": digests}, doseq=True)
        return self._request(f"/api/keys/recognize?{query}", None, _SERVICE["submit_timeout_seconds"])

    def diagnostics(self, *, known_issues: bool) -> Response:
        query = f"include_feedback={str(known_issues).lower()}&known_issues_only=true"
        return self._request(f"/api/diagnostics?{query}", None, _SERVICE["diagnostics_timeout_seconds"])

    def _request(self, path: str, body: bytes | None, timeout: float) -> Response:
        if not self.has_key:
            return NO_KEY
        if not self.url.lower().startswith(("http://", "https://")):
            return Response(0, {"error": "BACKCHANNEL_URL must start with http:// or https://"})
        headers = {
            "Authorization": f"Bearer {self.key}",
            "Content-Type": "application/json",
            "User-Agent": _SERVICE["user_agent"],
        }
        try:
            request = urllib.request.Request(self.url + path, body, headers)
            with _opener(self.url).open(request, timeout=timeout) as response:
                content = jsontext.loads(response.read(_SERVICE["response_bytes"]))
                retry_after = _parse_retry_after(response.headers.get("Retry-After", ""))
                return Response(response.status, content if isinstance(content, dict) else {}, retry_after)
        except (OSError, HTTPException, ValueError) as error:
            return Response(0, {"error": str(getattr(error, "reason", error))})


@cache
def _opener(url: str) -> urllib.request.OpenerDirector:
    # No redirect handler: it would turn the POST into a GET, and take the key to another address.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())
    address = urlsplit(url)
    context = ssl.create_default_context() if address.scheme == "https" else None
    opener.add_handler(urllib.request.HTTPSHandler(context=context))
    opener.add_handler(urllib.request.UnknownHandler())
    if address.hostname not in LOOPBACK_HOSTS:
        opener.add_handler(urllib.request.ProxyHandler())
    return opener


def _parse_retry_after(retry_after: str) -> float:
    """Convert a `Retry-After` header, in seconds or as a date, to a bounded delay."""
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = parsedate_to_datetime(retry_after).timestamp() - time.time()
        except (ValueError, OverflowError):
            return 0.0
    return min(seconds, float(_SERVICE["max_retry_after_seconds"])) if seconds > 0 else 0.0
