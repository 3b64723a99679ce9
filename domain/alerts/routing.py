"""Which alerts a rule is told of.

A rule's `environment` is compared with the alert's own, since an issue spans environments. The rest of its filter is
about the issue, and the database answers that.
"""

from collections.abc import Container, Iterable, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from domain.alerts.models import AlertType, Target
from domain.common.tool_names import without_prefix
from domain.issues.models import IssueCriteria, IssueFilter, IssueGrowth

_ABOUT_CALLS = frozenset({"tool_name", "tool_names", "release"})


class Subject(NamedTuple):
    """An issue in one environment."""

    issue_id: UUID
    environment: str | None


class Cause(NamedTuple):
    """Something that has happened to an issue, and that a rule has not been told of."""

    type: AlertType
    issue_id: UUID
    environment: str | None

    @property
    def subject(self) -> Subject:
        return Subject(self.issue_id, self.environment)


def for_environment(filter: IssueFilter, environment: str | None) -> IssueFilter | None:
    """Return what the filter asks of an alert from this environment, or None if it takes none from there."""
    if not filter.narrowed_by:
        return filter
    criteria = dict(filter.criteria)
    exclusions = [dict(each) for each in criteria.pop("not", ())]
    exclusions = [each for each in exclusions if each.pop("environment", environment) == environment]
    if criteria.pop("environment", environment) != environment or {} in exclusions:
        return None
    return IssueFilter.parse(criteria | {"not": exclusions})


def covers_tool(filter: IssueFilter, environment: str | None, tool: str, release: str | None) -> bool:
    """Apply a filter to a tool's calls. Criteria that only an issue can meet, such as a severity, do not count."""

    def matches(criteria: IssueCriteria) -> bool:
        wanted = (criteria.tool_name and [criteria.tool_name], criteria.tool_names)
        has_tool = all(without_prefix(tool) in map(without_prefix, names) for names in wanted if names)
        return has_tool and criteria.release in (None, release)

    if (rest := for_environment(filter, environment)) is None:
        return False
    return matches(rest) and not any(matches(each) for each in rest.not_ or () if each.narrowed_by <= _ABOUT_CALLS)


def causes_of(growth: IssueGrowth) -> Iterator[Cause]:
    if growth.has_regressed:
        yield Cause(AlertType.ISSUE_REGRESSED, growth.issue.id, growth.reopened_in)
    if growth.has_escalated:
        yield Cause(AlertType.ISSUE_ESCALATED, growth.issue.id, growth.reopened_in)
    for environment in growth.new_in:
        yield Cause(AlertType.ISSUE_NEW, growth.issue.id, environment)


def chances(target: Target, causes: Iterable[Cause], activity: Sequence[IssueGrowth]) -> dict[Cause, list[Subject]]:
    """Map each cause that the rule wants to the environments whose new reports can bring its alert about.

    An issue is new in one environment. But it is reopened for all, so a rule hears of that with the first report from
    an environment that it takes.
    """
    reported = {each.issue.id: each.environments for each in activity}
    found: dict[Cause, list[Subject]] = {}
    for cause in filter(lambda cause: target.wants(cause.type), causes):
        own = [each for each in reported[cause.issue_id] if each == cause.environment]
        if cause.type is not AlertType.ISSUE_NEW:
            found[cause] = [Subject(cause.issue_id, each) for each in (*own, *reported[cause.issue_id])]
        elif for_environment(target.filter, cause.environment) is not None:
            found[cause] = [Subject(cause.issue_id, each) for each in own]
    return found


def decide(chances: dict[Cause, list[Subject]], matching: Container[Subject]) -> tuple[list[Cause], list[Cause]]:
    """Return the alerts to send, one at most for each subject, and the causes to hold until their issue matches."""
    due: dict[Subject, Cause] = {}
    held: dict[object, Cause] = {}
    # That an issue is back says more than that it has reached another environment.
    for cause in sorted(chances, key=lambda cause: cause.type is AlertType.ISSUE_NEW):
        if subject := next((each for each in chances[cause] if each in matching), None):
            due.setdefault(subject, cause._replace(environment=subject.environment))
        else:
            held.setdefault(cause if cause.type is AlertType.ISSUE_NEW else cause[:2], cause)
    return list(due.values()), list(held.values())
