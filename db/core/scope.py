"""The one way in which a query is narrowed to a project.

A subquery hides the id from the planner, which then assumes an average project. If it saw the id of a project that is
newer than its statistics, it would expect one row, choose any index, and scan the whole project for each look-up.

A Citus coordinator has to see the id, to choose the shard. `routes_to_shards()` is true only there. It is declared
immutable, so the planner on each node keeps one arm of the CASE and drops the other.
"""

from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Integer, bindparam, case, func, select

PROJECT_SQL = "(CASE WHEN routes_to_shards() THEN %(project)s::int ELSE (SELECT %(project)s::int) END)"
# Chooses the shard for a scan that must not use an index on the project. It narrows nothing.
ROUTE_SQL = "(NOT routes_to_shards() OR project_id = %(project)s::int)"
# One row, from which an INSERT in a CTE takes its `project_id`. Citus then knows the shard in advance. With a constant
# there, it would copy the CTEs that the INSERT reads to every node. A main INSERT must use a constant, or Citus 13.2
# sends its CTEs to the shard with their table names unchanged.
PROJECT_ROW_SQL = "(SELECT project_id FROM event_heads WHERE project_id = %(project)s) project"


def in_project(table: Any, project_id: int) -> ColumnElement[bool]:
    """Return the condition on a table class or an alias of one. Hand-written SQL compares with `PROJECT_SQL`."""
    condition: ColumnElement[bool] = table.project_id == _project(project_id)
    return condition


@lru_cache(maxsize=1024)
def _project(project_id: int) -> ColumnElement[int]:
    project = bindparam("project", project_id, Integer)
    return case((func.routes_to_shards(), project), else_=select(project).scalar_subquery())
