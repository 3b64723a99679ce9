"""Helpers that submit reports, and read and change their issues."""

from collections import Counter, defaultdict
from datetime import UTC

from db.feedback.write import insert_reports
from db.issues.suggestions import suggest_merges
from domain.common.identifiers import new_id
from domain.feedback.intake import NewReport, Submission
from tests.support.servers import eventually

ISSUE = """
    id title toolName category status severity count sessionCount firstSeen lastSeen
    regressed resolvedInRelease publicNote
"""


def store(project, reports, imported=False):
    """Insert the reports in one commit, and return their ids."""
    made = [
        NewReport(
            new_id(), Submission.parse({"category": "observation", **each}), each.get("session_id", "s"), "test", []
        )
        for each in reports
    ]

    async def work(ctx):
        async with ctx.db.session() as session:
            await insert_reports(session, project.id, made, imported=imported)

    project.run(work)
    return [str(report.id) for report in made]


def issue_of(project, report_id):
    """Wait until the report is grouped, and return its issue's id."""
    return eventually(lambda: project.report(report_id)["issue_id"], timeout=90)


def grouped(project, description, **fields):
    """Submit a report, and return its id and its issue's."""
    report_id = project.submit(description, **fields)
    return report_id, issue_of(project, report_id)


def issue(project, issue_id):
    return project.graphql(f"query($id: ID!) {{ issue(id: $id) {{ {ISSUE} }} }}", id=issue_id)["issue"]


def issues(project, arguments="first: 100"):
    return project.graphql(f"{{ issues({arguments}) {{ nodes {{ {ISSUE} }} }} }}")["issues"]["nodes"]


def update(project, issue_id, arguments):
    return project.graphql(f'mutation {{ updateIssue(id: "{issue_id}", {arguments}) {{ {ISSUE} }} }}')["updateIssue"]


def merge(project, into, *ids):
    query = f"mutation($into: ID!, $ids: [ID!]!) {{ mergeIssues(into: $into, ids: $ids) {{ {ISSUE} }} }}"
    return project.graphql(query, into=into, ids=ids)["mergeIssues"]


def split(project, *ids):
    return project.graphql(f"mutation($ids: [ID!]!) {{ splitIssue(feedbackIds: $ids) {{ {ISSUE} }} }}", ids=ids)[
        "splitIssue"
    ]


def suggest(project, *pairs):
    async def work(ctx):
        async with ctx.db.session() as session:
            await suggest_merges(session, project.id, pairs)

    project.run(work)


def suggestions(project):
    found = project.graphql("{ mergeSuggestions { issue { id } other { id } score } }")["mergeSuggestions"]
    return [(each["issue"]["id"], each["other"]["id"], each["score"]) for each in found]


def error_of(project, query, scope="admin"):
    """Return the code and field of an operation's error."""
    body = project.http.post("/graphql", json={"query": query}, headers=project.auth(scope)).json()
    extensions = body["errors"][0]["extensions"]
    return extensions["code"], extensions.get("field")


def rows(project, query):
    return project.server.sql(query, {"project": project.id})


def assert_equals_a_recount(project):
    columns = (
        "issue_id, created_at, session_id, severity, release, client_type, problem_symptom, failure_kind, environment"
    )
    tallies, days = Counter(), defaultdict(Counter)
    for issue_id, at, *values in rows(project, f"SELECT {columns} FROM mcp_feedback WHERE project_id = %(project)s"):
        day = at.astimezone(UTC).date().isoformat()
        names = ("day", "session", "severity", "release", "client", "symptom", "failure_kind", "environment")
        kinds = zip(names, (day, *values), strict=True)
        tallies.update((issue_id, kind, value) for kind, value in kinds if value)
        days[issue_id, "session", values[0]][day] += 1
    tallies.update((issue_id, "last_day", max(its_days)) for (issue_id, _, _), its_days in days.items())
    kept = rows(
        project, "SELECT issue_id, kind, value, reports, days FROM issue_tallies WHERE project_id = %(project)s"
    )
    assert {row[:3]: row[3] for row in kept} == tallies
    assert {row[:3]: row[4] for row in kept if row[4] is not None} == days

    recount = """
        SELECT issue_id, count(*), count(DISTINCT session_id), (ARRAY['low', 'medium', 'high'])[max(severity_rank)],
            min(created_at), max(created_at), count(*) FILTER (WHERE failure_kind IN ('invalid_call', 'rejected_input'))
        FROM mcp_feedback WHERE project_id = %(project)s GROUP BY 1 ORDER BY 1
    """
    listed = """
        SELECT id, count, session_count, severity, first_seen, last_seen, mistake_count FROM issues
        WHERE project_id = %(project)s AND merged_into IS NULL ORDER BY 1
    """
    assert rows(project, listed) == rows(project, recount)

    through_patterns = """
        SELECT m.feedback_id, coalesce(i.merged_into, i.id) FROM patterns p
        LEFT JOIN pattern_members m ON (m.project_id, m.pattern_id) = (p.project_id, p.id)
        LEFT JOIN issues i ON (i.project_id, i.id) = (p.project_id, p.issue_id)
        WHERE p.project_id = %(project)s ORDER BY 1
    """
    direct = "SELECT id, issue_id FROM mcp_feedback WHERE project_id = %(project)s ORDER BY 1"
    assert rows(project, through_patterns) == rows(project, direct)
