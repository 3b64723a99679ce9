"""Helpers that make bulk changes and undo them, and read the rows that they reach."""

import io
import json
from uuid import uuid4

from domain.transfer.rows import ReadOptions
from resolvers.feedback.transfer import import_feedback
from tests.issues.helpers import issue_of, rows

PATHS = {"reports": "/api/feedback/bulk", "issues": "/api/issues/bulk"}


def imported(project, reports):
    """Import the reports, wait until they are grouped, and return their ids."""
    reports = [{"id": str(uuid4()), "category": "observation", "description": "x", **each} for each in reports]

    async def work(ctx):
        file = io.BytesIO("\n".join(map(json.dumps, reports)).encode())
        assert sum([step.stored async for step in import_feedback(ctx, file, ReadOptions())]) == len(reports)

    project.run(work)
    issue_of(project, reports[-1]["id"])
    return [report["id"] for report in reports]


def try_bulk(project, subject, **body):
    return project.http.patch(PATHS[subject], json=body).json()


def bulk(project, subject, **body):
    result = try_bulk(project, subject, **body)
    assert "error" not in result, result
    return result


def undo(project, change):
    response = project.http.post(f"/api/changes/{change['change_id']}/undo")
    assert response.is_success, response.text
    return response.json()


def report_states(project):
    query = "SELECT id::text, status, resolution_notes FROM mcp_feedback WHERE project_id = %(project)s"
    return {id: tuple(state) for id, *state in rows(project, query)}


def issue_states(project):
    query = """
        SELECT id::text, status, regressed, resolved_in_release, public_note, assignee, title, links FROM issues
        WHERE project_id = %(project)s AND merged_into IS NULL
    """
    return {id: tuple(state) for id, *state in rows(project, query)}


def states(project):
    return report_states(project) | issue_states(project)
