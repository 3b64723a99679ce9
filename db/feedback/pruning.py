"""Removes bookkeeping that has outlived its use, a chunk at a time."""

from datetime import timedelta

from db.core.session import Session

# Background jobs that follow the log. One that has not started on a project yet still needs all of its events.
READERS = ["grouping"]


async def prune_events(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Needs the project's lock. Takes only from the start of the log, so that what remains has no hole."""
    query = """
        WITH oldest AS (
            SELECT seq, created_at FROM events WHERE project_id = %(project)s ORDER BY seq LIMIT %(limit)s
        ), bound AS (
            SELECT least(
                (SELECT max(seq) FROM oldest),
                (SELECT min(seq) - 1 FROM oldest WHERE created_at > now() - %(lifetime)s),
                (SELECT min(coalesce(r.read_through, 0)) FROM unnest(%(readers)s::text[]) AS reader
                 LEFT JOIN event_readers r ON r.project_id = %(project)s AND r.name = reader)
            ) AS seq
        ), pruned AS (
            DELETE FROM events WHERE project_id = %(project)s AND seq <= (SELECT seq FROM bound) RETURNING seq
        )
        UPDATE event_heads SET pruned_through = greatest(pruned_through, (SELECT max(seq) FROM pruned))
        WHERE project_id = %(project)s RETURNING (SELECT count(*) FROM pruned)
    """
    parameters = {"project": project_id, "lifetime": lifetime, "limit": limit, "readers": READERS}
    return int((await session.fetch_values(query, parameters))[0])


async def prune_idempotency_keys(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Needs the project's lock."""
    query = """
        DELETE FROM idempotency_keys WHERE project_id = %(project)s AND digest = ANY(ARRAY(
            SELECT digest FROM idempotency_keys
            WHERE project_id = %(project)s AND created_at < now() - %(lifetime)s LIMIT %(limit)s
        ))
    """
    cursor = await session.run_sql(query, {"project": project_id, "lifetime": lifetime, "limit": limit})
    return cursor.rowcount


async def prune_senders(session: Session, project_id: int) -> None:
    query = "DELETE FROM message_senders WHERE project_id = %s AND now() - interval '1 minute' > ALL(sent_at)"
    await session.run_sql(query, [project_id])
