"""Statements that keep the statuses of issues and of their reports in agreement. Callers hold the project lock."""

from typing import Any

from sqlalchemy import func
from sqlmodel import col

from db.tables.issues import IssueRow
from domain.feedback.models import UNRESOLVED, Status

NO_PENDING_STATUS = dict.fromkeys(["passing_status", "passing_through", "passing_by", "passing_from"])


def status_columns(status: Status, last_seq: int) -> dict[str, Any]:
    """Return the columns to set when the owner gives an issue another status."""
    columns: dict[str, Any] = {"status": status, "auto_closed_seq": None}
    columns["resolved_seq"] = last_seq if status is Status.RESOLVED else None
    if status in UNRESOLVED:
        return columns
    # Reports that an interrupted reopening has not reached still count as closed with the issue.
    closed_seq = func.coalesce(col(IssueRow.closed_seq), col(IssueRow.passing_from), last_seq)
    return columns | {"regressed": False, "closed_seq": closed_seq, "passing_from": None}
