"""The log of reputation tool calls."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from psycopg.types.json import Jsonb
from sqlalchemy import BigInteger, bindparam, cast, func
from sqlalchemy.dialects.postgresql import insert
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.reputation.precompile import precompile
from db.tables.reputation_queries import UsageRow
from domain.billing.config import PaymentMethod
from domain.billing.credits import ToolUsage
from domain.reputation.arguments import AgentQuery

_VALUES: dict[str, Any] = {name: bindparam(name) for name in UsageRow.model_fields if name != "created_at"}
_INSERT = precompile(insert(UsageRow).values(_VALUES).on_conflict_do_nothing())


@dataclass(frozen=True, kw_only=True)
class Usage:
    id: UUID
    project_id: int | None
    tool: str
    tier: int
    arguments: AgentQuery
    cached: bool = False
    error_code: str | None = None
    response_time_ms: int


async def log_usage(session: Session, usage: Usage, cost: int = 0, method: PaymentMethod | None = None) -> None:
    """Keep the first row for a call, because a call that seemed to fail may already have committed its charge."""
    values = {"cost": cost, "method": method and method.value, "arguments": Jsonb(usage.arguments)}
    await session.run_sql(_INSERT, vars(usage) | values)


async def usage_by_tool(session: Session, project_id: int, period: timedelta) -> list[ToolUsage]:
    columns: list[Any] = [
        UsageRow.tool,
        func.count().label("calls"),
        func.count().filter(col(UsageRow.cached)).label("cached"),
        func.count(col(UsageRow.error_code)).label("failed"),
        cost := cast(func.sum(UsageRow.cost), BigInteger).label("cost"),
    ]
    rows = await session.exec(
        select(*columns)
        .where(in_project(UsageRow, project_id), UsageRow.created_at > func.now() - period)
        .group_by(UsageRow.tool)
        .order_by(cost.desc(), func.count().desc(), UsageRow.tool)
    )
    return [ToolUsage(**row) for row in rows.mappings()]
