"""Finding the release in which an issue came back."""

from sqlalchemy import ColumnElement, func
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.tallies import of_kind
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueActivityRow, IssueTallyRow
from domain.feedback.models import UNRESOLVED, Status
from domain.issues.activity import ActivityKind
from domain.issues.models import Issue, ReleaseCount


async def read_regressing_release(session: Session, project_id: int, issue: Issue) -> ReleaseCount | None:
    """Return the release of the first open report since the fix. Those of older releases are closed on joining."""
    entry = IssueActivityRow

    def is_entry(kind: ActivityKind) -> tuple[ColumnElement[bool], ...]:
        return in_project(entry, project_id), col(entry.issue_id) == issue.id, col(entry.kind) == kind

    regression = select(func.max(entry.id)).where(*is_entry(ActivityKind.REGRESSED)).correlate(None).scalar_subquery()
    fixes = select(func.max(entry.created_at)).where(*is_entry(ActivityKind.STATUS), entry.text == Status.RESOLVED)
    fixed_at = (await session.exec(fixes.where(col(entry.id) < regression))).one()

    reports = select(FeedbackRow.release).where(
        in_project(FeedbackRow, project_id),
        FeedbackRow.issue_id == issue.id,
        FeedbackRow.created_at >= (fixed_at or issue.first_seen),
        col(FeedbackRow.status).in_(UNRESOLVED),
    )
    release = (await session.exec(reports.order_by(col(FeedbackRow.created_at), col(FeedbackRow.seq)).limit(1))).first()
    if release is None:
        return None
    tally = select(IssueTallyRow.reports).where(of_kind(project_id, "release"), IssueTallyRow.issue_id == issue.id)
    count = (await session.exec(tally.where(IssueTallyRow.value == release))).first()
    return ReleaseCount(release=release, count=count) if count else None
