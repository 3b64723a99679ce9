"""The REST routes."""

from functools import cache

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route

from resolvers.access.audit import list_audit_log
from resolvers.access.keys import create_key, get_viewer, keep_key, list_keys, recognize_keys, revoke_key, update_key
from resolvers.access.members import invite_member, list_invitations, list_members, remove_member, update_member
from resolvers.access.people import list_people, remove_person, reset_person
from resolvers.access.project_management import (
    create_project,
    delete_project,
    list_project_overviews,
    list_visible_projects,
    rename_project,
)
from resolvers.alerts.rules import delete_alert_rule, list_alert_rules, set_alert_rule, test_alert_rule
from resolvers.billing.credits import get_account, get_usage, list_ledger
from resolvers.billing.stripe import buy_credits, cancel_subscription, list_checkouts, subscribe_by_card
from resolvers.calls.health import compare_releases, get_tool_health
from resolvers.calls.spans import get_span_arrivals
from resolvers.calls.timeline import get_session_timeline
from resolvers.calls.trends import get_call_breakdown, get_call_trend, list_releases
from resolvers.changes.undo import list_changes, undo_change
from resolvers.context import Services
from resolvers.diagnostics import get_diagnostics
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.bulk import bulk_delete_feedback, bulk_update_feedback
from resolvers.feedback.read import get_feedback, get_feedback_history, list_feedback
from resolvers.feedback.summary import get_feedback_summary, get_feedback_trend
from resolvers.feedback.triage import delete_feedback, update_feedback
from resolvers.issues.activity import comment_on_issue, delete_comment, list_issue_activity
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.details import get_issue_details
from resolvers.issues.merging import list_merged_issues, merge_issues, preview_merge, unmerge_issue
from resolvers.issues.read import get_issue, get_issue_breakdown, get_issue_brief, get_issue_trend, list_issues
from resolvers.issues.repository import get_repository, set_repository
from resolvers.issues.similar import list_similar_feedback, list_similar_issues
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import accept_merge_suggestion, list_merge_suggestions, reject_merge_suggestion
from resolvers.issues.triage import update_issue
from resolvers.issues.wishes import list_wishes
from resolvers.messages import delete_message, list_messages
from resolvers.mistakes import list_tool_mistakes
from resolvers.privacy.erasure import erase_data
from resolvers.privacy.settings import get_project, update_project
from resolvers.reputation.overview import get_agent_overview, list_agents
from resolvers.weekly import get_weekly_summary
from rest import reputation, stripe
from rest.endpoints import also_under_v1, routes_for
from rest.intake import count_calls, leave_message, submit_many, submit_one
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
        endpoint_for("GET /api/feedback/trend", get_feedback_trend),
        endpoint_for("GET /api/feedback/breakdown", get_feedback_breakdown, "Breakdown"),
        endpoint_for("PATCH /api/feedback/bulk", bulk_update_feedback),
        endpoint_for("POST /api/feedback/bulk-delete", bulk_delete_feedback),
        endpoint_for("GET /api/feedback/{id}", get_feedback),
        endpoint_for("PATCH /api/feedback/{id}", update_feedback),
        endpoint_for("DELETE /api/feedback/{id}", delete_feedback),
        endpoint_for("GET /api/feedback/{id}/history", get_feedback_history),
        endpoint_for("GET /api/feedback/{id}/similar", list_similar_feedback),
        endpoint_for("GET /api/issues", list_issues),
        endpoint_for("GET /api/issues/breakdown", get_issue_breakdown),
        endpoint_for("PATCH /api/issues/bulk", bulk_update_issues),
        endpoint_for("GET /api/issues/merge", preview_merge),
        endpoint_for("POST /api/issues/merge", merge_issues),
        endpoint_for("POST /api/issues/split", split_issue),
        endpoint_for("GET /api/issues/suggestions", list_merge_suggestions, "Suggestions"),
        endpoint_for("POST /api/issues/suggestions/accept", accept_merge_suggestion),
        endpoint_for("POST /api/issues/suggestions/reject", reject_merge_suggestion, "Rejection"),
        endpoint_for("GET /api/issues/{id}", get_issue),
        endpoint_for("PATCH /api/issues/{id}", update_issue),
        endpoint_for("GET /api/issues/{id}/brief", get_issue_brief),
        endpoint_for("GET /api/issues/{id}/details", get_issue_details),
        endpoint_for("GET /api/issues/{id}/trend", get_issue_trend),
        endpoint_for("GET /api/issues/{id}/activity", list_issue_activity, "Activity"),
        endpoint_for("GET /api/issues/{id}/similar", list_similar_issues, "SimilarIssues"),
        endpoint_for("GET /api/issues/{id}/merged", list_merged_issues, "MergedIssues"),
        endpoint_for("POST /api/issues/{id}/comments", comment_on_issue),
        endpoint_for("POST /api/issues/{id}/unmerge", unmerge_issue),
        endpoint_for("DELETE /api/comments/{id}", delete_comment),
        endpoint_for("POST /api/erase", erase_data),
        endpoint_for("GET /api/project", get_project),
        endpoint_for("PATCH /api/project", update_project),
        endpoint_for("GET /api/changes", list_changes, "RecentChanges"),
        endpoint_for("POST /api/changes/{id}/undo", undo_change),
    ),
    leave_message,
    count_calls,
    export_traces,
    endpoint_for("GET /api/calls/health", get_tool_health, "ToolHealthList"),
    endpoint_for("GET /api/calls/spans", get_span_arrivals),
    endpoint_for("GET /api/calls/trend", get_call_trend),
    endpoint_for("GET /api/calls/breakdown", get_call_breakdown),
    endpoint_for("GET /api/calls/compare", compare_releases, "ToolComparisonList"),
    endpoint_for("GET /api/calls/timeline", get_session_timeline, "Timeline"),
    endpoint_for("GET /api/diagnostics", get_diagnostics),
    endpoint_for("GET /api/releases", list_releases),
    endpoint_for("GET /api/wishes", list_wishes),
    endpoint_for("GET /api/mistakes", list_tool_mistakes),
    endpoint_for("GET /api/projects", list_visible_projects),
    endpoint_for("POST /api/projects", create_project),
    endpoint_for("PATCH /api/projects/{name}", rename_project),
    endpoint_for("DELETE /api/projects/{name}", delete_project),
    endpoint_for("GET /api/project-overviews", list_project_overviews),
    endpoint_for("GET /api/weekly-summary", get_weekly_summary),
    endpoint_for("GET /api/alert-rules", list_alert_rules),
    endpoint_for("PUT /api/alert-rules/{name}", set_alert_rule),
    endpoint_for("DELETE /api/alert-rules/{name}", delete_alert_rule),
    endpoint_for("POST /api/alert-rules/{name}/test", test_alert_rule),
    endpoint_for("GET /api/repository", get_repository),
    endpoint_for("PUT /api/repository", set_repository),
    endpoint_for("GET /api/messages", list_messages),
    endpoint_for("DELETE /api/messages/{id}", delete_message),
    endpoint_for("GET /api/viewer", get_viewer),
    endpoint_for("GET /api/keys", list_keys),
    endpoint_for("POST /api/keys", create_key),
    endpoint_for("GET /api/keys/recognize", recognize_keys),
    endpoint_for("PATCH /api/keys/{id}", update_key),
    endpoint_for("DELETE /api/keys/{id}", revoke_key),
    endpoint_for("POST /api/keys/{id}/keep", keep_key),
    endpoint_for("GET /api/members", list_members),
    endpoint_for("PATCH /api/members/{email}", update_member),
    endpoint_for("DELETE /api/members/{email}", remove_member),
    endpoint_for("GET /api/invitations", list_invitations),
    endpoint_for("POST /api/invitations", invite_member),
    endpoint_for("GET /api/people", list_people),
    endpoint_for("DELETE /api/people/{email}", remove_person),
    endpoint_for("POST /api/people/{email}/reset", reset_person),
    endpoint_for("GET /api/audit", list_audit_log),
    endpoint_for("GET /api/agents", list_agents),
    endpoint_for("GET /api/agents/{agent_id}", get_agent_overview),
    endpoint_for("GET /api/billing", get_account),
    endpoint_for("GET /api/billing/usage", get_usage),
    endpoint_for("GET /api/billing/ledger", list_ledger),
    endpoint_for("GET /api/billing/checkouts", list_checkouts),
    endpoint_for("POST /api/billing/credits", buy_credits),
    endpoint_for("POST /api/billing/subscription", subscribe_by_card),
    endpoint_for("DELETE /api/billing/subscription", cancel_subscription),
]


def routes(services: Services) -> list[BaseRoute]:
    endpoints = [*ENDPOINTS, *reputation.endpoints(services.policy), *stripe.endpoints(services.policy)]
    document = cache(lambda: openapi_document(endpoints))

    async def serve_document(request: Request) -> Response:
        prefix = path_prefix(request.scope)
        return json_response(document() | ({"servers": [{"url": prefix}]} if prefix else {}))

    return [*routes_for(services, endpoints), Route("/openapi.json", serve_document)]
