"""The project's keys."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.keys import Scope
from resolvers.context import Context
from resolvers.keys import list_keys


async def show_keys(ctx: Context, request: Request) -> View:
    return View("keys.html", {"keys": await list_keys(ctx)})


PAGES = [Page("/keys", Section("Keys", "/keys", "key", (Scope.ADMIN,)), show_keys)]
