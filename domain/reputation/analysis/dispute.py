"""Tier 3: explains one rating, and estimates whether it is worth disputing."""

import heapq
from collections.abc import Sequence
from datetime import UTC, datetime

from domain.common.fields import BigInt
from domain.reputation.analysis.explanations import Case, DisputeCauseKind, OtherAgentScore
from domain.reputation.arguments import DisputeQuery
from domain.reputation.periods import DAY, WEEK, Span, date_text
from domain.reputation.results import ChainAnswer, Narrated, Ratio, Result, about, shares
from domain.reputation.scores import Agent, Score, mean, pluralize

_NEIGHBOURHOOD = 90 * DAY
_SURROUNDING_SHOWN = 10
_AGAINST_AGENT = (DisputeCauseKind.INCIDENT, DisputeCauseKind.TAG)
_AGAINST_CLIENT = (DisputeCauseKind.HARSH_CLIENT, DisputeCauseKind.GRIEVANCE)
_RESPONSES = {
    DisputeCauseKind.INCIDENT: "Acknowledge the problem, and tell the client what failed and how it was mended.",
    DisputeCauseKind.TAG: "Accept the rating, and tell the client what is being done about this kind of work.",
    DisputeCauseKind.HARSH_CLIENT: "Respond with the facts of the job, and point to the client's record elsewhere.",
    DisputeCauseKind.GRIEVANCE: "Ask the client what keeps going wrong; without a reason, respond with the facts.",
    DisputeCauseKind.ORDINARY: "Ask the client for details before disputing anything.",
}


class DisputedScore(Result):
    """A score in, or near, a dispute."""

    score: float = about("From 0 to 100.")
    client: str = about("The address of who gave it.")
    tags: list[str] = about("Its tags.")
    timestamp: BigInt = about("When it was given, in Unix seconds.")


class DisputeCause(Result):
    """One explanation of the score."""

    cause: str = about("The explanation, in a few words.")
    kind: DisputeCauseKind = about("Its kind.")
    likelihood: Ratio = about("Its share of the rate of low scores in these circumstances. The shares add up to 1.")
    evidence: str = about("The counts behind it.")


class DisputeContext(Result):
    """The score among the agent's others, within 90 days either side."""

    client_history: str = about("The client's other scores for this agent.")
    period_comparison: str = about("The score against the 7 days before it.")
    similar_cases: int = about("How many low scores other clients gave.")
    surrounding_feedbacks: list[DisputedScore] = about("The ten scores nearest in time, oldest first.")


class DisputeViability(Result):
    """How well the record supports a dispute."""

    score: Ratio = about(
        "Near 0 if others bear the score out, 0.5 if it is merely unusual, 1 if the client is suspect."
    )
    rationale: str = about("The figures behind it.")


class DisputeFindings(Result):
    """What the record says about a rating."""

    feedback_details: DisputedScore = about("The rating.")
    possible_causes: list[DisputeCause] = about("Likeliest first.")
    context: DisputeContext | None = about("Null if not asked for.")
    recommended_response: str = about("What to do, in prose.")
    dispute_viability: DisputeViability = about("How well the record supports a dispute.")


class DisputeAnalysis(Narrated, ChainAnswer):
    """One rating, weighed against its neighbours and its client's record."""

    feedback_index: BigInt = about("The rating's index.")
    analysis: DisputeFindings = about("What the record says.")


def neighbourhood(disputed: Score) -> Span:
    return Span(disputed.timestamp - _NEIGHBOURHOOD, disputed.timestamp + _NEIGHBOURHOOD)


def _shown(score: Score) -> DisputedScore:
    return DisputedScore(score=score.value, client=score.client, tags=list(score.tags), timestamp=score.timestamp)


def _causes(case: Case) -> list[DisputeCause]:
    explanations = case.explanations()
    weights = [explanation.weight for explanation in explanations]
    return [
        DisputeCause(cause=one.cause, kind=one.kind, likelihood=share, evidence=one.evidence)
        for one, share in zip(explanations, shares(weights, sum(weights)), strict=True)
    ]


def _context(case: Case, first_rated: int) -> DisputeContext:
    disputed, neighbours = case.disputed, case.own + case.others
    history = "First interaction with this client"
    if first_rated < disputed.timestamp:
        history = f"The client first rated this agent on {date_text(first_rated)}"
    if case.own:
        history += f"; {pluralize(len(case.own), 'other score')} from it, averaging {mean(case.own):.1f}"
    comparison = "No scores in the 7 days before"
    if week := [score for score in neighbours if 0 < disputed.timestamp - score.timestamp <= WEEK]:
        gap = disputed.value - mean(week)
        comparison = (
            f"Score {abs(gap):.1f} points {'below' if gap < 0 else 'above'} the 7-day average of {mean(week):.1f}"
        )
    nearest = heapq.nsmallest(_SURROUNDING_SHOWN, neighbours, key=lambda one: abs(one.timestamp - disputed.timestamp))
    return DisputeContext(
        client_history=history,
        period_comparison=comparison,
        similar_cases=case.count_low(case.others),
        surrounding_feedbacks=[_shown(score) for score in sorted(nearest, key=lambda one: one.timestamp)],
    )


def _viability(case: Case, causes: Sequence[DisputeCause]) -> DisputeViability:
    if not case.shortfall:
        return DisputeViability(score=0, rationale="No other client's scores show this one to be low.")
    against_agent = sum(cause.likelihood for cause in causes if cause.kind in _AGAINST_AGENT)
    against_client = sum(cause.likelihood for cause in causes if cause.kind in _AGAINST_CLIENT)
    return DisputeViability(
        score=(1 - case.usual_rate) * (1 + against_client - against_agent) / 2,
        rationale=f"The agent gets such a score about {case.usual_rate:.0%} of the time. Of the evidence, "
        f"{against_client:.0%} points at the client and {against_agent:.0%} at the agent.",
    )


def analyse_dispute(
    agent: Agent,
    query: DisputeQuery,
    disputed: Score,
    around: Sequence[Score],
    elsewhere: Sequence[OtherAgentScore],
    first_rated: int,
    now: int,
) -> DisputeAnalysis:
    """`around` holds the agent's scores in the neighbourhood of the disputed one."""
    neighbours = list(around)
    if disputed in neighbours:
        neighbours.remove(disputed)
    case = Case(disputed, neighbours, elsewhere)
    causes = _causes(case)
    advice = _RESPONSES[causes[0].kind] if case.shortfall else "The record gives no ground for a dispute."
    return DisputeAnalysis(
        agent_id=agent.agent_id,
        chain_id=agent.chain_id,
        feedback_index=query.feedback_index,
        generated_at=datetime.fromtimestamp(now, UTC),
        analysis=DisputeFindings(
            feedback_details=_shown(disputed),
            possible_causes=causes,
            context=_context(case, first_rated) if query.include_context else None,
            recommended_response=f"{causes[0].evidence} {advice}",
            dispute_viability=_viability(case, causes),
        ),
    )
