"""What agents get wrong when they call a tool, and whether they recover."""

from datetime import timedelta
from typing import NamedTuple

from pydantic import BaseModel, Field

from domain.calls.health import CallFilter, Totals
from domain.calls.releases import Verdict, error_changes, verdict_of
from domain.common.fields import LargeCount
from domain.common.paging import Limit
from domain.feedback.breakdown import Bucket
from domain.issues.models import Issue

MAX_TRIED_NAMES = 10
MAX_RELEASES = 5
# Recovery is judged by this many of the latest sessions, which bounds its cost and is exact to a few percent.
SAMPLED_SESSIONS = 500


class MistakeQuery(Limit, CallFilter):
    pass


class ReleaseMistakes(BaseModel):
    """How often a mistake was made in one release."""

    release: str = Field(description="The release.")
    mistakes: LargeCount = Field(description="Its reports, with the repeats that the clients skipped.")
    calls: LargeCount = Field(description="The tool's counted calls, or all tools' if it has no tool.")

    @property
    def rate(self) -> float | None:
        return self.totals.errors / self.calls if self.calls else None

    @property
    def totals(self) -> Totals:
        # A server that counts no calls still reports its mistakes.
        return Totals(self.calls, min(self.mistakes, self.calls))


class ToolMistake(BaseModel):
    """One kind of mistake that agents make. The names in it are untrusted text."""

    issue: Issue = Field(description="The issue that holds its reports.")
    tool_name: str | None = Field(description="Null if agents called a tool that does not exist.")
    argument: str | None = Field(description="The argument that is most often at fault, if the client could tell.")
    sessions: int = Field(description="How many sessions made it.")
    tried_names: list[Bucket] = Field(description="The unknown argument or tool names that agents sent most.")
    recovery_rate: float | None = Field(
        description="Of the sessions whose calls are counted, the share whose next call of the tool succeeded."
    )
    releases: list[ReleaseMistakes] = Field(description=f"The {MAX_RELEASES} newest releases, newest first.")
    change: Verdict | None = Field(
        description="Of its rate in the newest release against the one before. Null unless both have counted calls."
    )


def latest_change(releases: list[ReleaseMistakes]) -> Verdict | None:
    if len(releases) < 2 or not (releases[0].calls and releases[1].calls):
        return None
    return verdict_of(list(error_changes({"": releases[1].totals}, {"": releases[0].totals}).values()))


class SessionOutcome(NamedTuple):
    """What became of one session after it first made a mistake."""

    age: timedelta
    reports: int
    has_calls: bool
    # This is None if it has not called the tool again.
    next_call_succeeded: bool | None


def recovery_rate(sessions: list[SessionOutcome]) -> float | None:
    counted = [session for session in sessions if session.has_calls]
    return sum(bool(session.next_call_succeeded) for session in counted) / len(counted) if counted else None


class UnrecoveredRule(NamedTuple):
    """A mistake alerts once most of the sessions that made it in the `window` have not recovered."""

    window: timedelta = timedelta(days=1)
    min_sessions: int = 5
    # A session that has not called again may still do so for this long.
    patience: timedelta = timedelta(minutes=1)
    # Without counted calls, the only sign is that a session keeps making the mistake.
    min_repeats: int = 3
    # Only a mistake that has been made this recently is checked.
    recent: timedelta = timedelta(hours=1)
    cooldown: timedelta = timedelta(days=7)

    def is_met(self, sessions: list[SessionOutcome]) -> bool:
        stuck = sum(map(self._is_stuck, sessions))
        return stuck >= self.min_sessions and 2 * stuck > len(sessions)

    def _is_stuck(self, session: SessionOutcome) -> bool:
        if not session.has_calls:
            return session.reports >= self.min_repeats
        return session.age > self.patience if session.next_call_succeeded is None else not session.next_call_succeeded
