"""The grouping job's place in each project's log."""

from typing import NamedTuple

from db.core.session import Session

_READER = "grouping"


class Backlog(NamedTuple):
    read_through: int
    last_seq: int


async def prefer_indexes(session: Session) -> None:
    """For this transaction, plans that stay right however far a project has outgrown the planner's statistics.

    A project that they don't know counts as one row, so any index that leads with the project looks as good as the
    primary key, and each look-up by id walks all of its reports. A generic plan assumes an average project.
    """
    await session.run_sql(
        "SELECT set_config('enable_seqscan', 'off', true), set_config('plan_cache_mode', 'force_generic_plan', true)"
    )


async def projects_behind(session: Session) -> list[int]:
    query = f"""
        SELECT project_id FROM event_heads h WHERE last_seq > coalesce(
            (SELECT read_through FROM event_readers WHERE project_id = h.project_id AND name = '{_READER}'), 0
        )
    """
    return await session.fetch_values(query)


async def claim_backlog(session: Session, project_id: int) -> Backlog | None:
    """Makes this transaction the only one that groups the project. None while another is.

    Nothing that holds the project's lock waits for this row, so it may be taken first.
    """
    claim = f"""
        SELECT read_through, last_seq FROM event_readers r JOIN event_heads USING (project_id)
        WHERE project_id = %s AND name = '{_READER}' FOR UPDATE OF r SKIP LOCKED
    """
    if rows := await session.fetch_all(claim, [project_id]):
        return Backlog(**rows[0])
    begin = f"""
        INSERT INTO event_readers (project_id, name) SELECT %(project)s, '{_READER}'
        WHERE NOT EXISTS (SELECT FROM event_readers WHERE project_id = %(project)s AND name = '{_READER}')
        ON CONFLICT DO NOTHING RETURNING project_id
    """
    has_begun = await session.fetch_values(begin, {"project": project_id})
    return await claim_backlog(session, project_id) if has_begun else None


async def mark_read(session: Session, project_id: int, through: int | None) -> None:
    """None stands for the whole log, and needs the project's lock."""
    query = f"""
        UPDATE event_readers SET read_through = coalesce(
            %(through)s::bigint, (SELECT last_seq FROM event_heads WHERE project_id = %(project)s)
        ) WHERE project_id = %(project)s AND name = '{_READER}'
    """
    await session.run_sql(query, {"project": project_id, "through": through})
