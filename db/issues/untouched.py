"""The check that grouping makes before it merges an issue away."""

from uuid import UUID

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from domain.feedback.triage import SYSTEM

# The columns are checked as well as the activity, which was not recorded before data format 0017.
_IS_UNTOUCHED = f"""
    SELECT id FROM issues WHERE project_id = {PROJECT_SQL} AND id = %(issue)s
    AND status = 'new' AND title_source IS NOT NULL AND public_note IS NULL AND NOT regressed
    AND NOT EXISTS (
        SELECT FROM issue_activity WHERE project_id = {PROJECT_SQL} AND issue_id = %(issue)s AND author <> %(system)s
    ) AND NOT EXISTS (
        SELECT FROM mcp_feedback WHERE project_id = {PROJECT_SQL} AND issue_id = %(issue)s
        AND (status <> 'new' OR resolution_notes IS NOT NULL OR problem_key IS NOT NULL)
    )
"""


async def is_untouched(session: Session, project_id: int, issue_id: UUID) -> bool:
    """Return whether nobody has worked on the issue or its reports, and no `problem_key` defines it."""
    return bool(await session.fetch_tuples(_IS_UNTOUCHED, {"project": project_id, "issue": issue_id, "system": SYSTEM}))
