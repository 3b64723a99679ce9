"""The page of the project's alert rules."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.access.keys import Scope
from domain.alerts.models import AlertFormat, AlertType
from resolvers.alerts.rules import list_alert_rules
from resolvers.context import Context


async def show_alerts(ctx: Context, request: Request) -> View:
    formats = [each for each in AlertFormat if each is not AlertFormat.APPRISE or ctx.allows(Scope.INSTANCE)]
    return View("alerts.html", {"rules": await list_alert_rules(ctx), "types": list(AlertType), "formats": formats})


PAGES = [Page("/alerts", Section("Alerts", "/alerts", "bell", (Scope.ADMIN,), is_setting=True), show_alerts)]
