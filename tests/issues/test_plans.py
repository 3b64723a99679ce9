"""Grouping and issue look-ups read few rows, even in a project that is missing from the planner's statistics."""

import re
from functools import partial
from itertools import product
from string import ascii_lowercase

import pytest
from sqlalchemy import event

from db.feedback.write import insert_reports
from db.issues import listing, members, propagation, read, states, terms, titles, write
from db.issues.observations import read_facts
from db.migrations import migrate
from domain.common.identifiers import new_id
from domain.common.paging import Keyset
from domain.feedback.intake import NewReport, Submission
from domain.issues.models import IssueFields, IssueFilter, IssueSort
from domain.issues.states import Edited
from resolvers.issues.grouping import batch as grouping
from resolvers.issues.merging import begin_merge
from tests.support.projects import run_as_operator

ISSUES = 2000
BATCH = 10
TABLES = ("mcp_feedback", "events", "issues", "issue_tallies", "patterns", "pattern_keys", "pattern_members")
ROWS_READ = "SELECT relname, seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = ANY(%s)"
TOOLS = ["".join(letters) for letters in product(ascii_lowercase, repeat=3)]


async def insert(session, project_id, tools):
    submissions = [Submission.parse({"category": "observation", "description": "x", "tool_name": t}) for t in tools]
    await insert_reports(session, project_id, [NewReport(new_id(), each, "s", "client", []) for each in submissions])


async def fill(ctx, count):
    """Create issues of one report each, and return the facts of a few of those reports."""
    project_id = ctx.caller.project_id
    async with ctx.db.session() as session:
        await insert(session, project_id, TOOLS[:count])
        while await grouping.group_batch(ctx.db, project_id):
            pass
        ids = await session.fetch_values("SELECT id FROM mcp_feedback WHERE project_id = %s LIMIT 3", [project_id])
        return await read_facts(session, project_id, ids)


async def freeze_statistics(ctx):
    async with ctx.db.session() as session:
        for table in TABLES:
            await session.run_sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off); ANALYZE {table}")


@pytest.fixture(scope="module")
def unknown_project(new_database):
    migrate(url := new_database())
    run_as_operator(url, "known", partial(fill, count=200))
    run_as_operator(url, "known", freeze_statistics)
    return url, run_as_operator(url, "unknown", partial(fill, count=ISSUES))


async def rows_read(session):
    return dict(await session.fetch_tuples(ROWS_READ, [list(TABLES)]))


def tables_scanned(before, after):
    return {table: after[table] - before[table] for table in TABLES if after[table] - before[table] > ISSUES / 10}


def ids(reports):
    return [report.id for report in reports]


def page(sort=IssueSort.LAST_SEEN_DESC, **filter):
    return lambda db, project, _: listing.read_page(db, project, IssueFilter.parse(filter), sort, Keyset(5))


async def merge(db, project, reports):
    part, into, _ = (await read.get_issues(db, project, [report.issue_id for report in reports])).values()
    await begin_merge(db, project, [part], into, "owner")
    moving = await propagation.read_page(db, project, [part.id], None, closed_too=True)
    await write.move_to_patterns_issues(db, project, ids(moving))


async def resolve(db, project, reports):
    await states.apply_events(db, project, {each.issue_id: Edited(IssueFields(status="resolved")) for each in reports})
    await propagation.propagate_statuses(db, project, ids(reports))
    await propagation.finish_propagations(db, project, await propagation.find_pending(db, project))


OPERATIONS = {
    "get": lambda db, project, reports: read.get_issues(db, project, [report.issue_id for report in reports]),
    # Recent sessions are summed for every issue.
    **{sort.value: page(sort) for sort in IssueSort if sort is not IssueSort.RECENT_SESSIONS_DESC},
    "of a client": page(client_type="client"),
    "known": lambda db, project, _: read.read_known(db, project, 5),
    "releases": lambda db, project, reports: read.largest_tallies(db, project, reports[0].issue_id, "release", 5),
    "examples": lambda db, project, reports: read.read_example_candidates(db, project, reports[0].issue_id),
    "groupings": lambda db, project, reports: members.read_groupings(db, project, ids(reports)),
    "resolve": resolve,
    "issue terms": lambda db, project, reports: terms.read_issue_terms(db, project, reports[0].issue_id),
    "titles": lambda db, project, reports: titles.derive_titles(db, project, [reports[0].issue_id]),
    "merge": merge,
    "split": lambda db, project, reports: write.split_reports(db, project, reports[:1], reports[1].issue_id, None),
    "delete": lambda db, project, reports: write.remove_deleted_reports(db, project, reports),
}


@pytest.mark.parametrize("name", OPERATIONS)
def test_an_operation_on_a_few_issues_reads_few_rows(unknown_project, name):
    url, reports = unknown_project

    async def measure(ctx):
        async with ctx.db.transaction() as session:
            await session.run_sql("SAVEPOINT unchanged")
            before = await rows_read(session)
            await OPERATIONS[name](session, ctx.caller.project_id, reports)
            after = await rows_read(session)
            await session.run_sql("ROLLBACK TO unchanged")
        return tables_scanned(before, after)

    assert run_as_operator(url, "unknown", measure) == {}


def test_sorting_by_recent_sessions_does_not_compare_each_issue_with_every_other(new_database):
    migrate(url := new_database())

    async def explain(ctx):
        async with ctx.db.session() as session:
            for table in TABLES:
                await session.run_sql(f"ALTER TABLE {table} SET (autovacuum_enabled = off)")
        await fill(ctx, ISSUES)
        async with ctx.db.transaction() as session:
            sent, connection = [], (await session.connection()).sync_connection
            event.listen(connection, "before_cursor_execute", lambda *arguments: sent.append(arguments[2:4]), once=True)
            await page(IssueSort.RECENT_SESSIONS_DESC)(session, ctx.caller.project_id, None)
            [(statement, parameters)] = sent
            return "\n".join(await session.fetch_values(f"EXPLAIN ANALYZE {statement}", parameters))

    plan = run_as_operator(url, "never-analysed", explain)
    assert "issue_tallies" in plan
    assert sum(map(int, re.findall(r"Rows Removed by Join Filter: (\d+)", plan))) < ISSUES


def test_grouping_a_batch_reads_few_rows(unknown_project, monkeypatch):
    counts = []

    async def claim_backlog(session, *arguments, claim=grouping.claim_backlog):
        counts.append(await rows_read(session))
        return await claim(session, *arguments)

    async def mark_read(session, *arguments, mark=grouping.mark_read):
        await mark(session, *arguments)
        counts.append(await rows_read(session))

    async def group(ctx):
        async with ctx.db.session() as session:
            await insert(session, ctx.caller.project_id, TOOLS[ISSUES - BATCH : ISSUES + BATCH])
        await grouping.group_batch(ctx.db, ctx.caller.project_id)
        async with ctx.db.session() as session:
            return len(await read.matching_ids(session, ctx.caller.project_id, IssueFilter.parse({})))

    # The counters belong to the transaction, so they are read at its first statement and its last.
    monkeypatch.setattr(grouping, "claim_backlog", claim_backlog)
    monkeypatch.setattr(grouping, "mark_read", mark_read)
    assert run_as_operator(unknown_project[0], "unknown", group) == ISSUES + BATCH
    assert tables_scanned(*counts) == {}
