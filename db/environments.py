"""The names of a project's environments, read from the counters of its reports and the labels of its calls."""

from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.tables.feedback import ALL_ENVIRONMENTS
from domain.calls.labels import Label

_NAMES = f"""
    (
        SELECT environment FROM feedback_counts WHERE project_id = {PROJECT_SQL} AND environment > '{ALL_ENVIRONMENTS}'
        GROUP BY 1 HAVING sum(reports) > 0 ORDER BY sum(reports) DESC, 1 LIMIT %(limit)s
    ) UNION (
        SELECT name FROM call_labels WHERE project_id = {PROJECT_SQL} AND label = '{Label.ENVIRONMENT}'
        ORDER BY used_on DESC, created_at LIMIT %(limit)s
    ) ORDER BY 1
"""


async def environment_names(session: Session, project_id: int, limit: int) -> list[str]:
    """Return up to `limit` names from each source."""
    return await session.fetch_values(_NAMES, {"project": project_id, "limit": limit})
