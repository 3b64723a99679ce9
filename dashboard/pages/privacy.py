"""The page with the project's privacy settings, and the form that erases a person."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from resolvers.context import Context
from resolvers.privacy.settings import get_project


async def show_privacy(ctx: Context, request: Request) -> View:
    return View("privacy.html", {"project": await get_project(ctx), "default_days": ctx.services.policy.retention_days})


PAGES = [Page("/privacy", Section("Privacy", "/privacy", "shield", (Scope.ADMIN,), is_setting=True), show_privacy)]
