from dataclasses import dataclass, field
from uuid import UUID

from psycopg.types.json import Jsonb

from db.connecting import Connection
from domain.identifiers import new_id
from domain.reputation.arguments import AgentQuery


@dataclass(frozen=True, kw_only=True)
class Usage:
    """One call of a reputation tool."""

    id: UUID = field(default_factory=new_id)
    project_id: int | None
    tool: str
    tier: int
    arguments: AgentQuery
    # In micro-USDC.
    cost: int = 0
    cached: bool = False
    error_code: str | None = None
    response_time_ms: int


async def log_usage(connection: Connection, usage: Usage) -> None:
    query = """
        INSERT INTO usage_logs (id, project_id, tool, tier, arguments, cost, cached, error_code, response_time_ms)
        VALUES (
            %(id)s, %(project_id)s, %(tool)s, %(tier)s, %(arguments)s, %(cost)s, %(cached)s, %(error_code)s,
            %(response_time_ms)s
        )
    """
    await connection.execute(query, vars(usage) | {"arguments": Jsonb(usage.arguments)})
