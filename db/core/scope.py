"""The one way in which a query is narrowed to a project."""

from typing import Any

import sqlalchemy
from sqlalchemy import ColumnElement, Integer, bindparam

# The subquery hides the id from the planner, which then assumes an average project. It would otherwise take a project
# that is newer than its statistics for one row, find every index equally good, and scan the project for each look-up.
PROJECT_SQL = "(SELECT %(project)s::int)"


def in_project(table: Any, project_id: int) -> ColumnElement[bool]:
    """Return the condition on a table class or an alias of one. Hand-written SQL compares with `PROJECT_SQL`."""
    condition: ColumnElement[bool] = (
        table.project_id == sqlalchemy.select(bindparam("project", project_id, Integer)).scalar_subquery()
    )
    return condition
