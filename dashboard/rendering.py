"""Render views with Jinja, and add the security headers."""

import re
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import Response

from dashboard.assets import asset_url, asset_urls
from dashboard.formats import FILTERS, axis_top, percent
from dashboard.links import link, link_with
from dashboard.page import View
from dashboard.zones import viewer_zone
from domain.access.keys import Scope
from domain.access.sessions import project_path
from domain.feedback.failures import telling_frames
from domain.feedback.models import UNRESOLVED, Category, FailureKind, Severity, Status, Symptom
from domain.feedback.repairs import storable
from transport.subpath import path_prefix

HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    # Under no-referrer, browsers would send our own forms with `Origin: null`.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}

_THEME_COOKIE = "backchannel_theme"
# Templates write paths from the root. Users' text cannot match, because its quotes are escaped.
BEFORE_PATH = re.compile(r'(\s(?:href|src|action|formaction|data-rows|data-source)=")(?=/)')


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.filters.update(FILTERS)
    templates.globals.update(
        {each.__name__: each for each in (asset_url, asset_urls, axis_top, percent, link, project_path, viewer_zone)}
    )
    templates.globals.update(Category=Category, Severity=Severity, Status=Status, Scope=Scope, UNRESOLVED=UNRESOLVED)
    templates.globals.update(
        Symptom=Symptom, FailureKind=FailureKind, telling_frames=telling_frames, now=partial(datetime.now, UTC)
    )
    return templates


def render(request: Request, view: View, rewrite: Callable[[str], str] = str, **layout: Any) -> Response:
    theme = request.cookies.get(_THEME_COOKIE)
    values = {"request": request, "link_with": partial(link_with, request), "theme": theme, **layout, **view.values}
    page = rewrite(_templates().get_template(view.template).render(values))
    if prefix := path_prefix(request.scope):
        page = BEFORE_PATH.sub(rf"\g<1>{prefix}", page)
    return Response(storable(page), view.status, HEADERS, "text/html")
