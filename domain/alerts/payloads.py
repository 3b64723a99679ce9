"""What an alert says, in each format."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from domain.alerts.models import Alert, AlertFormat, AlertKind
from domain.issues.models import Issue

_HEADLINES = {AlertKind.NEW: "New issue", AlertKind.REGRESSED: "Issue is back", AlertKind.SPIKING: "Issue is spiking"}
_LINES_IN_A_CHAT_DIGEST = 10
_ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# After these, a zero-width space stops chat programs from seeing a mention, a channel, a link or an address.
_WOULD_LINK = re.compile(r"[@#\]]|[:.](?=\S)")


@dataclass(frozen=True, slots=True)
class Notice:
    """An alert with the issues that it is about, as they are at delivery."""

    alert: Alert
    project: str
    public_url: str
    issues: Sequence[tuple[AlertKind, Issue]]

    def body(self, format: AlertFormat) -> dict[str, Any]:
        if format is AlertFormat.SLACK:
            return {"text": self._chat_text(), "unfurl_links": False}
        data: dict[str, Any] = {"project": self.project}
        if self.alert.kind is AlertKind.DIGEST:
            data["alerts"] = [{"type": kind, "issue": self._described(issue)} for kind, issue in self.issues]
        elif self.issues:
            data["issue"] = self._described(self.issues[0][1])
        return {"type": self.alert.kind, "timestamp": self.alert.created_at, "data": data}

    def _described(self, issue: Issue) -> dict[str, Any]:
        return issue.model_dump() | {"url": self._link(issue)}

    def _link(self, issue: Issue) -> str:
        return f"{self.public_url}/issues/{issue.id}"

    def _chat_text(self) -> str:
        project = inert(self.project)
        if self.alert.kind is AlertKind.TEST:
            return f"Backchannel can reach this channel for the project {project}."
        lines = [self._chat_line(kind, issue) for kind, issue in self.issues[:_LINES_IN_A_CHAT_DIGEST]]
        if self.alert.kind is not AlertKind.DIGEST:
            return f"[{project}] {lines[0]}"
        rest = len(self.issues) - len(lines)
        return "\n".join(
            [f"[{project}] {len(self.issues):,} alerts", *lines, *([f"and {rest:,} more"] if rest else [])]
        )

    def _chat_line(self, kind: AlertKind, issue: Issue) -> str:
        facts = [issue.severity, f"reports: {issue.count:,}", f"sessions: {issue.session_count:,}"]
        if issue.tool_name:
            facts.append(inert(issue.tool_name))
        return f"<{self._link(issue)}|{_HEADLINES[kind]}> ({', '.join(facts)}): {inert(issue.title)}"


def inert(text: str) -> str:
    """A reporter's text on one line, such that it can neither ping nor link."""
    return _WOULD_LINK.sub("\\g<0>\u200b", " ".join(text.split())).translate(_ESCAPES)
