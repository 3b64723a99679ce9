"""Statements that derive issues' titles from their reports. A caller that writes must hold the project lock."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any
from uuid import UUID

from sqlmodel import col, select

from db.core.recordsets import records, with_rows
from db.core.scope import PROJECT_SQL
from db.core.session import Session
from db.issues.expressions import with_ids, with_ids_sql
from db.issues.observations import read_observations
from db.tables.issues import IssueRow
from domain.issues.titles import most_typical, title_of

# The most typical summary is chosen among this many reports from each end of an issue.
SAMPLED_FROM_EACH_END = 16

_END = f"""(
    SELECT id, created_at, seq, key_id, problem_summary, problem_key IS NOT NULL AS is_keyed FROM mcp_feedback
    WHERE project_id = {PROJECT_SQL} AND issue_id = i.id
    ORDER BY created_at {{0}}, seq {{0}} LIMIT {SAMPLED_FROM_EACH_END}
)"""
_SAMPLE = f"""
    SELECT i.id, f.id, f.key_id, f.problem_summary, f.is_keyed
    FROM issues i, LATERAL ({_END.format("ASC")} UNION {_END.format("DESC")}) f
    WHERE {with_ids_sql("i", "uuid")} AND (i.title_source IS NOT NULL OR %(replace_owners)s)
    ORDER BY f.created_at, f.seq
"""
_SOURCES = f"""
    SELECT title_source, id FROM issues i WHERE {with_ids_sql("i", "uuid")}
    AND id = (SELECT issue_id FROM mcp_feedback WHERE project_id = {PROJECT_SQL} AND id = i.title_source)
"""
_WRITE = f"""
    UPDATE issues i SET title = given.title, title_source = given.source
    FROM {records(id="uuid", source="uuid", title="text")} WHERE {with_ids_sql("i", "uuid")} AND i.id = given.id
    AND (i.title, i.title_source) IS DISTINCT FROM (given.title, given.source)
"""


async def read_renamed(session: Session, project_id: int, ids: Collection[UUID]) -> set[UUID]:
    query = select(IssueRow.id).where(with_ids(IssueRow, project_id, ids), col(IssueRow.title_source).is_(None))
    return set(await session.exec(query))


async def derive_titles(
    session: Session, project_id: int, ids: Collection[UUID], *, replace_owners: bool = True
) -> None:
    """Title each issue by its most typical summary, or else by its oldest report.

    Anyone who knows a `problem_key` can add any words to its issue. So an issue that a key began keeps its oldest
    report's title, and elsewhere a report with a key has no say. Anyone who has seen an error can repeat its text too,
    so only the API key that sent the oldest report has a say.
    """
    if not ids:
        return
    oldest: dict[UUID, UUID] = {}
    senders: dict[UUID, UUID | None] = {}
    begun_by_key: set[UUID] = set()
    summaries = defaultdict[UUID, list[tuple[str, UUID]]](list)
    parameters: dict[str, Any] = {"project": project_id, "ids": list(ids), "replace_owners": replace_owners}
    for issue_id, report_id, sender, summary, is_keyed in await session.fetch_tuples(_SAMPLE, parameters):
        if oldest.setdefault(issue_id, report_id) == report_id and is_keyed:
            begun_by_key.add(issue_id)
        is_first_sender = senders.setdefault(issue_id, sender) == sender
        if summary and is_first_sender and not is_keyed and issue_id not in begun_by_key:
            summaries[issue_id].append((summary, report_id))
    # An issue that a merge is still filling may have no report, and must not keep a deleted one's text.
    titles: dict[UUID, tuple[UUID | None, str]] = dict.fromkeys(ids if replace_owners else (), (None, ""))
    for issue_id, found in summaries.items():
        typical = most_typical([summary for summary, _ in found])
        titles[issue_id] = dict(reversed(found))[typical], title_of("", typical)
    if plain := {report_id: issue_id for issue_id, report_id in oldest.items() if issue_id not in summaries}:
        for report_id, report in (await read_observations(session, project_id, list(plain))).items():
            titles[plain[report_id]] = report_id, title_of(report.description, report.problem_summary)
    rows = ({"id": id, "source": source, "title": title} for id, (source, title) in titles.items())
    await session.run_sql(_WRITE, with_rows(project_id, rows) | {"ids": list(titles)})


async def restore_titles(session: Session, project_id: int, ids: Collection[UUID]) -> None:
    """Give issues whose titles are blank the ones that their source reports gave them, or else derive new ones."""
    if not ids:
        return
    sources = dict(await session.fetch_tuples(_SOURCES, {"project": project_id, "ids": list(ids)}))
    rows = (
        {"id": sources[id], "source": id, "title": title_of(report.description, report.problem_summary)}
        for id, report in (await read_observations(session, project_id, list(sources))).items()
    )
    await session.run_sql(_WRITE, with_rows(project_id, rows) | {"ids": list(ids)})
    await derive_titles(session, project_id, set(ids) - set(sources.values()))
