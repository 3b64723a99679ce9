from dataclasses import dataclass
from datetime import timedelta
from uuid import UUID

from psycopg.types.json import Jsonb

from db.core.session import Session
from domain.billing.config import PaymentMethod
from domain.billing.credits import ToolUsage
from domain.reputation.arguments import AgentQuery


@dataclass(frozen=True, kw_only=True)
class Usage:
    """One call of a reputation tool."""

    id: UUID
    project_id: int | None
    tool: str
    tier: int
    arguments: AgentQuery
    cached: bool = False
    error_code: str | None = None
    response_time_ms: int


async def log_usage(session: Session, usage: Usage, cost: int = 0, method: PaymentMethod | None = None) -> None:
    """The first row for a call stands: a charge may have been committed by a call that then seemed to fail."""
    query = """
        INSERT INTO usage_logs (
            id, project_id, tool, tier, arguments, cost, method, cached, error_code, response_time_ms
        ) VALUES (
            %(id)s, %(project_id)s, %(tool)s, %(tier)s, %(arguments)s, %(cost)s, %(method)s, %(cached)s,
            %(error_code)s, %(response_time_ms)s
        ) ON CONFLICT DO NOTHING
    """
    paid = {"cost": cost, "method": method and method.value}
    await session.run_sql(query, vars(usage) | paid | {"arguments": Jsonb(usage.arguments)})


async def usage_by_tool(session: Session, project_id: int, period: timedelta) -> list[ToolUsage]:
    query = """
        SELECT tool, count(*) AS calls, count(*) FILTER (WHERE cached) AS cached, count(error_code) AS failed,
            sum(cost)::bigint AS cost
        FROM usage_logs WHERE project_id = %s AND created_at > now() - %s GROUP BY tool ORDER BY 5 DESC, 2 DESC, 1
    """
    return [ToolUsage.model_validate(row) for row in await session.fetch_all(query, [project_id, period])]
