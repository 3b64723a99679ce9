"""The translation of an issue filter into SQL, shared by lists, counts, bulk updates and streams."""

from collections.abc import Iterator, Sequence

from sqlalchemy import ColumnElement, DateTime, and_, cast, exists, func, literal_column, true
from sqlmodel import col, select

from db.core.scope import in_project
from db.core.session import Session
from db.issues.search import search_condition
from db.issues.tallies import of_kind
from db.privacy.users import user_hash_sql
from db.tables.feedback import FeedbackRow
from db.tables.issues import IssueRow, IssueTallyRow
from domain.feedback.models import Status
from domain.issues.models import IssueCriteria, IssueFilter

Condition = ColumnElement[bool]


async def filter_condition(session: Session, project_id: int, filter: IssueFilter) -> Condition:
    """Return the filter as a condition on `IssueRow`. Use it together with `in_project`."""

    async def matches(criteria: IssueCriteria) -> Condition:
        found = await search_condition(session, project_id, criteria.search) if criteria.search else true()
        return and_(*_of_triage(criteria), *_of_issue(criteria), *_of_reports(project_id, criteria), found)

    # A comparison with a missing value is null, and must not leave the issue out.
    kept = [(await matches(exclusion)).is_not(true()) for exclusion in filter.not_ or ()]
    return and_(await matches(filter), *kept)


def _of_triage(criteria: IssueCriteria) -> Iterator[Condition]:
    if criteria.status:
        yield col(IssueRow.status).in_(criteria.status)
    if criteria.severity:
        yield col(IssueRow.severity).in_(criteria.severity)
    if criteria.min_severity:
        yield col(IssueRow.severity).in_(criteria.min_severity.and_above())
    if criteria.resolved_since:
        yield col(IssueRow.status) == Status.RESOLVED
        yield cast(col(IssueRow.closing)["at"].astext, DateTime(timezone=True)) >= criteria.resolved_since
    if criteria.regressed is not None:
        yield col(IssueRow.regressed) == criteria.regressed
    if criteria.assignee:
        yield col(IssueRow.assignee) == criteria.assignee
    if criteria.assigned is not None:
        yield col(IssueRow.assignee).is_not(None) == criteria.assigned


def _of_issue(criteria: IssueCriteria) -> Iterator[Condition]:
    if criteria.category:
        yield col(IssueRow.category).in_(criteria.category)
    if criteria.mistake is not None:
        yield col(IssueRow.mistake) == criteria.mistake
    if criteria.tool_name:
        yield _has_tool([criteria.tool_name])
    if criteria.tool_names:
        yield _has_tool(criteria.tool_names)
    if criteria.since:
        yield col(IssueRow.last_seen) >= criteria.since
    if criteria.before:
        yield col(IssueRow.first_seen) < criteria.before
    if criteria.first_seen_since:
        yield col(IssueRow.first_seen) >= criteria.first_seen_since
    if criteria.last_seen_before:
        yield col(IssueRow.last_seen) < criteria.last_seen_before


def _has_tool(names: Sequence[str]) -> Condition:
    """Ignore a client's prefix, as grouping does. An issue has its first report's spelling of the name."""
    tool = col(IssueRow.tool_name)
    return tool.in_(names) | func.bare_tool_name(tool).in_(names)


def _has_report(project_id: int, condition: Condition) -> Condition:
    return col(IssueRow.id).in_(select(FeedbackRow.issue_id).where(in_project(FeedbackRow, project_id), condition))


def _of_reports(project_id: int, criteria: IssueCriteria) -> Iterator[Condition]:
    tallied = {
        "release": [criteria.release],
        "environment": [criteria.environment],
        "client": [criteria.client_type],
        "symptom": criteria.symptom or (),
        "failure_kind": criteria.failure_kind or (),
    }
    for kind, values in tallied.items():
        if any(values):
            ours = of_kind(project_id, kind), col(IssueTallyRow.issue_id) == IssueRow.id
            yield exists().where(*ours, col(IssueTallyRow.value).in_(values)).correlate_except(IssueTallyRow)
    if criteria.user_id:
        yield _has_report(project_id, col(FeedbackRow.user_hash) == literal_column(user_hash_sql(criteria.user_id)))
    if criteria.problem_key:
        yield _has_report(project_id, col(FeedbackRow.problem_key) == criteria.problem_key)
    if criteria.since and criteria.before:
        received = col(FeedbackRow.created_at) >= criteria.since, col(FeedbackRow.created_at) < criteria.before
        ours = in_project(FeedbackRow, project_id), col(FeedbackRow.issue_id) == IssueRow.id
        # The offset keeps this one index look-up for each issue. As a join, it could read every report in the range.
        yield select(true()).where(*ours, *received).correlate_except(FeedbackRow).offset(0).exists()
