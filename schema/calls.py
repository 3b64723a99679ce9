"""The subscription to the health of tools."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated

import strawberry

from domain.calls import health
from resolvers.calls.health import watch_tool_health
from schema.common.context import Info, SharedValue
from schema.common.declare import argument, subscription
from schema.common.filters import CallFilter

Filter = Annotated[CallFilter | None, argument("Only the calls and reports that match. Without it, the last 7 days.")]


@strawberry.type
class HealthSubscriptions:
    @subscription("The tools' health now, then again within two seconds of each change.", list[health.ToolHealth])
    async def tool_health(self, info: Info, filter: Filter = strawberry.UNSET) -> AsyncGenerator[Sequence[SharedValue]]:
        async with aclosing(watch_tool_health(info.context.ctx, health.CallFilter.parse(filter or {}))) as results:
            async for live in results:
                yield [SharedValue(live.tools, live.renderings)]
