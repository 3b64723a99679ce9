"""An alert in words, for Slack and for Apprise's services."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from domain.alerts.escaping import SLACK_ENTITIES, for_any_chat, for_plain_text, for_slack
from domain.alerts.models import Alert, AlertType, Envelope
from domain.alerts.payloads import AlertMessage
from domain.calls.health import CallStatistics
from domain.calls.regressions import ReleaseErrors, ToolRegression
from domain.calls.releases import ToolChange
from domain.issues.models import Issue
from domain.weekly import WeeklySummary, WorseTool

_HEADLINES: dict[str, str] = {
    AlertType.ISSUE_NEW: "New issue",
    AlertType.ISSUE_REGRESSED: "Issue is back",
    AlertType.ISSUE_ESCALATED: "Dismissed issue is back",
    AlertType.ISSUE_SPIKING: "Issue is spiking",
    AlertType.ISSUE_UNRECOVERED: "Agents are stuck on a mistake",
}
_MAX_LINES = 10


def slack_body(message: AlertMessage) -> dict[str, Any]:
    writer = _Writer(message, for_slack, lambda label, url: f"<{url.translate(SLACK_ENTITIES)}|{label}>")
    heading, lines = writer.write()
    # A single issue's line says all that its heading does.
    text = f"{writer.project} {lines[0]}" if message.alert.issue_id else "\n".join([heading, *lines])
    return {"text": text, "unfurl_links": False}


def title_and_text(message: AlertMessage, may_be_markup: bool) -> tuple[str, str]:
    escape = for_any_chat if may_be_markup else for_plain_text
    heading, lines = _Writer(message, escape, lambda label, url: f"{label} {url} ").write()
    return heading, "\n".join(lines)


class _Writer:
    """Every text of a reporter's goes through `escape`, and none begins a line, where more characters are markup."""

    def __init__(self, message: AlertMessage, escape: Callable[[str], str], link: Callable[[str, str], str]) -> None:
        self._message, self._escape, self._link = message, escape, link
        self.project = f"[{escape(message.project)}]"

    def write(self) -> tuple[str, Sequence[str]]:
        """Return a heading, which has no link, and the lines under it."""
        message, alert = self._message, self._message.alert
        where = self._where(alert)
        if alert.kind is Envelope.TEST:
            return f"{self.project} Test", ["Backchannel can reach this channel."]
        if message.summary:
            heading = f"{self.project} The week from {message.summary.week}{where}"
            return heading, [*self._summary(message.summary), self._link("Open the summary", message.summary_url)]
        if alert.tools:
            heading = f"{self.project} Release {self._escape(alert.tools[0].head.release)} is worse{where}"
            return heading, _first_of(list(map(self._regression, alert.tools)))
        lines = [self._issue(*each) for each in message.issues]
        if alert.kind is Envelope.DIGEST:
            return f"{self.project} {len(lines):,} alerts", _first_of(lines)
        return f"{self.project} {_HEADLINES[alert.kind]}{where}: {self._escape(message.issues[0][1].title)}", lines

    def _where(self, alert: Alert) -> str:
        return f" in {self._escape(alert.environment)}" if alert.environment else ""

    def _issue(self, alert: Alert, issue: Issue) -> str:
        facts = [issue.severity, f"reports: {issue.count:,}", f"sessions: {issue.session_count:,}"]
        if issue.tool_name:
            facts.append(self._escape(issue.tool_name))
        headline = self._link(_HEADLINES[alert.kind], self._message.issue_url(issue))
        return f"{headline}{self._where(alert)} ({', '.join(facts)}): {self._escape(issue.title)}"

    def _regression(self, tool: ToolRegression) -> str:
        compare = self._link("compare", self._message.comparison_url(tool))
        return f"{self._change(tool, f'in {self._escape(tool.base.release)}')} ({compare})"

    def _change(self, tool: ToolRegression | WorseTool, earlier: str) -> str:
        said = {
            ToolChange.MORE_ERRORS: f"fails {_error_rate(tool.head)}, against {_error_rate(tool.base)} {earlier}",
            ToolChange.SLOWER: f"is much slower than {earlier}",
            ToolChange.DROPPED: "is gone, but agents still call it",
        }
        return f"• {self._escape(tool.tool_name)} {', and '.join(said[change] for change in tool.changes)}"

    def _summary(self, summary: WeeklySummary) -> Iterator[str]:
        for name, section in (("New", summary.new), ("Back", summary.regressed), ("Resolved", summary.resolved)):
            yield f"{name}: {section.count:,}"
            yield from (f"• {self._escape(issue.title)}" for issue in section.issues)
        if summary.worse_tools:
            yield "Tools that got worse:"
            yield from (self._change(tool, "the week before") for tool in summary.worse_tools)
        for name, ranked in (("Top mistakes:", summary.mistakes), ("Top wishes:", summary.wishes)):
            if ranked:
                yield name
                yield from (f"• {self._escape(each.issue.title)} (sessions: {each.sessions:,})" for each in ranked)


def _first_of(lines: Sequence[str]) -> Sequence[str]:
    return [*lines[:_MAX_LINES], f"and {len(lines) - _MAX_LINES:,} more"] if len(lines) > _MAX_LINES else lines


def _error_rate(counts: ReleaseErrors | CallStatistics) -> str:
    return f"{counts.errors / max(counts.calls, 1):.1%} of {counts.calls:,} calls"
