"""Tier 3: a report on an agent's reputation."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from domain.common.inputs import Choice
from domain.reputation.analysis.findings import Evidence, Observation, Remedy, observe
from domain.reputation.analysis.forecast import ScoreForecast, forecast
from domain.reputation.arguments import ReportFormat, ReportQuery
from domain.reputation.results import Narrated, PeriodAnswer, Result, Tenths, about
from domain.reputation.scores import Agent, Score, pluralize
from domain.reputation.summary import ExcludedRatings

_FINDINGS_SHOWN = {ReportFormat.EXECUTIVE: 1, ReportFormat.SUMMARY: 3, ReportFormat.DETAILED: None}


class ReputationHealth(Choice):
    """An agent's robust score, in a word."""

    EXCELLENT = "excellent", "85 or more."
    GOOD = "good", "70 or more."
    FAIR = "fair", "50 or more."
    POOR = "poor", "Under 50."

    @classmethod
    def of(cls, score: float) -> "ReputationHealth":
        return cls.EXCELLENT if score >= 85 else cls.GOOD if score >= 70 else cls.FAIR if score >= 50 else cls.POOR


class ConcernLevel(Choice):
    """How great a risk is, or how pressing a recommendation."""

    LOW = "low", "Little is at stake."
    MEDIUM = "medium", "Worth attention."
    HIGH = "high", "Attend to it first."

    @classmethod
    def of(cls, points_at_stake: float) -> "ConcernLevel":
        return cls.HIGH if points_at_stake >= 5 else cls.MEDIUM if points_at_stake >= 1 else cls.LOW


class Trajectory(Choice):
    """How the later half of an agent's scores compares with the earlier."""

    POSITIVE = "positive", "Higher than chance explains."
    STABLE = "stable", "Within chance."
    NEGATIVE = "negative", "Lower than chance explains."


class ReportMetrics(Result):
    """The report at a glance."""

    overall_health: ReputationHealth = about("By robustScore: excellent from 85, good from 70, fair from 50.")
    risk_level: ConcernLevel = about("High with poor health or two warning signs, medium with one.")
    growth_trajectory: Trajectory = about("The later half of the scores against the earlier, if beyond chance.")
    average_score: Tenths = about("The mean score.")
    robust_score: Tenths = about("The median of each client's mean.")
    total_feedbacks: int = about("How many scores there are.")
    unique_clients: int = about("How many clients gave them.")


class ReportFinding(Result):
    """A strength or a concern."""

    area: str = about("What it is about.")
    score: Tenths = about("The area's mean score or percentage; higher is better.")
    details: str = about("The figures behind it.")


class ReportAnalysis(Result):
    """One finding of each kind in an executive report, three in a summary, and all in a detailed one."""

    strengths: list[ReportFinding] = about("What goes well.")
    concerns: list[ReportFinding] = about("What does not, the costliest first.")


class ReportRecommendation(Result):
    """What to do about a concern."""

    priority: ConcernLevel = about("High when 5 points of the mean are at stake, medium from 1.")
    action: str = about("What to do.")
    rationale: str = about("The figures that call for it.")
    expected_impact: str = about("What it would change.")


class ReportForecast(Result):
    """What to expect."""

    next_month: ScoreForecast = about("For the next 30 days.")


class ReportBody(Result):
    """The report itself."""

    executive_summary: str = about("The findings in prose.")
    key_metrics: ReportMetrics = about("The report at a glance.")
    analysis: ReportAnalysis = about("Strengths and concerns.")
    recommendations: list[ReportRecommendation] = about("One for each concern shown; empty if not asked for.")
    forecast: ReportForecast = about("What to expect.")


class ReputationReport(Narrated, PeriodAnswer):
    """An agent's health, strengths, concerns and outlook."""

    format: ReportFormat = about("How long the report is.")
    report: ReportBody = about("The report itself.")
    excluded: ExcludedRatings = about("What was left out, and why.")


def _metrics(evidence: Evidence) -> ReportMetrics:
    health, growth = ReputationHealth.of(evidence.robust_score), evidence.gap(evidence.later_half)
    warnings = sum((health is ReputationHealth.FAIR, growth < 0, evidence.is_narrow))
    risk = ConcernLevel.MEDIUM if warnings else ConcernLevel.LOW
    return ReportMetrics(
        overall_health=health,
        risk_level=ConcernLevel.HIGH if health is ReputationHealth.POOR or warnings > 1 else risk,
        growth_trajectory=Trajectory.POSITIVE if growth > 0 else Trajectory.NEGATIVE if growth else Trajectory.STABLE,
        average_score=evidence.mean,
        robust_score=evidence.robust_score,
        total_feedbacks=evidence.total,
        unique_clients=len(evidence.clients),
    )


def _summary(agent: Agent, query: ReportQuery, metrics: ReportMetrics, analysis: ReportAnalysis) -> str:
    sentences = [
        f"Over {query.period.phrase}, agent {agent.agent_id} received {pluralize(metrics.total_feedbacks, 'score')} "
        f"from {pluralize(metrics.unique_clients, 'client')}, averaging {metrics.average_score}, "
        f"or {metrics.robust_score} with each client counted once.",
        f"Its health is {metrics.overall_health}, its risk {metrics.risk_level} "
        f"and its trajectory {metrics.growth_trajectory}.",
        *(f"Main strength: {first.area}. {first.details}" for first in analysis.strengths[:1]),
        *(f"Main concern: {first.area}. {first.details}" for first in analysis.concerns[:1]),
    ]
    return " ".join(sentences)


def _finding(observation: Observation) -> ReportFinding:
    return ReportFinding(area=observation.area, score=observation.score, details=observation.details)


def _recommendation(concern: Observation, remedy: Remedy) -> ReportRecommendation:
    return ReportRecommendation(
        priority=ConcernLevel.of(remedy.points),
        action=remedy.action,
        rationale=concern.details,
        expected_impact=remedy.impact,
    )


def write_report(
    agent: Agent,
    query: ReportQuery,
    history: Sequence[Score],
    first_rated: Mapping[str, int],
    responses: Sequence[int],
    excluded: ExcludedRatings,
    now: int,
) -> ReputationReport:
    """`history` is oldest first, and starts before the period because the forecast needs older scores."""
    start, shown = query.period.span(now).start, _FINDINGS_SHOWN[query.format]
    evidence = Evidence([score for score in history if score.timestamp >= start])
    observations = observe(evidence, first_rated, responses)
    concerns = sorted(((one, one.remedy) for one in observations if one.remedy), key=lambda pair: -pair[1].points)
    metrics = _metrics(evidence)
    analysis = ReportAnalysis(
        strengths=[_finding(one) for one in observations if not one.remedy][:shown],
        concerns=[_finding(concern) for concern, _ in concerns[:shown]],
    )
    advised = concerns[:shown] if query.include_recommendations else []
    return ReputationReport(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        period=query.period,
        format=query.format,
        generated_at=datetime.fromtimestamp(now, UTC),
        report=ReportBody(
            executive_summary=_summary(agent, query, metrics, analysis),
            key_metrics=metrics,
            analysis=analysis,
            recommendations=[_recommendation(*pair) for pair in advised],
            forecast=ReportForecast(next_month=forecast(history, now)),
        ),
        excluded=excluded,
    )
