"""The page that lists the project's API keys."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from resolvers.access.keys import list_keys
from resolvers.context import Context


async def show_keys(ctx: Context, request: Request) -> View:
    return View("keys.html", {"keys": await list_keys(ctx)})


PAGES = [Page("/keys", Section("Keys", "/keys", "key", (Scope.ADMIN,), is_setting=True), show_keys)]
