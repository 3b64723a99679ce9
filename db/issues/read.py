"""Reading issues."""

from collections.abc import Collection, Sequence
from datetime import date, datetime
from typing import NamedTuple
from uuid import UUID

from db.core.session import Session
from db.feedback.filters import Bindings, literals, matching, web_search
from domain.feedback.filters import FeedbackFilter
from domain.issues.models import Issue, IssueFilter, IssueSort, KnownIssue, ReleaseCount

COLUMNS = ", ".join(f"i.{name}" for name in Issue.model_fields)
SORT_KEYS = {
    IssueSort.LAST_SEEN_DESC: "last_seen",
    IssueSort.COUNT_DESC: "count",
    IssueSort.SESSIONS_DESC: "session_count",
}

_LISTED = "issues i WHERE i.project_id = %(project)s AND i.merged_into IS NULL"
_TITLE_WORDS = "to_tsvector('simple', regexp_replace(i.title, '[[:punct:]]+', ' ', 'g'))"
_EXAMPLES_SOUGHT_AMONG = 200


class Sample(NamedTuple):
    """A report that might serve as an example."""

    id: UUID
    pattern_id: int
    text_digest: int
    has_expectation: bool


def issue_by_id(id: str, alias: str = "i") -> str:
    """A lateral join that always goes by the primary key."""
    return f"LATERAL (SELECT * FROM issues WHERE project_id = %(project)s AND id = {id} LIMIT 1) {alias}"


async def get_issues(session: Session, project_id: int, ids: Collection[UUID]) -> dict[UUID, Issue]:
    """By the id given, which may have been merged away."""
    query = f"""
        SELECT wanted, {COLUMNS} FROM unnest(%(ids)b::uuid[]) AS wanted,
            {issue_by_id("wanted", "named")}, {issue_by_id("coalesce(named.merged_into, named.id)")}
    """
    rows = await session.fetch_all(query, {"project": project_id, "ids": list(ids)})
    return {row["wanted"]: Issue.model_validate(row) for row in rows}


async def read_issues(
    session: Session,
    project_id: int,
    filter: IssueFilter,
    sort: IssueSort,
    *,
    limit: int,
    offset: int = 0,
    after: tuple[datetime | int, int] | None = None,
) -> list[Issue]:
    bindings = Bindings(project=project_id, limit=limit, offset=offset)
    key, condition = f"i.{SORT_KEYS[sort]}", _matching(filter, bindings)
    if after is not None:
        condition += f" AND ({key}, i.number) < ({bindings.bind(after[0])}, {bindings.bind(after[1])})"
    query = f"""
        SELECT {COLUMNS} FROM {_LISTED} AND {condition}
        ORDER BY {key} DESC, i.number DESC LIMIT %(limit)s OFFSET %(offset)s
    """
    return list(map(Issue.model_validate, await session.fetch_all(query, bindings)))


async def count_issues(session: Session, project_id: int, filter: IssueFilter) -> int:
    bindings = Bindings(project=project_id)
    query = f"SELECT count(*) FROM {_LISTED} AND {_matching(filter, bindings)}"
    return int((await session.fetch_all(query, bindings))[0]["count"])


async def latest_revision(session: Session, project_id: int) -> int:
    query = f"SELECT revision FROM {_LISTED} AND revision > 0 ORDER BY revision DESC LIMIT 1"
    return int(next(iter(await session.fetch_values(query, {"project": project_id})), 0))


async def read_changed(session: Session, project_id: int, after_revision: int, limit: int) -> list[Issue]:
    query = f"SELECT {COLUMNS} FROM {_LISTED} AND i.revision > %(after)s ORDER BY i.revision LIMIT {limit:d}"
    rows = await session.fetch_all(query, {"project": project_id, "after": after_revision})
    return list(map(Issue.model_validate, rows))


async def read_known(session: Session, project_id: int, limit: int) -> list[KnownIssue]:
    """Merging an issue away clears its note, so these are all survivors."""
    query = f"""
        SELECT {", ".join(KnownIssue.model_fields)} FROM issues
        WHERE project_id = %s AND public_note IS NOT NULL ORDER BY last_seen DESC LIMIT {limit:d}
    """
    return list(map(KnownIssue.model_validate, await session.fetch_all(query, [project_id])))


async def read_releases(session: Session, project_id: int, issue_id: UUID, limit: int) -> list[ReleaseCount]:
    query = """
        SELECT value AS release, reports AS count FROM issue_tallies
        WHERE project_id = %s AND issue_id = %s AND kind = 'release' ORDER BY reports DESC, value LIMIT %s
    """
    return list(map(ReleaseCount.model_validate, await session.fetch_all(query, [project_id, issue_id, limit])))


async def count_by_day(
    session: Session, project_id: int, ids: Sequence[UUID], since: date
) -> dict[tuple[UUID, date], int]:
    query = """
        SELECT issue_id, value, reports FROM issue_tallies
        WHERE project_id = %s AND issue_id = ANY(%b::uuid[]) AND kind = 'day' AND value >= %s
    """
    rows = await session.fetch_all(query, [project_id, list(ids), since.isoformat()])
    return {(row["issue_id"], date.fromisoformat(row["value"])): row["reports"] for row in rows}


async def reports_of(session: Session, project_id: int, issue_id: UUID, limit: int) -> list[UUID]:
    """The oldest that carry this very id, even if it has been merged away."""
    query = "SELECT id FROM mcp_feedback WHERE project_id = %s AND issue_id = %s ORDER BY created_at, seq LIMIT %s"
    rows = await session.fetch_all(query, [project_id, issue_id, limit])
    return [row["id"] for row in rows]


async def read_samples(session: Session, project_id: int, issue_id: UUID) -> list[Sample]:
    """Some of the issue's newest reports, and some of its oldest; newest first."""
    ends = " UNION ".join(
        f"""(
            SELECT id, seq, hashtext(left(description, 2000)) AS text_digest, expected_value IS NOT NULL AS expects
            FROM mcp_feedback WHERE project_id = %(project)s AND issue_id = %(issue)s
            ORDER BY created_at {order}, seq {order} LIMIT {_EXAMPLES_SOUGHT_AMONG}
        )"""
        for order in ("ASC", "DESC")
    )
    query = f"""
        SELECT id, (
            SELECT pattern_id FROM pattern_members WHERE project_id = %(project)s AND feedback_id = ends.id
        ), text_digest, expects FROM ({ends}) ends ORDER BY seq DESC
    """
    rows = await session.fetch_all(query, {"project": project_id, "issue": issue_id})
    return [Sample(*row.values()) for row in rows]


def _matching(filter: IssueFilter, bindings: Bindings) -> str:
    conditions = ["true"]
    if filter.status:
        conditions.append(f"i.status IN ({literals(filter.status)})")
    if filter.min_severity:
        conditions.append(f"i.severity IN ({literals(filter.min_severity.and_above())})")
    if filter.tool_name:
        conditions.append(f"i.tool_name = {bindings.bind(filter.tool_name)}")
    if filter.regressed is not None:
        conditions.append("i.regressed" if filter.regressed else "NOT i.regressed")
    if filter.search:
        # A title that the owner did not write is the start of a report.
        conditions.append(f"""(
            i.id IN (
                SELECT DISTINCT f.issue_id FROM mcp_feedback f WHERE f.project_id = %(project)s
                AND {matching(FeedbackFilter.parse({"search": filter.search}), bindings)}
            ) OR (
                i.title_source IS NULL
                AND {_TITLE_WORDS} @@ websearch_to_tsquery('simple', {bindings.bind(web_search(filter.search))})
            )
        )""")
    return " AND ".join(conditions)
