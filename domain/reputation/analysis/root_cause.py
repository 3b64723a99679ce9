"""Tier 3: why an agent's mean score fell."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from itertools import accumulate

from domain.reputation.analysis.decomposition import Component, Decomposition, decompose, with_segments
from domain.reputation.analysis.segment_search import CauseKind, Group
from domain.reputation.arguments import RootCauseQuery
from domain.reputation.periods import DAY, date_text
from domain.reputation.results import Narrated, PeriodAnswer, Ratio, Result, Tenths, about, shares
from domain.reputation.scores import Agent, Score, mean, pluralize, quoted
from domain.reputation.summary import ExcludedRatings

_ADVICE = {
    CauseKind.CLIENT: "Look into the dealings with client {subject}; analyzeDispute weighs its ratings one by one.",
    CauseKind.TAG: "Review what changed in the work tagged {subject}.",
    CauseKind.TIME: "Check the logs, releases and dependencies of {subject}.",
    CauseKind.SEGMENT: "Compare what {subject} clients ask for and get with the other clients.",
    CauseKind.GENERAL: "Look for a change that reached every client and kind of work, such as a release or a price.",
}


class RootCause(Result):
    """A group of scores that pulled the mean down by more than chance explains."""

    factor: str = about("The cause, in a few words.")
    kind: CauseKind = about("What the scores have in common.")
    subject: str | None = about("The client's address, the tag, the segment, or the date or dates; null if general.")
    contribution: Ratio = about("Its share of the fall.")
    points: Tenths = about("By how many points it moved the mean.")
    p_value: float = about("An upper bound on the chance that noise makes any group stand out as much.")
    evidence: list[str] = about("The figures behind it.")


class TimelineEntry(Result):
    """A day that matters to the change."""

    date: str = about("The UTC date.")
    event: str = about("What happened.")
    correlation: str = about("The cause or the figures that go with it.")


class RootCauses(Result):
    """The causes of a fall. Their contributions and `unexplained` add up to 1."""

    summary: str = about("The findings in prose.")
    primary_cause: RootCause | None = about("The greatest cause; null above the threshold, or if chance explains all.")
    secondary_causes: list[RootCause] = about("The other causes, greatest first.")
    unexplained: Ratio | None = about("The share of the fall that no cause accounts for; null if none was sought.")
    timeline: list[TimelineEntry] = about("Oldest first.")
    recommendations: list[str] = about("What to look into, for each cause.")


class RootCauseAnalysis(Narrated, PeriodAnswer):
    """How an agent's mean score changed since the period before, and why."""

    score_change: Tenths = about("The period's mean less the mean of the period before.")
    previous_score: Tenths = about("The mean of the period before.")
    current_score: Tenths = about("The period's mean.")
    analysis: RootCauses = about("The causes.")
    excluded: ExcludedRatings = about("What was left out of the period, and why.")


def _subject(group: Group) -> str:
    if group.kind is not CauseKind.TIME:
        return group.name
    first, last = date_text(group.days[0] * DAY), date_text(group.days[-1] * DAY)
    return first if first == last else f"{first} to {last}"


def _subject_in_prose(group: Group) -> str:
    return quoted(group.name) if group.kind in (CauseKind.CLIENT, CauseKind.TAG) else _subject(group)


def _factor(component: Component, parts: Decomposition) -> str:
    subject = _subject_in_prose(component.group)
    match component.group.kind:
        case CauseKind.GENERAL:
            return "A general fall, not confined to any client, tag or days"
        case CauseKind.TIME:
            return f"Low scores {'on' if len(component.group.days) == 1 else 'from'} {subject}"
        case CauseKind.CLIENT:
            which = f"from client {subject}"
        case CauseKind.TAG:
            which = f"tagged {subject}"
        case CauseKind.SEGMENT:
            which = f"from {subject} clients"
    if not component.earlier or component.later is parts.rest_later:
        return f"Low scores {which}"
    # Separate the effect of a change in the group's mean from that of a change in its share of the scores.
    was = mean(component.earlier) - mean(parts.rest_earlier)
    now = mean(component.later) - mean(parts.rest_later) if component.later else was
    if (now - was) * component.share < component.points / 2:
        return f"Lower scores {which}"
    return f"More low scores {which}" if was < 0 else f"Fewer high scores {which}"


def _describe(scores: Sequence[Score]) -> str:
    if not scores:
        return "no scores"
    clients = pluralize(len({score.client for score in scores}), "client")
    return f"{pluralize(len(scores), 'score')} from {clients}, averaging {mean(scores):.1f}"


def _evidence(component: Component, parts: Decomposition) -> Iterator[str]:
    yield f"In this period: {_describe(component.later)}."
    if component.group.kind is not CauseKind.TIME:
        yield f"In the period before: {_describe(component.earlier)}."
    if component.later is not parts.rest_later:
        yield f"The other scores went from {mean(parts.rest_earlier):.1f} to {mean(parts.rest_later):.1f} on average."
    traits = {
        CauseKind.CLIENT: Counter(f"came from client {quoted(score.client)}" for score in component.later),
        CauseKind.TAG: Counter(f"carry the tag {quoted(tag)}" for score in component.later for tag in score.tags),
        CauseKind.TIME: Counter(f"were given on {date_text(score.timestamp)}" for score in component.later),
    }
    for kind, counts in traits.items():
        for trait, count in counts.most_common(1):
            if kind is not component.group.kind and 2 * count > len(component.later) > 1:
                yield f"{count} of these {len(component.later)} scores {trait}."


def _onset(scores: Sequence[Score], usual: float) -> int:
    """Estimate when the fall began: the point after which the scores are most significantly below `usual`."""
    shortfalls = accumulate(usual - score.value for score in reversed(scores))
    _, length = max((shortfall / math.sqrt(count), count) for count, shortfall in enumerate(shortfalls, 1))
    return scores[-length].timestamp


def _timeline(
    parts: Decomposition, later: Sequence[Score], usual: float, rejections: Sequence[int]
) -> Iterator[TimelineEntry]:
    def entry(timestamp: int, event: str, correlation: str) -> TimelineEntry:
        return TimelineEntry(date=date_text(timestamp), event=event, correlation=correlation)

    for component in parts.components:
        factor, days = _factor(component, parts), component.group.days
        if component.later:
            began = days[0] * DAY if days else _onset(component.later, usual)
            yield entry(began, "Score decline began", factor)
        if days and (since := [score for score in parts.rest_later if score.timestamp >= days.stop * DAY]):
            yield entry(since[0].timestamp, "Scores recovered", f"Since then: {_describe(since)}")
    daily = defaultdict(list)
    for score in later:
        daily[score.timestamp // DAY].append(score)
    worst = min(daily.values(), key=lambda scores: sum(score.value - usual for score in scores))
    yield entry(worst[0].timestamp, "The day that cost most", _describe(worst))
    for day, count in Counter(timestamp // DAY for timestamp in rejections).items():
        yield entry(day * DAY, f"{pluralize(count, 'validation')} rejected", f"That day: {_describe(daily[day])}")


def _causes(parts: Decomposition, change: float) -> list[RootCause]:
    # If other scores rose, the causes' points exceed the net change, so shares are taken of their sum.
    points = [component.points for component in parts.components]
    return [
        RootCause(
            factor=_factor(component, parts),
            kind=component.group.kind,
            subject=_subject(component.group) or None,
            contribution=share,
            points=component.points,
            p_value=max(math.ceil(component.p_value * 10_000), 1) / 10_000,
            evidence=list(_evidence(component, parts)),
        )
        for component, share in zip(parts.components, shares(points, min(change, sum(points))), strict=True)
    ]


def _verdict(causes: Sequence[RootCause]) -> str:
    if not causes:
        return "Neither the change nor any client, tag, segment or run of days stands out from chance."
    return " ".join(f"{cause.factor}: {cause.contribution:.0%} of the fall." for cause in causes)


def find_root_causes(
    agent: Agent,
    query: RootCauseQuery,
    scores: tuple[Sequence[Score], Sequence[Score]],
    first_rated: Mapping[str, int],
    rejections: Sequence[int],
    excluded: ExcludedRatings,
    now: int,
) -> RootCauseAnalysis:
    """`scores` are the earlier and the later period's, oldest first; `rejections` the times of failed validations."""
    earlier, later = scores
    was, is_now = mean(earlier), mean(later)
    change = is_now - was
    causes, timeline, advice, unexplained = [], [], [], None
    if round(change, 1) > query.threshold:
        verdict = f"That is above the threshold of {query.threshold:g}, so no cause was sought."
    elif round(change, 1) >= 0:
        verdict = "There is no fall to explain."
    else:
        start = query.period.span(now).start
        parts = decompose(with_segments(earlier, first_rated, start), with_segments(later, first_rated, now))
        causes = _causes(parts, change)
        verdict, unexplained = _verdict(causes), 1 - sum(cause.contribution for cause in causes)
        timeline = sorted(_timeline(parts, later, was, rejections), key=lambda entry: entry.date) if causes else []
        advice = [_ADVICE[one.group.kind].format(subject=_subject_in_prose(one.group)) for one in parts.components]
    return RootCauseAnalysis(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=query.period,
        generated_at=datetime.fromtimestamp(now, UTC),
        score_change=change,
        previous_score=was,
        current_score=is_now,
        analysis=RootCauses(
            summary=f"The mean score over {query.period.phrase} is {is_now:.1f}, against {was:.1f} before. {verdict}",
            primary_cause=causes[0] if causes else None,
            secondary_causes=causes[1:],
            unexplained=unexplained,
            timeline=timeline,
            recommendations=advice,
        ),
        excluded=excluded,
    )
