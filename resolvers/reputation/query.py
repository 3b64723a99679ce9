"""The one way in to every reputation tool, for every door."""

import time
from contextlib import suppress

from db.reputation.usage import Usage, log_usage
from domain.errors import BackchannelError, Internal, Unavailable
from domain.keys import Scope
from resolvers.context import Context, Services
from resolvers.reputation.tools import Q, QueryTool, R


async def query(ctx: Context, tool: QueryTool[Q, R], arguments: Q) -> R:
    """Checks the scope, answers from the cache or afresh, and logs the call whether or not it succeeds."""
    project_id = ctx.require(Scope.QUERY).project_id
    began = time.perf_counter()

    async def log(*, cached: bool = False, error_code: str | None = None) -> None:
        usage = Usage(
            project_id=project_id,
            tool=tool.name,
            tier=tool.tier.number,
            arguments=arguments,
            cached=cached,
            error_code=error_code,
            response_time_ms=round((time.perf_counter() - began) * 1000),
        )
        async with ctx.db.connection() as connection:
            await log_usage(connection, usage)

    try:
        answer = await ctx.services.answers.get(tool, arguments)
    except Exception as error:
        with suppress(Unavailable):
            await log(error_code=error.code if isinstance(error, BackchannelError) else Internal.code)
        raise
    await log(cached=answer.cached_at is not None)
    return answer


async def expire_answers(services: Services) -> None:
    await services.answers.expire()
