"""Conditions that look rows up by a list of ids.

A subquery hides the length of the list, as `in_project` hides the project. Given a long list, the planner would scan
the whole project, which it takes to be of average size.
"""

from collections.abc import Iterable
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, any_, cast, literal, select


def in_ids(column: Any, ids: Iterable[object]) -> ColumnElement[bool]:
    array = ARRAY(column.type)
    condition: ColumnElement[bool] = column == any_(cast(select(literal(list(ids), array)).scalar_subquery(), array))
    return condition


def in_ids_sql(column: str, kind: str) -> str:
    """Return the same condition for hand-written SQL, which must pass the parameter `ids`."""
    return f"{column} = ANY((SELECT %(ids)s::{kind}[])::{kind}[])"
