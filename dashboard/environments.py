"""The environment that the picker has chosen. It is in the address, so each tab has its own and a link can name it."""

from contextvars import ContextVar
from urllib.parse import parse_qs, urlencode, urlsplit

from starlette.requests import Request

from domain.common.inputs import MAX_SHORT_TEXT, is_blank
from domain.feedback.repairs import storable

_PARAMETER = "environment"
_chosen = ContextVar[str | None](_PARAMETER, default=None)


def use_environment_of(request: Request) -> None:
    given = request.query_params.get(_PARAMETER, "")
    _chosen.set(None if is_blank(given) else storable(given.strip())[:MAX_SHORT_TEXT])


def chosen_environment() -> str | None:
    return _chosen.get()


def keep_environment(url: str) -> str:
    """Add the chosen environment to a page's address, unless that names one."""
    parts, chosen = urlsplit(url), chosen_environment()
    if not chosen or _PARAMETER in parse_qs(parts.query):
        return url
    return parts._replace(query="&".join(filter(None, [parts.query, urlencode({_PARAMETER: chosen})]))).geturl()


def without_environment(request: Request) -> Request:
    """Hide the choice from a page that does not follow it, and might refuse an unknown parameter."""
    if _PARAMETER not in request.query_params:
        return request
    others = [(name, value) for name, value in request.query_params.multi_items() if name != _PARAMETER]
    return Request({**request.scope, "query_string": urlencode(others).encode()})
