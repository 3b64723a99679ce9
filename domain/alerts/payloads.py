"""The webhook and Slack payloads of an alert."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from domain.access.sessions import project_path
from domain.alerts.models import Alert, AlertFormat, AlertKind
from domain.calls.regressions import ReleaseErrors, ToolRegression
from domain.calls.releases import ToolChange
from domain.issues.models import Issue

_HEADLINES = {
    AlertKind.NEW: "New issue",
    AlertKind.REGRESSED: "Issue is back",
    AlertKind.ESCALATED: "Dismissed issue is back",
    AlertKind.SPIKING: "Issue is spiking",
    AlertKind.UNRECOVERED: "Agents are stuck on a mistake",
}
_MAX_CHAT_LINES = 10
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# A zero-width space after these characters stops chat apps from parsing a mention, channel or link.
_LINK_TRIGGERS = re.compile(r"[@#\]]|[:.](?=\S)")


@dataclass(frozen=True, slots=True)
class AlertMessage:
    """An alert together with the state of its issues at the time of delivery."""

    alert: Alert
    project: str
    public_url: str
    issues: Sequence[tuple[AlertKind, Issue]]

    def body(self, format: AlertFormat) -> dict[str, Any]:
        if format is AlertFormat.SLACK:
            return {"text": self._chat_text(), "unfurl_links": False}
        data: dict[str, Any] = {"project": self.project}
        if self.alert.kind is AlertKind.DIGEST:
            data["alerts"] = [{"type": kind, "issue": self._issue_json(issue)} for kind, issue in self.issues]
        elif self.alert.tools:
            data["release"] = self.alert.tools[0].head.release
            data["tools"] = [tool.model_dump() | {"url": self._comparison_link(tool)} for tool in self.alert.tools]
        elif self.issues:
            data["issue"] = self._issue_json(self.issues[0][1])
        return {"type": self.alert.kind, "timestamp": self.alert.created_at, "data": data}

    def _issue_json(self, issue: Issue) -> dict[str, Any]:
        return issue.model_dump() | {"url": self._link(issue)}

    def _link(self, issue: Issue) -> str:
        return f"{self.public_url}/issues/{issue.id}"

    def _comparison_link(self, tool: ToolRegression) -> str:
        releases = urlencode({"base": tool.base.release, "head": tool.head.release})
        return f"{self.public_url}{project_path(self.project)}/releases?{releases}"

    def _chat_text(self) -> str:
        project = escape_for_chat(self.project)
        if self.alert.kind is AlertKind.TEST:
            return f"Backchannel can reach this channel for the project {project}."
        if self.alert.tools:
            heading = f"[{project}] Release {escape_for_chat(self.alert.tools[0].head.release)} is worse"
            return _chat_list(heading, list(map(self._regression_line, self.alert.tools)))
        lines = [self._chat_line(kind, issue) for kind, issue in self.issues]
        if self.alert.kind is not AlertKind.DIGEST:
            return f"[{project}] {lines[0]}"
        return _chat_list(f"[{project}] {len(lines):,} alerts", lines)

    def _regression_line(self, tool: ToolRegression) -> str:
        changes = " and ".join(_describe_change(tool, change) for change in tool.changes)
        link = self._comparison_link(tool).translate(_ESCAPES)
        return f"{escape_for_chat(tool.tool_name)} {changes} (<{link}|compare>)"

    def _chat_line(self, kind: AlertKind, issue: Issue) -> str:
        facts = [issue.severity, f"reports: {issue.count:,}", f"sessions: {issue.session_count:,}"]
        if issue.tool_name:
            facts.append(escape_for_chat(issue.tool_name))
        return f"<{self._link(issue)}|{_HEADLINES[kind]}> ({', '.join(facts)}): {escape_for_chat(issue.title)}"


def _chat_list(heading: str, lines: Sequence[str]) -> str:
    shown = lines[:_MAX_CHAT_LINES]
    footer = [f"and {len(lines) - len(shown):,} more"] if len(lines) > len(shown) else []
    return "\n".join([heading, *shown, *footer])


def _describe_change(tool: ToolRegression, change: ToolChange) -> str:
    base = escape_for_chat(tool.base.release)
    if change is ToolChange.MORE_ERRORS:
        return f"fails {_error_rate(tool.head)}, against {_error_rate(tool.base)} in {base}"
    return f"is much slower than in {base}" if change is ToolChange.SLOWER else "is gone, but agents still call it"


def _error_rate(counts: ReleaseErrors) -> str:
    return f"{counts.errors / counts.calls:.1%} of {counts.calls:,} calls"


def escape_for_chat(text: str) -> str:
    """Put untrusted text on one line, and escape it so that it cannot mention anyone or form a link."""
    return _LINK_TRIGGERS.sub("\\g<0>\u200b", " ".join(text.split())).translate(_ESCAPES)
