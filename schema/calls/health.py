"""Queries and a subscription for the health of tools."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

import strawberry

from domain.calls import health, releases
from domain.calls.labels import OVERFLOW
from domain.calls.releases import Verdict
from resolvers.calls.health import compare_releases, tool_health, watch_tool_health
from schema.common.context import Info, SharedValue
from schema.common.declare import TABLE_SCAN, InputObject, argument, field, input_type, optional, resolved, subscription
from schema.common.enums import describe_enum

describe_enum(
    Verdict,
    "How a tool's error rate has changed, by Fisher's exact test at 5%, with Holm's correction over the tools.",
    WORSE="It is clearly higher in `head`.",
    BETTER="It is clearly lower in `head`.",
    NO_CLEAR_CHANGE="The difference is small or could be chance, or a release has no calls of the tool.",
)


@input_type("Fields are ANDed. Times are widened to whole UTC hours.")
class CallFilter(InputObject):
    since: datetime | None = optional("Started at or after this time. By default, 7 days ago.")
    before: datetime | None = optional("Started before this time.")
    tool_name: str | None = optional("This tool.")
    release: str | None = optional("This release.")
    client_type: str | None = optional("This client.")


Filter = Annotated[CallFilter | None, argument("Only the calls and reports that match. Without it, the last 7 days.")]


@strawberry.type(description="A tool's calls, beside the reports that name it.")
class ToolHealth:
    tool_name: str = field(f"`{OVERFLOW}` stands for the tools past the project's limit.")
    calls: float = field("An exact count, which may exceed an `Int`.")
    errors: float = field("The calls that failed. A cancelled call is no error.")
    error_rate: float | None = field("From 0 to 1; null without calls.")
    p50_ms: float | None = field("The median duration, within 10%; null without calls.")
    p95_ms: float | None = field("The 95th percentile of the duration, within 10%; null without calls.")
    reports: int = field("The reports that name the tool, with or without a client's prefix.")


@strawberry.type(description="One tool in two releases.")
class ToolComparison:
    tool_name: str = field("The tool.")
    base: ToolHealth | None = field("Null if that release has neither calls nor reports of the tool.")
    head: ToolHealth | None = field("The same, for the release that is judged.")
    verdict: Verdict = field("Of the error rate. Durations are not judged.")


@strawberry.type
class HealthQueries:
    @resolved("Each tool that has calls or reports, most errors first.", list[ToolHealth], TABLE_SCAN)
    async def tool_health(self, info: Info, filter: Filter = strawberry.UNSET) -> Sequence[health.ToolHealth]:
        return (await tool_health(info.context.ctx, health.CallFilter.parse(filter or {}))).items

    @resolved("Each tool over all the calls of two releases, worse ones first.", list[ToolComparison], TABLE_SCAN)
    async def compare_releases(
        self,
        info: Info,
        base: Annotated[str, argument("The release to compare with, usually the earlier one.")],
        head: Annotated[str, argument("The release to judge.")],
    ) -> Sequence[releases.ToolComparison]:
        pair = releases.ReleasePair.parse({"base": base, "head": head})
        return (await compare_releases(info.context.ctx, pair)).items


@strawberry.type
class HealthSubscriptions:
    @subscription("The tools' health now, then again within two seconds of each change.", list[ToolHealth])
    async def tool_health(self, info: Info, filter: Filter = strawberry.UNSET) -> AsyncGenerator[Sequence[SharedValue]]:
        async with aclosing(watch_tool_health(info.context.ctx, health.CallFilter.parse(filter or {}))) as results:
            async for live in results:
                yield [SharedValue(live.tools, live.renderings)]
