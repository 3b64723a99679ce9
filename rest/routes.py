"""The REST routes."""

from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from resolvers.calls.health import compare_releases, get_tool_health
from resolvers.calls.timeline import get_session_timeline
from resolvers.changes.undo import list_changes, undo_change
from resolvers.context import Services
from resolvers.diagnostics import get_diagnostics
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.read import get_feedback, list_feedback
from resolvers.feedback.summary import get_feedback_summary
from resolvers.feedback.triage import delete_feedback, update_feedback
from resolvers.issues.activity import comment_on_issue, list_issue_activity
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.merging import list_merged_issues, merge_issues, unmerge_issue
from resolvers.issues.read import get_issue, get_issue_brief, list_issues
from resolvers.issues.similar import list_similar_issues
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import accept_merge_suggestion, list_merge_suggestions, reject_merge_suggestion
from resolvers.issues.triage import update_issue
from rest import reputation, stripe
from rest.endpoints import also_under_v1, routes_for
from rest.intake import count_calls, submit_many, submit_one
from rest.openapi import openapi_document
from rest.operations import endpoint_for
from rest.otlp.route import export_traces
from transport.responses import json_response
from transport.subpath import path_prefix

# These do not depend on the settings.
ENDPOINTS = [
    *also_under_v1(
        submit_one,
        submit_many,
        endpoint_for("GET /api/feedback", list_feedback),
        endpoint_for("GET /api/feedback/summary", get_feedback_summary),
        endpoint_for("GET /api/feedback/breakdown", get_feedback_breakdown, "Breakdown"),
        endpoint_for("PATCH /api/feedback/bulk", bulk_update_feedback),
        endpoint_for("GET /api/feedback/{id}", get_feedback),
        endpoint_for("PATCH /api/feedback/{id}", update_feedback),
        endpoint_for("DELETE /api/feedback/{id}", delete_feedback),
        endpoint_for("GET /api/issues", list_issues),
        endpoint_for("PATCH /api/issues/bulk", bulk_update_issues),
        endpoint_for("POST /api/issues/merge", merge_issues),
        endpoint_for("POST /api/issues/split", split_issue),
        endpoint_for("GET /api/issues/suggestions", list_merge_suggestions, "Suggestions"),
        endpoint_for("POST /api/issues/suggestions/accept", accept_merge_suggestion),
        endpoint_for("POST /api/issues/suggestions/reject", reject_merge_suggestion, "Rejection"),
        endpoint_for("GET /api/issues/{id}", get_issue),
        endpoint_for("PATCH /api/issues/{id}", update_issue),
        endpoint_for("GET /api/issues/{id}/brief", get_issue_brief),
        endpoint_for("GET /api/issues/{id}/activity", list_issue_activity, "Activity"),
        endpoint_for("GET /api/issues/{id}/similar", list_similar_issues, "SimilarIssues"),
        endpoint_for("GET /api/issues/{id}/merged", list_merged_issues, "MergedIssues"),
        endpoint_for("POST /api/issues/{id}/comments", comment_on_issue),
        endpoint_for("POST /api/issues/{id}/unmerge", unmerge_issue),
        endpoint_for("GET /api/changes", list_changes, "RecentChanges"),
        endpoint_for("POST /api/changes/{id}/undo", undo_change),
    ),
    count_calls,
    export_traces,
    endpoint_for("GET /api/calls/health", get_tool_health, "ToolHealthList"),
    endpoint_for("GET /api/calls/compare", compare_releases, "ToolComparisonList"),
    endpoint_for("GET /api/calls/timeline", get_session_timeline, "Timeline"),
    endpoint_for("GET /api/diagnostics", get_diagnostics),
]


def routes(services: Services) -> list[BaseRoute]:
    endpoints = [*ENDPOINTS, *reputation.endpoints(services.policy), *stripe.endpoints(services.policy)]
    document = cache(lambda: openapi_document(endpoints))

    async def serve_document(request: Request) -> Response:
        prefix = path_prefix(request.scope)
        return json_response(document() | ({"servers": [{"url": prefix}]} if prefix else {}))

    return [*routes_for(services, endpoints), Route("/openapi.json", serve_document)]
