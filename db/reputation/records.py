"""Reads of individual agents, ratings and validations."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from sqlalchemy import BigInteger, Integer, bindparam, cast, desc, func, literal, literal_column, true
from sqlmodel import col, select

from db.core.session import Session
from db.reputation.filters import EXCLUSION
from db.reputation.precompile import precompile
from db.tables.reputation import AgentRow, RatingRow, RatingTagRow, ValidationRow
from domain.reputation.arguments import FeedbacksQuery, ValidationFilter, ValidationsQuery
from domain.reputation.ingest.models import exact_value
from domain.reputation.periods import Span
from domain.reputation.records import PASS_MARK, AgentProfile, AgentRating, AgentValidation
from domain.reputation.scores import Agent


def _columns_for(result: Any, table: Any, **computed: Any) -> list[Any]:
    """Return a column for each field of a result model: the expression given, or the table's column of that name."""
    return [(computed[name] if name in computed else getattr(table, name)).label(name) for name in result.model_fields]


_PASSED = col(ValidationRow.score) >= PASS_MARK
_IN_STATE = {
    ValidationFilter.ALL: true(),
    ValidationFilter.PENDING: col(ValidationRow.score).is_(None),
    ValidationFilter.VALIDATED: _PASSED,
    ValidationFilter.REJECTED: ~_PASSED,
}
_RATING_COLUMNS = _columns_for(
    AgentRating,
    RatingRow,
    client_address=RatingRow.client,
    excluded_as=literal_column(EXCLUSION),
    tag1=func.nullif(RatingRow.tag1, ""),
    tag2=func.nullif(RatingRow.tag2, ""),
    block_number=func.nullif(RatingRow.block_number, 0),
)
_VALIDATION_COLUMNS = _columns_for(
    AgentValidation,
    ValidationRow,
    validator_address=ValidationRow.validator,
    response=cast(_PASSED, Integer),
    block_number=func.nullif(func.coalesce(ValidationRow.response_block, ValidationRow.request_block), 0),
    timestamp=func.nullif(func.coalesce(ValidationRow.responded_at, ValidationRow.requested_at), 0),
    requested_at=func.nullif(ValidationRow.requested_at, 0),
)
_FLAG_TAGS = select(RatingTagRow.tag).where(RatingTagRow.chain_id == AgentRow.chain_id, RatingTagRow.is_flag)
_FIND_AGENTS = precompile(
    select(
        AgentRow.chain_id,
        AgentRow.data_version,
        AgentRow.history_version,
        func.array(_FLAG_TAGS.order_by("tag").scalar_subquery()),
    )
    .where(col(AgentRow.agent_id) == bindparam("agent"))
    .order_by(col(AgentRow.chain_id))
)


def _of_agents(table: Any, *agents: Agent) -> Any:
    """Match one agent id on its chains. `IN` is used because, unlike `ANY`, it keeps the index order for one chain."""
    return (table.agent_id == Decimal(agents[0].agent_id)) & table.chain_id.in_([agent.chain_id for agent in agents])


async def find_agents(session: Session, agent_id: int) -> list[Agent]:
    """Return the agents with this id, one for each chain that has it."""
    rows = await session.fetch_tuples(_FIND_AGENTS, {"agent": Decimal(agent_id)})
    return [Agent(chain_id, agent_id, *details) for chain_id, *details in rows]


async def profile(session: Session, agent: Agent) -> AgentProfile | None:
    if (row := (await session.exec(select(AgentRow).where(_of_agents(AgentRow, agent)))).first()) is None:
        return None
    return AgentProfile(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        owner=row.owner,
        token_uri=row.token_uri,
        registered_at=row.registered_at or None,
        metadata=row.profile,
    )


async def _fetch_ratings(session: Session, statement: Any) -> list[AgentRating]:
    ratings = []
    for row in await session.exec(statement):
        fields = dict(zip(AgentRating.model_fields, row, strict=True))
        fields["value"] = exact_value(int(fields["value"]), fields["value_decimals"])
        fields["score"] = None if fields["excluded_as"] else fields["score"]
        ratings.append(AgentRating(**fields))
    return ratings


async def rating_page(
    session: Session, agents: Sequence[Agent], query: FeedbacksQuery
) -> tuple[list[AgentRating], int]:
    """Return a page and the total. An index-only scan finds the page's time range, so skipped rows aren't fetched."""
    time, offset = col(RatingRow.timestamp), literal(query.offset, BigInteger)
    matches = _of_agents(RatingRow, *agents) & ~col(RatingRow.revoked) & (time >= (query.from_timestamp or 0))
    count = select(func.count()).where(matches)
    times = select(time).where(matches).order_by(time.desc()).offset(offset).limit(query.limit).subquery()
    span = select(func.min(times.c.timestamp), func.max(times.c.timestamp)).cte()
    oldest, newest = (select(bound).scalar_subquery() for bound in span.c)
    position = (RatingRow.timestamp, RatingRow.block_number, RatingRow.log_index, RatingRow.feedback_index)
    page = (
        select(*_RATING_COLUMNS)
        .where(matches, time.between(oldest, newest))
        .order_by(*(col(column).desc() for column in position), RatingRow.client, RatingRow.chain_id)
        .offset(offset - count.where(time > newest).scalar_subquery())
        .limit(query.limit)
    )
    return await _fetch_ratings(session, page), (await session.exec(count)).one()


async def ratings_at_index(
    session: Session, agent: Agent, index: int, client: str | None, limit: int
) -> list[AgentRating]:
    """Include revoked ratings. The lowest scores come first, since they are the likeliest to be disputed."""
    statement = select(*_RATING_COLUMNS).where(_of_agents(RatingRow, agent), RatingRow.feedback_index == index)
    if client:
        statement = statement.where(RatingRow.client == client)
    return await _fetch_ratings(session, statement.order_by(RatingRow.score, RatingRow.client).limit(limit))


async def validation_page(
    session: Session, agents: Sequence[Agent], query: ValidationsQuery
) -> tuple[list[AgentValidation], int]:
    matches = _of_agents(ValidationRow, *agents) & _IN_STATE[query.status]
    page = await session.exec(
        select(*_VALIDATION_COLUMNS)
        .where(matches)
        .order_by(desc("timestamp").nulls_last(), desc("block_number"), "chain_id", "contract", "request_hash")
        .offset(literal(query.offset, BigInteger))
        .limit(query.limit)
    )
    total = (await session.exec(select(func.count()).where(matches))).one()
    return [AgentValidation(**row) for row in page.mappings()], total


async def validation_responses(session: Session, agent: Agent, span: Span) -> Sequence[Any]:
    """Return the time and score of each validation whose last response is in the span."""
    time, score = col(ValidationRow.responded_at), col(ValidationRow.score)
    conditions = (_of_agents(ValidationRow, agent), score.is_not(None), time >= span.start, time < span.end)
    return (await session.exec(select(time, score).where(*conditions))).all()
