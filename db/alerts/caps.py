"""The daily cap on how many new issues one key's reports may alert on."""

from collections.abc import Sequence
from datetime import UTC, datetime

from sqlalchemy import update
from sqlmodel import col, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL, in_project
from db.core.session import Session
from db.tables.keys import KeyRow
from domain.alerts.routing import Subject

# The reports that have just joined are the newest, so the look-up ends early however large the issue is.
_SENDERS = f"""
    SELECT issue_id, environment, (
        SELECT key_id FROM mcp_feedback f WHERE f.project_id = {PROJECT_SQL} AND f.issue_id = given.issue_id
            AND f.environment IS NOT DISTINCT FROM given.environment ORDER BY created_at DESC, seq DESC LIMIT 1
    ) FROM {records(issue_id="uuid", environment="text")}
"""


async def count_against_caps(session: Session, project_id: int, new_issues: Sequence[Subject]) -> set[Subject]:
    """Count each issue against the key that has just brought it to an environment. Return those past the key's cap.

    Each environment counts, or a key could flood a channel by inventing their names.
    The caller must hold the project lock, which is what keeps the counts exact across processes.
    """
    capped = select(KeyRow).where(in_project(KeyRow, project_id), col(KeyRow.daily_alert_limit).is_not(None))
    if not new_issues or not (keys := (await session.exec(capped)).all()):
        return set()
    given = with_rows(project_id, (each._asdict() for each in new_issues))
    key_of = {Subject(id, name): key_id for id, name, key_id in await session.fetch_tuples(_SENDERS, given)}

    today, past_cap = datetime.now(UTC).date(), set[Subject]()
    for key in keys:
        if issues := [each for each in new_issues if key_of[each] == key.id]:
            earlier = key.issues_counted if key.counted_on == today else 0
            past_cap.update(issues[max((key.daily_alert_limit or 0) - earlier, 0) :])
            statement = update(KeyRow).where(in_project(KeyRow, project_id)).filter_by(id=key.id)
            await session.exec(statement.values(counted_on=today, issues_counted=earlier + len(issues)))
    return past_cap
