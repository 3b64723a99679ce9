"""Storing calls together with their rollups, and deleting expired calls."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from sqlalchemy import any_, func
from sqlmodel import col, delete, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_ROW_SQL, in_project
from db.core.session import Session
from db.tables.calls import CallRow
from domain.calls.histogram import DIGITS, GROWTH, MIN_DURATION_MS
from domain.calls.intake import FAILED, CallOutcome, NewCall
from domain.calls.labels import OVERFLOW, Label, Names

_FIELDS = ["user_hash" if name == "user_id" else name for name in NewCall.model_fields]
_TYPES = dict.fromkeys(_FIELDS, "text") | {"started_at": "timestamptz", "duration_ms": "float8"}
_TYPES |= {"weight": "int", "ancestor_span_id": "bigint", "span_ids": "bigint[]"}
_COLUMNS = ", ".join(_TYPES)
_BUCKET = f"ceil(ln(greatest(duration_ms / {MIN_DURATION_MS}, 1)) / ln({GROWTH}::float8))::int"
_LABELS = ", ".join(
    f"""CASE WHEN {label} = ANY(%({label})s::text[]) THEN '{OVERFLOW}' ELSE coalesce({label}, '') END
        COLLATE "C" AS {label}"""
    for label in Label
)
_FAILED = ", ".join(f"'{outcome}'" for outcome in FAILED)
_PROJECT_PARAMETER = "(SELECT %(project)s::int AS project_id) project"
# What a row that stands for `n` calls adds to each column of a rollup.
_AMOUNTS = {
    "calls": "n",
    "errors": f"n * (outcome IN ({_FAILED}))::int",
    "timeouts": f"n * (outcome = '{CallOutcome.TIMEOUT}')::int",
    "mistakes": f"n * (outcome = '{CallOutcome.MISTAKE}')::int",
    "calls_variance": "n * (n - 1::bigint)",
    "errors_variance": f"n * (n - 1::bigint) * (outcome IN ({_FAILED}))::int",
    "durations": f"(n || 'e' || {DIGITS} * {_BUCKET})::numeric",
}


def _add_to(table: str, key: str, project_row: str) -> str:
    return f"""
        INSERT INTO {table} AS t (project_id, {key}, {", ".join(_AMOUNTS)})
        SELECT project_id, {key}, {", ".join(f"sum({name})" for name in _AMOUNTS)} FROM {project_row}, counted
        GROUP BY project_id, {key} ORDER BY {key}
        ON CONFLICT (project_id, {key}) DO UPDATE
        SET {", ".join(f"{name} = t.{name} + excluded.{name}" for name in _AMOUNTS)}
    """


# Only the rows that were inserted reach the rollups, so a repeat is not counted.
# Two of these statements cannot deadlock, because both lock `calls`, then `call_hours`, then `tool_hours`, each in key
# order. That order holds since a sort reads all its input first, and Postgres runs the unread CTE `by_tool` last.
_STORE = f"""
    WITH stored AS (
        INSERT INTO calls (project_id, {_COLUMNS})
        SELECT %(project)s, {_COLUMNS} FROM {records(**_TYPES)} ORDER BY id COLLATE "C"
        ON CONFLICT DO NOTHING RETURNING *
    ), counted AS (
        SELECT date_bin('1 hour', started_at, 'epoch') AS hour, {_LABELS},
            {", ".join(f"{amount} AS {name}" for name, amount in _AMOUNTS.items())}
        FROM (SELECT *, coalesce(weight, 1) AS n FROM stored) weighted
    ), by_tool AS ({_add_to("tool_hours", "hour, tool_name, environment", PROJECT_ROW_SQL)})
    {_add_to("call_hours", "release, hour, tool_name, client_type, environment", _PROJECT_PARAMETER)}
"""


async def store_calls(session: Session, project_id: int, calls: Iterable[Mapping[str, Any]], overflow: Names) -> None:
    """Store and count the calls whose ids are new. The names in `overflow` are counted under `OVERFLOW`."""
    parameters = with_rows(project_id, calls) | {label.value: list(overflow[label]) for label in Label}
    await session.run_sql(_STORE, parameters, prepare=True)


async def prune_calls(session: Session, project_id: int, lifetime: timedelta, limit: int) -> int:
    """Delete up to `limit` expired calls, except those that another process is deleting. Rollups are kept."""
    calls, received_at = in_project(CallRow, project_id), col(CallRow.received_at)
    expired = select(CallRow.id).where(calls, received_at < func.now() - lifetime).order_by(received_at).limit(limit)
    ids = func.array(expired.with_for_update(skip_locked=True).scalar_subquery())
    return (await session.exec(delete(CallRow).where(calls, col(CallRow.id) == any_(ids)))).rowcount
