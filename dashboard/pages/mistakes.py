"""The page of what agents get wrong when they call the server's tools."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta

from starlette.requests import Request

from dashboard.page import Page, Section, View
from dashboard.pages.tools import Period
from domain.common.inputs import ListInput, Text
from domain.mistakes import MistakeQuery, ToolMistake
from resolvers.context import Context
from resolvers.mistakes import list_tool_mistakes
from transport.queries import read_query

_SHOWN = 50
_DAYS = {Period.DAY: 1, Period.WEEK: 7, Period.MONTH: 30}


class _Query(ListInput):
    period: Period = Period.WEEK
    tool_name: Text | None = None
    environment: Text | None = None


async def show_mistakes(ctx: Context, request: Request) -> View:
    query = read_query(request, _Query)
    since = datetime.now(UTC) - timedelta(days=_DAYS[query.period])
    wanted = MistakeQuery(since=since, tool_name=query.tool_name, environment=query.environment, first=_SHOWN)
    mistakes = await list_tool_mistakes(ctx, wanted)
    by_tool = defaultdict[str | None, list[ToolMistake]](list)
    for mistake in mistakes:
        by_tool[mistake.tool_name].append(mistake)
    values = {"query": query, "periods": Period, "by_tool": by_tool, "limit": len(mistakes) == _SHOWN and _SHOWN}
    return View("mistakes.html", values)


PAGES = [Page("/mistakes", Section("Mistakes", "/mistakes", "again", by_environment=True), show_mistakes)]
