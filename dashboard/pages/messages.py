"""The page that lists visitors' messages."""

from starlette.requests import Request

from dashboard.page import Page, Section, View
from domain.common.paging import PageNumber
from resolvers.context import Context
from resolvers.messages import list_messages, uses_messages
from transport.queries import read_query


async def show_messages(ctx: Context, request: Request) -> View:
    policy, project = ctx.services.policy, ctx.require().project
    address = f"{policy.public_url}/mcp/visitors/{project}" if project in policy.visitor_projects else None
    return View(
        "messages.html", {"page": await list_messages(ctx, read_query(request, PageNumber)), "address": address}
    )


PAGES = [Page("/messages", Section("Messages", "/messages", "message", is_in_use=uses_messages), show_messages)]
