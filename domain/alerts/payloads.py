"""What an alert is about at the time of delivery, and its JSON."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from domain.access.sessions import project_path
from domain.alerts.models import Alert, Envelope
from domain.calls.regressions import ToolRegression
from domain.issues.models import Issue
from domain.weekly import WeeklySummary


@dataclass(frozen=True, slots=True)
class AlertMessage:
    alert: Alert
    project: str
    public_url: str
    # The alert with its issue or, for a digest, each alert that it stands for.
    issues: Sequence[tuple[Alert, Issue]] = ()
    summary: WeeklySummary | None = None

    @property
    def has_content(self) -> bool:
        """False once its issues are deleted, and for a week in which nothing happened."""
        return bool(self.issues or self.alert.tools or (self.summary and not self.summary.is_empty))

    def as_json(self) -> dict[str, Any]:
        data: dict[str, Any] = {"project": self.project, "environment": self.alert.environment}
        if self.alert.kind is Envelope.DIGEST:
            data["alerts"] = [
                {"type": alert.kind, "environment": alert.environment, "issue": self._issue_json(issue)}
                for alert, issue in self.issues
            ]
        elif self.alert.tools:
            data["release"] = self.alert.tools[0].head.release
            data["tools"] = [tool.model_dump() | {"url": self.comparison_url(tool)} for tool in self.alert.tools]
        elif self.summary:
            data["summary"] = self.summary.model_dump() | {"url": self.summary_url}
        elif self.issues:
            data["issue"] = self._issue_json(self.issues[0][1])
        return {"type": self.alert.kind, "timestamp": self.alert.created_at, "data": data}

    def issue_url(self, issue: Issue) -> str:
        return f"{self.public_url}/issues/{issue.id}"

    def comparison_url(self, tool: ToolRegression) -> str:
        return self._page("releases", base=tool.base.release, head=tool.head.release)

    @property
    def summary_url(self) -> str:
        return self._page("", week=self.alert.week)

    def _page(self, path: str, **query: object) -> str:
        query |= {"environment": self.alert.environment} if self.alert.environment else {}
        return f"{self.public_url}{project_path(self.project)}/{path}?{urlencode(query)}"

    def _issue_json(self, issue: Issue) -> dict[str, Any]:
        return issue.model_dump() | {"url": self.issue_url(issue)}
