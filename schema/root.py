"""The GraphQL schema. `python -m schema.root` prints the SDL.

Each field below is derived from an operation. The base classes hold the fields that are written by hand.
"""

import strawberry
from strawberry.schema.config import StrawberryConfig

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
from resolvers.diagnostics import get_diagnostics
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.bulk import bulk_delete_feedback, bulk_update_feedback
from resolvers.feedback.summary import get_feedback_summary, get_feedback_trend
from resolvers.feedback.triage import delete_feedback, update_feedback
from resolvers.issues.activity import comment_on_issue, delete_comment
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.merging import merge_issues, preview_merge, unmerge_issue
from resolvers.issues.read import get_issue, get_issue_breakdown
from resolvers.issues.repository import get_repository, set_repository
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import accept_merge_suggestion, list_merge_suggestions, reject_merge_suggestion
from resolvers.issues.triage import update_issue
from resolvers.issues.wishes import list_wishes
from resolvers.messages import delete_message
from resolvers.mistakes import list_tool_mistakes
from resolvers.privacy.erasure import erase_data
from resolvers.privacy.settings import get_project, update_project
from resolvers.reputation.overview import get_agent_overview, list_agents
from resolvers.reputation.query import as_operation
from resolvers.reputation.tools import TOOLS
from resolvers.weekly import get_weekly_summary
from schema.calls import HealthSubscriptions
from schema.common.declare import LOOKUP, TABLE_SCAN
from schema.common.enums import describe_enums
from schema.common.models import type_of
from schema.common.operations import field_for
from schema.common.scalars import SCALARS
from schema.feedback.intake import IntakeMutations
from schema.feedback.read import FeedbackQueries
from schema.feedback.stream import StreamSubscriptions
from schema.feedback.summary import SummarySubscriptions
from schema.issues.read import IssueQueries
from schema.issues.stream import IssueSubscriptions
from schema.messages import MessageMutations, MessageQueries
from schema.names import AuditConnection, BulkUpdate, IssueBulkResult, LedgerConnection, TimelineConnection
from schema.nodes import NodeQueries

# Besides its scan, a trend may have thousands of points.
_TREND = {"cost": 5000}

# These are nullable, so that an error in one does not null the results of others, which may have been paid for.
_REPUTATION = {tool.name: field_for(as_operation(tool), TABLE_SCAN, type_of(tool.result | None)) for tool in TOOLS}
ReputationQueries = strawberry.type(type("ReputationQueries", (), _REPUTATION))


@strawberry.type(
    description="Everything is read within the key's own project, and needs `read` unless it says otherwise."
)
class Query(NodeQueries, FeedbackQueries, IssueQueries, MessageQueries, ReputationQueries):  # type: ignore[misc,valid-type]
    viewer = field_for(get_viewer, {"cost": 1})
    diagnostics = field_for(get_diagnostics)
    project = field_for(get_project)
    projects = field_for(list_visible_projects)
    project_overviews = field_for(list_project_overviews, TABLE_SCAN)
    keys = field_for(list_keys)
    alert_rules = field_for(list_alert_rules)
    recognize_keys = field_for(recognize_keys)
    members = field_for(list_members)
    invitations = field_for(list_invitations)
    people = field_for(list_people)
    audit_log = field_for(list_audit_log, graphql_type=AuditConnection)

    feedback_summary = field_for(get_feedback_summary, TABLE_SCAN)
    feedback_trend = field_for(get_feedback_trend, _TREND)
    feedback_breakdown = field_for(get_feedback_breakdown, TABLE_SCAN)

    issue = field_for(get_issue, null_if_missing=True)
    issue_breakdown = field_for(get_issue_breakdown, TABLE_SCAN)
    weekly_summary = field_for(get_weekly_summary, _TREND)
    wishes = field_for(list_wishes, TABLE_SCAN)
    merge_preview = field_for(preview_merge, LOOKUP)
    merge_suggestions = field_for(list_merge_suggestions, LOOKUP)
    repository = field_for(get_repository)
    recent_changes = field_for(list_changes)

    tool_health = field_for(get_tool_health, TABLE_SCAN)
    span_arrivals = field_for(get_span_arrivals)
    call_trend = field_for(get_call_trend, _TREND)
    call_breakdown = field_for(get_call_breakdown, TABLE_SCAN)
    releases = field_for(list_releases, TABLE_SCAN)
    tool_mistakes = field_for(list_tool_mistakes, _TREND)
    compare_releases = field_for(compare_releases, TABLE_SCAN)
    session_timeline = field_for(get_session_timeline, graphql_type=TimelineConnection)

    agents = field_for(list_agents, TABLE_SCAN)
    agent_overview = field_for(get_agent_overview, TABLE_SCAN)

    billing = field_for(get_account)
    usage = field_for(get_usage, TABLE_SCAN)
    checkouts = field_for(list_checkouts)
    ledger = field_for(list_ledger, graphql_type=LedgerConnection)


@strawberry.type(description="A change is answered only after it has been committed.")
class Mutation(IntakeMutations, MessageMutations):
    update_feedback = field_for(update_feedback)
    bulk_update_feedback = field_for(bulk_update_feedback, TABLE_SCAN, BulkUpdate)
    bulk_delete_feedback = field_for(bulk_delete_feedback, TABLE_SCAN)
    delete_feedback = field_for(delete_feedback)

    update_issue = field_for(update_issue, TABLE_SCAN)
    bulk_update_issues = field_for(bulk_update_issues, TABLE_SCAN, IssueBulkResult)
    comment_on_issue = field_for(comment_on_issue)
    delete_comment = field_for(delete_comment)
    merge_issues = field_for(merge_issues, TABLE_SCAN)
    unmerge_issue = field_for(unmerge_issue, TABLE_SCAN)
    split_issue = field_for(split_issue, TABLE_SCAN)
    accept_merge_suggestion = field_for(accept_merge_suggestion, TABLE_SCAN)
    reject_merge_suggestion = field_for(reject_merge_suggestion)
    set_repository = field_for(set_repository)
    undo_change = field_for(undo_change, TABLE_SCAN)

    delete_message = field_for(delete_message)
    erase_data = field_for(erase_data, TABLE_SCAN)
    update_project = field_for(update_project)

    create_key = field_for(create_key)
    update_key = field_for(update_key)
    keep_key = field_for(keep_key)
    revoke_key = field_for(revoke_key)

    invite_member = field_for(invite_member)
    update_member = field_for(update_member)
    remove_member = field_for(remove_member)
    remove_person = field_for(remove_person)
    reset_person = field_for(reset_person)

    create_project = field_for(create_project)
    rename_project = field_for(rename_project)
    delete_project = field_for(delete_project)

    set_alert_rule = field_for(set_alert_rule, TABLE_SCAN)
    delete_alert_rule = field_for(delete_alert_rule)
    test_alert_rule = field_for(test_alert_rule, TABLE_SCAN)

    buy_credits = field_for(buy_credits, TABLE_SCAN)
    subscribe_by_card = field_for(subscribe_by_card, TABLE_SCAN)
    cancel_subscription = field_for(cancel_subscription, TABLE_SCAN)


@strawberry.type(description="Served over WebSockets, server-sent events and multipart HTTP. Each needs `read`.")
class Subscription(StreamSubscriptions, SummarySubscriptions, IssueSubscriptions, HealthSubscriptions):
    pass


SCHEMA = strawberry.Schema(Query, Mutation, Subscription, config=StrawberryConfig(scalar_map=SCALARS))
describe_enums(SCHEMA)

if __name__ == "__main__":
    print(SCHEMA)
