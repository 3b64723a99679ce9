"""The webhook and Slack payloads of an alert."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from domain.alerts.models import Alert, AlertFormat, AlertKind
from domain.issues.models import Issue

_HEADLINES = {AlertKind.NEW: "New issue", AlertKind.REGRESSED: "Issue is back", AlertKind.SPIKING: "Issue is spiking"}
_MAX_CHAT_DIGEST_LINES = 10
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
        elif self.issues:
            data["issue"] = self._issue_json(self.issues[0][1])
        return {"type": self.alert.kind, "timestamp": self.alert.created_at, "data": data}

    def _issue_json(self, issue: Issue) -> dict[str, Any]:
        return issue.model_dump() | {"url": self._link(issue)}

    def _link(self, issue: Issue) -> str:
        return f"{self.public_url}/issues/{issue.id}"

    def _chat_text(self) -> str:
        project = escape_for_chat(self.project)
        if self.alert.kind is AlertKind.TEST:
            return f"Backchannel can reach this channel for the project {project}."
        lines = [self._chat_line(kind, issue) for kind, issue in self.issues[:_MAX_CHAT_DIGEST_LINES]]
        if self.alert.kind is not AlertKind.DIGEST:
            return f"[{project}] {lines[0]}"
        rest = len(self.issues) - len(lines)
        footer = [f"and {rest:,} more"] if rest else []
        return "\n".join([f"[{project}] {len(self.issues):,} alerts", *lines, *footer])

    def _chat_line(self, kind: AlertKind, issue: Issue) -> str:
        facts = [issue.severity, f"reports: {issue.count:,}", f"sessions: {issue.session_count:,}"]
        if issue.tool_name:
            facts.append(escape_for_chat(issue.tool_name))
        return f"<{self._link(issue)}|{_HEADLINES[kind]}> ({', '.join(facts)}): {escape_for_chat(issue.title)}"


def escape_for_chat(text: str) -> str:
    """Put untrusted text on one line, and escape it so that it cannot mention anyone or form a link."""
    return _LINK_TRIGGERS.sub("\\g<0>\u200b", " ".join(text.split())).translate(_ESCAPES)
