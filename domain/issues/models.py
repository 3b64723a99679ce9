"""Issues, each of which holds the reports of one problem, and the inputs that query and change them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar, Self
from uuid import UUID

from pydantic import AfterValidator, BaseModel, Field, model_validator

from domain.common.errors import InvalidInput
from domain.common.filters import Criteria, Exclusions, ToolNames, exclusions_of
from domain.common.inputs import AsText, Choice, Id, Input, Many, Text, Time
from domain.common.paging import PageNumber
from domain.feedback.differences import Difference
from domain.feedback.filters import Search
from domain.feedback.models import Category, FailureKind, Severity, StackFrame, Status, Symptom
from domain.feedback.triage import check_expected_note
from domain.issues.links import MAX_LINKS, Links
from domain.issues.releases import check_names_a_build

MAX_PUBLIC_NOTE = 2000
# A session is recent if it has reported within this many UTC days, counting today.
RECENT_DAYS = 7


class Issue(BaseModel):
    """The reports of one problem."""

    id: UUID = Field(description="A UUID.")
    title: str = Field(
        description="The owner's, else its most typical summary, else its first line or error. Untrusted text."
    )
    tool_name: str | None = Field(description="The tool that its first report named.")
    category: Category = Field(description="The category of its first report.")
    status: Status = Field(description="How far triage has come.")
    severity: Severity = Field(description="The highest among its reports.")
    count: int = Field(description="How many reports it has.")
    session_count: int = Field(description="How many distinct sessions those came from.")
    user_count: int = Field(description="How many distinct users, of the reports that have a `user_id`.")
    first_seen: datetime = Field(description="When its oldest report was received.")
    last_seen: datetime = Field(description="When its newest report was received.")
    regressed: bool = Field(description="Whether a report has reopened it since it was last resolved.")
    resolved_in_release: str | None = Field(
        description="The release with the fix. Reports from older ones do not reopen it."
    )
    public_note: str | None = Field(description="What any agent may read through `get_diagnostics`.")
    assignee: str | None = Field(None, description="Who works on it.")
    links: tuple[str, ...] = Field(
        (), description="The http and https addresses that the team has attached, such as a pull request's."
    )
    mistake: bool = Field(False, description="Whether all its reports are agents' mistakes in calling a tool.")
    mistake_count: int = Field(default=0, exclude=True)
    dismiss_until: datetime | None = Field(None, description="When it reopens, if it is dismissed until a date.")
    dismiss_forever: bool = Field(False, description="Whether it stays dismissed even if it escalates.")
    reports_following: bool = Field(
        False, description="Whether some of its reports have yet to follow its latest status, merge or unmerge."
    )
    # Unique and constant, so that ties in a sort never repeat or skip an issue.
    number: int = Field(default=0, exclude=True)


class IssueSort(Choice):
    """The order of a list of issues."""

    LAST_SEEN_DESC = "last_seen_desc", "The most recently reported first."
    COUNT_DESC = "count_desc", "The most reports first."
    SESSIONS_DESC = "sessions_desc", "The most sessions first."
    USERS_DESC = "users_desc", "The most users first."
    SEVERITY_DESC = "severity_desc", "The most severe first, then the most recently reported."
    RECENT_SESSIONS_DESC = (
        "recent_sessions_desc",
        f"The most sessions in the last {RECENT_DAYS} days first, then the most recently reported.",
    )


class IssueCriteria(Criteria):
    """Fields are ANDed; the values of a list are ORed."""

    status: Many[Status] | None = Field(None, description="Any of these statuses.")
    severity: Many[Severity] | None = Field(None, description="Any of these severities.")
    min_severity: Severity | None = Field(None, description="This severity or a higher one.")
    category: Many[Category] | None = Field(None, description="Any of these categories.")
    tool_name: Text | None = Field(None, description="This tool.")
    tool_names: ToolNames | None = Field(None, description="Any of these tools.")
    release: Text | None = Field(None, description="Has a report from this release.")
    user_id: Text | None = Field(None, description="Has a report from this user, by the plain id.")
    environment: Text | None = Field(None, description="Has a report from this environment.")
    client_type: Text | None = Field(None, description="Has a report from this client.")
    symptom: Many[Symptom] | None = Field(None, description="Has a report with any of these symptoms.")
    problem_key: Text | None = Field(None, description="Has a report with this key.")
    failure_kind: Many[FailureKind] | None = Field(None, description="Has a report of any of these kinds.")
    mistake: bool | None = Field(None, description="Mistakes are left out unless this, a kind, key or search is given.")
    assignee: Text | None = Field(None, description="This assignee.")
    assigned: bool | None = Field(None, description="Whether it has an assignee.")
    since: Time | None = Field(None, description="Has a report received at or after this time.")
    before: Time | None = Field(None, description="Has a report received before this time; with since, between them.")
    first_seen_since: Time | None = Field(None, description="New at or after this time.")
    last_seen_before: Time | None = Field(None, description="Not reported at or after this time.")
    resolved_since: Time | None = Field(None, description="Resolved at or after this time, and still is.")
    regressed: bool | None = Field(None, description="Whether it came back after being resolved.")
    search: Search | None = Field(
        None, description='Words of the title or a report. Takes "a phrase", or, -word and prefix*.'
    )


class IssueFilter(IssueCriteria):
    """Fields are ANDed; the values of a list are ORed."""

    not_: Annotated[Exclusions[IssueCriteria], exclusions_of(IssueCriteria)] | None = Field(
        None, alias="not", description="Leave out the issues that match any of these filters."
    )

    @classmethod
    def filter_fields(cls) -> frozenset[str]:
        return frozenset(IssueFilter.model_fields)

    @property
    def hides_mistakes(self) -> bool:
        """Mistakes would crowd out the server's own faults, so they match only a filter that looks for them."""
        is_named = any(exclusion.mistake is not None for exclusion in self.not_ or ())
        return not is_named and self.narrowed_by.isdisjoint({"mistake", "failure_kind", "problem_key", "search"})


class IssueQuery(PageNumber, IssueFilter):
    """A filter, a sort and a page number, as the flat arguments that REST and MCP take."""

    sort: IssueSort = Field(
        IssueSort.LAST_SEEN_DESC, description=f"The order of the list. Recent means the last {RECENT_DAYS} days."
    )


class IssueId(Input):
    id: Id = Field(description="The issue's id.")


class IssueFields(Input):
    """What the owner can change. An omitted field is kept."""

    clearable: ClassVar[frozenset[str]] = frozenset(
        {"title", "resolved_in_release", "public_note", "assignee", "links", "dismiss_until", "expected_public_note"}
    )
    reject_typos: ClassVar[bool] = True

    status: Status | None = Field(None, description="Passed on to the issue's new and acknowledged reports.")
    title: Text | None = Field(None, description="Null or empty goes back to the title that its reports give.")
    resolved_in_release: Annotated[Text, AfterValidator(check_names_a_build)] | None = Field(
        None, description="The release with the fix. Reports from older releases do not reopen the issue."
    )
    public_note: Annotated[str, Field(max_length=MAX_PUBLIC_NOTE), AsText] | None = Field(
        None, description="What any agent may read through get_diagnostics, such as a workaround. Empty clears it."
    )
    assignee: Text | None = Field(None, description="Who works on it, such as a user name. Empty clears it.")
    links: Links | None = Field(
        None, description=f"Replaces its links, such as a pull request's: {MAX_LINKS} http or https addresses at most."
    )
    dismiss_until: Time | None = Field(None, description="Dismiss it until this time, or until it escalates.")
    dismiss_forever: bool | None = Field(None, description="Dismiss it even if it spikes or gets a graver report.")
    expected_public_note: Annotated[str, Field(max_length=MAX_PUBLIC_NOTE), AsText] | None = Field(
        None, description="The note as you last read it, empty for none. If it has changed since, nothing changes."
    )

    def check_note(self, issue: Issue) -> None:
        check_expected_note(self, "expected_public_note", issue.public_note, self.public_note)

    @model_validator(mode="after")
    def _check_dismissal(self) -> Self:
        if self.dismiss_until and self.dismiss_forever:
            raise InvalidInput("Give either dismiss_until or dismiss_forever.", "dismiss_until")
        if self.dismiss_until and self.dismiss_until <= datetime.now(UTC):
            raise InvalidInput("dismiss_until must be in the future.", "dismiss_until")
        if (self.dismiss_until or self.dismiss_forever) and self.new_status is not Status.DISMISSED:
            field = "dismiss_until" if self.dismiss_until else "dismiss_forever"
            raise InvalidInput(f"{field} goes only with the status dismissed.", field)
        return self

    @property
    def new_status(self) -> Status | None:
        return self.status or (Status.DISMISSED if self.dismiss_until or self.dismiss_forever else None)

    def given_values(self) -> dict[str, Any]:
        """Return the texts and links that this sets or clears."""
        cleared = {"title": "", "resolved_in_release": None, "public_note": None, "assignee": None, "links": ()}
        return {name: getattr(self, name) or blank for name, blank in cleared.items() if name in self.model_fields_set}


class IssueUpdate(IssueFields, IssueId):
    """An omitted field is kept."""


class KnownIssue(BaseModel):
    """What any agent may read. Nothing in it was written by a reporter but the tool's name."""

    id: UUID = Field(description="The issue's id.")
    tool_name: str | None = Field(description="Its tool.")
    status: Status = Field(description="How far triage has come.")
    resolved_in_release: str | None = Field(description="The release with the fix.")
    public_note: str = Field(description="What the owner wants agents to know, such as a workaround.")


class ReleaseCount(BaseModel):
    release: str
    count: int


class ClientCount(BaseModel):
    client_type: str
    count: int


class EnvironmentCount(BaseModel):
    environment: str
    count: int


class Example(BaseModel):
    id: UUID
    description: str
    ticker: str | None
    release: str | None
    created_at: datetime
    observed_value: Any
    expected_value: Any
    differences: list[Difference]
    failure_kind: FailureKind | None
    stack: list[StackFrame] | None
    argument_types: dict[str, str] | None


class IssueBrief(Issue):
    """What it takes to start on a fix."""

    releases: list[ReleaseCount]
    clients: list[ClientCount]
    environments: list[EnvironmentCount]
    examples: list[Example]


class Grouping(BaseModel):
    """Why a report is in its issue."""

    rule: str = Field(description="The rule's name, such as `same_template`. Later versions may add rules.")
    explanation: str = Field(description="The rule, as a sentence.")
    rules_version: int = Field(description="The version of the rules that grouped the report.")
    matched_feedback_id: UUID | None = Field(description="A report with the wording that this one matched, if any.")


@dataclass(frozen=True, slots=True)
class IssueGrowth:
    """The effect of one batch of reports on an issue. Imported reports are not counted."""

    issue: Issue
    is_new: bool = False
    has_regressed: bool = False
    has_escalated: bool = False
    added: int = 0
    # The environments of the reports, and those that had never reported the issue. None stands for no environment.
    environments: tuple[str | None, ...] = ()
    new_in: tuple[str | None, ...] = ()
    # The environment of the report that made it regress or escalate.
    reopened_in: str | None = None
