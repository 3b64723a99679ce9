"""Parts of statements that take many rows or ids.

A subquery hides the length of the list, as `in_project` hides the project. Given a long list, the planner would scan
the whole project, which it takes to be of average size.
"""

from collections.abc import Iterable
from typing import Any
from uuid import UUID

from sqlalchemy import ARRAY, BigInteger, ColumnElement, Text, Uuid, any_, cast, func, literal, literal_column, select
from sqlalchemy.dialects import postgresql

from db.core.scope import PROJECT_SQL, in_project
from db.tables.issues import IssueRow

# Revisions are taken under the project lock, so within a project they follow commit order.
NEXT_REVISION = "nextval('issue_revisions')"
# `new_revision` for hand-written SQL: a CTE that reads the parameter `ids`, and the revision of `issues i`.
REVISIONS_SQL = f"revisions AS (SELECT jsonb_object_agg(id, {NEXT_REVISION}) FROM unnest(%(ids)s::uuid[]) AS id)"
NEW_REVISION_SQL = "((TABLE revisions) -> i.id::text)::bigint"


def in_ids(column: Any, ids: Iterable[object]) -> ColumnElement[bool]:
    array = ARRAY(column.type)
    condition: ColumnElement[bool] = column == any_(cast(select(literal(list(ids), array)).scalar_subquery(), array))
    return condition


def with_ids(table: Any, project_id: int, ids: Iterable[object]) -> ColumnElement[bool]:
    return in_project(table, project_id) & in_ids(table.id, ids)


def with_ids_sql(alias: str, id_type: str) -> str:
    """Return `with_ids` for hand-written SQL, which must pass the parameters `project` and `ids`."""
    return f"{alias}.project_id = {PROJECT_SQL} AND {alias}.id = ANY((SELECT %(ids)s::{id_type}[])::{id_type}[])"


def new_revision(ids: Iterable[UUID]) -> ColumnElement[int]:
    """Return the revision to set in an update of these issues. Citus allows `nextval` in a CTE, but not in SET."""
    id = func.unnest(literal(list(ids), ARRAY(Uuid))).column_valued()
    drawn = select(func.jsonb_object_agg(id, literal_column(NEXT_REVISION)).label("by_id")).cte()
    return cast(select(drawn.c.by_id).scalar_subquery().op("->")(cast(IssueRow.id, Text)), BigInteger)


def column_types(table: Any, *names: str) -> dict[str, str]:
    return {name: getattr(table, name).type.compile(postgresql.dialect()) for name in names}  # type: ignore[no-untyped-call, unused-ignore]
