"""Parts of statements that take many rows or ids.

A subquery hides the length of the list, as `in_project` hides the project. Given a long list, the planner would scan
the whole project, which it takes to be of average size.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, any_, cast, literal, select
from sqlalchemy.dialects import postgresql

from db.core.scope import PROJECT_SQL, in_project

# Numbers issues and entries of activity. It is called under the project lock, so a project's follow commit order.
NEXT_NUMBER = "nextval('issue_numbers')"
# An array of the ids of the issue `i` and of those that were merged into it.
FAMILY_SQL = f"i.id || ARRAY(SELECT id FROM issues WHERE project_id = {PROJECT_SQL} AND merged_into = i.id)"


def in_ids(column: Any, ids: Iterable[object]) -> ColumnElement[bool]:
    array = ARRAY(column.type)
    condition: ColumnElement[bool] = column == any_(cast(select(literal(list(ids), array)).scalar_subquery(), array))
    return condition


def with_ids(table: Any, project_id: int, ids: Iterable[object]) -> ColumnElement[bool]:
    return in_project(table, project_id) & in_ids(table.id, ids)


def with_ids_sql(alias: str, id_type: str) -> str:
    """Return `with_ids` for hand-written SQL, which must pass the parameters `project` and `ids`."""
    return f"{alias}.project_id = {PROJECT_SQL} AND {alias}.id = ANY((SELECT %(ids)s::{id_type}[])::{id_type}[])"


def column_types(table: Any, *names: str) -> dict[str, str]:
    return {name: getattr(table, name).type.compile(postgresql.dialect()) for name in names}  # type: ignore[no-untyped-call, unused-ignore]
