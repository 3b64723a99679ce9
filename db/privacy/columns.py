"""Where text is stored. A test fails for a text, JSON or binary column that is not named here."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from db.tables.alerts import AlertRow, ReleaseAlertRow
from db.tables.calls import CallHourRow, CallLabelRow, CallRow, ToolHourRow
from db.tables.changes import IssueStateRow
from db.tables.events import EventRow
from db.tables.feedback import FeedbackCountRow, FeedbackHourRow, FeedbackRow, StatusChangeRow
from db.tables.issues import IssueActivityRow, IssueRow
from db.tables.merges import IssueMergeRow
from db.tables.messages import MessageRow
from domain.feedback.redaction import REDACTED_FIELDS


@dataclass(frozen=True, eq=False)
class TextTable:
    """A table whose texts an erasure reaches."""

    label: str
    row: Any
    # Texts from senders, which are redacted and scrubbed.
    sent: tuple[str, ...] = ()
    # Texts that are only redacted, because an address in them is there on purpose.
    written: tuple[str, ...] = ()
    # Texts that are neither, because that could make two ids equal.
    ids: tuple[str, ...] = ()
    # Whether it is a rollup, in which rows that come to have the same key are added up.
    is_rollup: bool = False
    # Tables with notes are read in short pages, since a note may have 100,000 characters.
    page_size: int = 2000

    @property
    def texts(self) -> tuple[str, ...]:
        return (*self.sent, *self.written, *self.ids)

    @property
    def key(self) -> list[str]:
        return [column.name for column in self.row.__table__.primary_key if column.name != "project_id"]

    @property
    def counts(self) -> list[str]:
        return [column.name for column in self.row.__table__.c if self.is_rollup and not column.primary_key]


_CALL_NAMES = ("tool_name", "release", "client_type", "environment")
_TRIAGE = ("title", "public_note", "resolved_in_release", "assignee", "links")

REPORTS = TextTable("reports", FeedbackRow, (*REDACTED_FIELDS, "repairs"))
CALLS = TextTable("calls", CallRow, (*_CALL_NAMES, "session_id"), ids=("id", "trace_id"))
MESSAGES = TextTable("messages", MessageRow, ("message", "name", "topic"), ("email",), page_size=200)
_STATUS_CHANGES = TextTable("status changes", StatusChangeRow, ("resolution_notes",), page_size=200)
_ISSUES = TextTable("issues", IssueRow, ("tool_name",), _TRIAGE, page_size=200)
_ACTIVITY = TextTable("comments and changes", IssueActivityRow, written=("text",), page_size=200)

# Reports are not among these, because so much is derived from them.
TEXT_TABLES = (
    CALLS,
    MESSAGES,
    _STATUS_CHANGES,
    _ISSUES,
    _ACTIVITY,
    TextTable("merged issues", IssueMergeRow, written=_TRIAGE[1:], page_size=200),
    TextTable("states saved for undo", IssueStateRow, written=_TRIAGE, page_size=200),
    TextTable("events", EventRow, written=("issue_before", "issue_after")),
    TextTable("hourly counts", CallHourRow, _CALL_NAMES, is_rollup=True),
    TextTable("hourly counts", ToolHourRow, ("tool_name", "environment"), is_rollup=True),
    TextTable("hourly counts", FeedbackHourRow, ("environment",), is_rollup=True),
    TextTable("counts", FeedbackCountRow, ("environment",), is_rollup=True),
    TextTable("hourly counts", CallLabelRow, ("name",)),
    TextTable("alerts", AlertRow, ("tools", "environment")),
    TextTable("alerts", ReleaseAlertRow, ("release", "tool_name", "environment")),
)
# In a JSON column of those tables, only members with these names hold text. The others hold choices and numbers.
NAME_MEMBERS = frozenset({*_CALL_NAMES, "assignee"})


def is_note(table: TextTable, row: Mapping[str, Any], changed: Collection[str]) -> bool:
    """Return whether these texts are ones that the team wrote, and not copies of others."""
    if table is _ISSUES:
        return any(name in _TRIAGE and (name != "title" or row["title_source"] is None) for name in changed)
    return table is _STATUS_CHANGES or (table is _ACTIVITY and row["kind"] == "comment")


# The other columns, by the reason for which an erasure leaves them. A star stands for all of a table's.
NO_PERSONAL_TEXT = {
    "Choices and names that the code sets": """
        alerts.kind call_labels.label calls.outcome changes.subject event_readers.name events.kind events.status_before
        events.status_after feedback_counts.category feedback_counts.severity feedback_counts.status
        changes.status changes.other_fields feedback_hours.severity issue_activity.kind issue_merges.rule
        issue_states.status_columns issues.category issues.severity issues.status issues.closing
        mcp_feedback.category mcp_feedback.failure_kind mcp_feedback.problem_symptom mcp_feedback.severity
        mcp_feedback.status pattern_members.rule set_aside_items.* status_history.status
    """,
    "Derived from reports, and rewritten or deleted with them": "feedback_search.* issue_tallies.* patterns.reading",
    "Hashes": "calls.user_hash erasures.* idempotency_keys.* mcp_feedback.user_hash",
    "Visitors' IP addresses, which are pruned within minutes": "message_senders.*",
    "The team's accounts, keys and settings, and which of them did what": """
        account_links.* alert_targets.* api_keys.* audit_log.* changes.changed_by dashboard_sessions.*
        issue_activity.author issues.propagation oauth_tokens.* people.* person_sessions.* projects.* removals.*
        repositories.* sign_in_attempts.* status_history.changed_by
    """,
    "Payments": """
        credit_ledger.* meter_outbox.* stripe_checkouts.* stripe_purchases.* stripe_reversals.* stripe_subscriptions.*
        x402_payments.*
    """,
    "Public chain data, and questions about it": """
        agent_events.* agents.* query_cache.* rating_tags.* ratings.* revocations.* sync_checkpoints.* sync_cursors.*
        tag_clients.* usage_logs.* validation_events.* validations.*
    """,
}
