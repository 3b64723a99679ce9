"""The tools with which an owner's agent reads and triages, each with its advice for a model and its size limit."""

from functools import partial
from typing import Any

from domain.common.paging import NumberedPage
from domain.feedback.filters import FeedbackFilter
from domain.feedback.models import Feedback
from domain.issues.details import IssueDetails
from domain.issues.models import MAX_PUBLIC_NOTE
from domain.messages import Message
from mcp_bridge.tools.base import Tool, tool_for
from mcp_bridge.tools.results import (
    MAX_LISTED_TEXT,
    Content,
    as_object,
    truncate_fields,
    truncate_items,
    truncate_records,
    within_size,
)
from mcp_bridge.tools.schemas import Advertised, briefly
from resolvers.calls.health import compare_releases, get_tool_health
from resolvers.calls.timeline import get_session_timeline
from resolvers.calls.trends import list_releases
from resolvers.changes.undo import list_changes, undo_change
from resolvers.feedback.breakdown import get_feedback_breakdown
from resolvers.feedback.bulk import bulk_update_feedback
from resolvers.feedback.read import get_feedback, list_feedback
from resolvers.feedback.summary import get_feedback_summary
from resolvers.feedback.triage import delete_feedback, update_feedback
from resolvers.issues.activity import comment_on_issue
from resolvers.issues.bulk import bulk_update_issues
from resolvers.issues.details import get_issue_details
from resolvers.issues.merging import merge_issues, unmerge_issue
from resolvers.issues.read import list_issues
from resolvers.issues.splitting import split_issue
from resolvers.issues.suggestions import list_merge_suggestions, reject_merge_suggestion
from resolvers.issues.triage import update_issue
from resolvers.issues.wishes import list_wishes
from resolvers.messages import list_messages
from resolvers.mistakes import list_tool_mistakes
from resolvers.operation import Operation

# No tool returns a stream cursor for `up_to`, a filter's status does for `expected_statuses`, and the rest take one id.
_NOT_FOR_BULK_TOOLS = ("up_to", "expected_statuses", "title", "links", "expected_notes", "expected_public_note")


def _fit_report(report: Feedback) -> Content:
    return within_size(partial(truncate_fields, as_object(report)))


def _fit_issue(details: IssueDetails) -> Content:
    return within_size(partial(truncate_records, details, own_length=MAX_PUBLIC_NOTE), MAX_LISTED_TEXT)


def _fit_messages(page: NumberedPage[Message]) -> Content:
    # No tool gets a message by its id, so a page of one is how to read a long one.
    return page if page.per_page == 1 else truncate_items(page)


def _fit_timeline(page: dict[str, Any]) -> Content:
    entries = map(as_object, page["items"])
    return page | {
        "items": [each | {"feedback": each["feedback"] and truncate_fields(each["feedback"])} for each in entries]
    }


def _bulk_tool(operation: Operation[..., Any], title: str, list_tool: str, single: Operation[..., Any]) -> Tool:
    advice = f"A filter is as in {list_tool}. Try it there, and pass its total as expected_count."
    arguments = {
        name: f"As in {single.name}." if name in single.input.model_fields else None
        for name in operation.input.model_fields
        if name not in _NOT_FOR_BULK_TOOLS
    }
    arguments["dry_run"] = "Only count what would change."
    return tool_for(operation, title, advice, arguments=arguments, untrusted=False)


_SAME_FILTERS = "The filters are those of list_feedback."
_FILTERS: Advertised = briefly(FeedbackFilter)

TOOLS = [
    tool_for(list_feedback, "List reports", "Long values are cut; get_feedback has more.", shorten=truncate_items),
    tool_for(get_feedback, "Get a report", shorten=_fit_report, offers_whole=True),
    tool_for(get_feedback_summary, "Count reports", _SAME_FILTERS, arguments=_FILTERS, untrusted=False),
    tool_for(
        get_feedback_breakdown,
        "Count reports by a field",
        _SAME_FILTERS,
        arguments={"by": None, "first": None, **_FILTERS},
    ),
    tool_for(update_feedback, "Update a report", shorten=_fit_report),
    _bulk_tool(bulk_update_feedback, "Update many reports", "list_feedback", update_feedback),
    tool_for(delete_feedback, "Delete a report", "To keep it, dismiss it instead.", untrusted=False),
    tool_for(
        list_issues,
        "List issues",
        "Start here. sessions_desc and users_desc sort by reach.",
        shorten=truncate_items,
    ),
    tool_for(
        get_issue_details,
        "Get an issue",
        "list_feedback with issue_id has all its reports.",
        name="get_issue",
        shorten=_fit_issue,
        offers_whole=True,
    ),
    tool_for(update_issue, "Update an issue", "A resolved issue reopens if it is reported again."),
    _bulk_tool(bulk_update_issues, "Update many issues", "list_issues", update_issue),
    tool_for(comment_on_issue, "Comment on an issue", "To tell them of a workaround, set the issue's public_note."),
    tool_for(
        list_merge_suggestions,
        "List suggested merges",
        "Merge a pair if one fix would end both, or else reject it.",
    ),
    tool_for(reject_merge_suggestion, "Reject a suggested merge", untrusted=False),
    tool_for(merge_issues, "Merge issues", "unmerge_issue undoes it."),
    tool_for(unmerge_issue, "Undo a merge", "get_issue lists those ids under `merged`."),
    tool_for(
        split_issue,
        "Split an issue",
        "A filter is as in list_feedback, with an issue_id. Try it there first.",
    ),
    tool_for(
        list_tool_mistakes,
        "List agents' mistakes",
        arguments=dict.fromkeys(["since", "tool_name", "environment", "first"]),
    ),
    tool_for(list_wishes, "List wishes"),
    tool_for(list_changes, "List bulk changes", untrusted=False),
    tool_for(undo_change, "Undo a bulk change", untrusted=False),
    tool_for(get_tool_health, "Get the tools' health"),
    tool_for(list_releases, "List releases", arguments=dict.fromkeys(["since", "tool_name", "environment"])),
    tool_for(compare_releases, "Compare two releases"),
    tool_for(
        get_session_timeline,
        "Get a session's timeline",
        arguments=dict.fromkeys(["id", "first", "after"]),
        shorten=_fit_timeline,
    ),
    tool_for(
        list_messages, "List visitors' messages", "Long ones are cut, unless per_page is 1.", shorten=_fit_messages
    ),
]
