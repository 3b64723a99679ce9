"""Tiers 2 and 3: read the scores, give the connection back, and analyse them in a thread."""

from asyncio import to_thread

from db.core.session import Session
from db.reputation import records, scores, statistics
from domain.common.errors import InsufficientData, InvalidInput, NotFound
from domain.reputation.analysis import baseline, clients, dispute, report, root_cause
from domain.reputation.analysis.forecast import HISTORY_DAYS
from domain.reputation.arguments import BaselineQuery, ClientsQuery, DisputeQuery, ReportQuery, RootCauseQuery
from domain.reputation.periods import Period, last_days
from domain.reputation.records import PASS_MARK
from domain.reputation.scores import Score, quoted
from resolvers.reputation.request import Inquiry

_CANDIDATES_LISTED = 50


async def analyse_clients(inquiry: Inquiry[ClientsQuery]) -> clients.ClientAnalysis:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.session() as session:
        if not (given := await scores.scores_in(session, agent, span)):
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        excluded = await statistics.excluded(session, agent, span)
    return await to_thread(clients.analyse_clients, agent, query, given, first_rated, excluded, inquiry.now)


async def compare_to_baseline(inquiry: Inquiry[BaselineQuery]) -> baseline.CategoryBaseline:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.session() as session:
        standings = await statistics.standings(session, agent, span, query.category)
        excluded = await statistics.excluded(session, agent, span, query.category)
    if agent.agent_id not in standings:
        raise inquiry.lacks(f"scores tagged {quoted(query.category)} in {query.period.phrase}")
    return await to_thread(baseline.compare, agent, query, standings, excluded)


async def write_report(inquiry: Inquiry[ReportQuery]) -> report.ReputationReport:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.session() as session:
        history = await scores.scores_in(session, agent, min(span, last_days(HISTORY_DAYS, inquiry.now)))
        if not history or history[-1].timestamp < span.start:
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        responses = [score for _, score in await records.validation_responses(session, agent, span)]
        excluded = await statistics.excluded(session, agent, span)
    return await to_thread(report.write_report, agent, query, history, first_rated, responses, excluded, inquiry.now)


async def find_root_causes(inquiry: Inquiry[RootCauseQuery]) -> root_cause.RootCauseAnalysis:
    agent, query, now = inquiry.agent, inquiry.query, inquiry.now
    if query.period is Period.ALL:
        raise InsufficientData("Nothing comes before the period all. Choose 7d, 30d, 90d or 365d.", "period")
    span = query.period.span(now)
    async with inquiry.db.session() as session:
        if not (later := await scores.scores_in(session, agent, span)):
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        if not (earlier := await scores.scores_in(session, agent, query.period.span_before(now))):
            raise inquiry.lacks(f"scores in the period before {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        responses = await records.validation_responses(session, agent, span)
        excluded = await statistics.excluded(session, agent, span)
    failures = [time for time, score in responses if score < PASS_MARK]
    periods = (earlier, later)
    return await to_thread(root_cause.find_root_causes, agent, query, periods, first_rated, failures, excluded, now)


async def analyse_dispute(inquiry: Inquiry[DisputeQuery]) -> dispute.DisputeAnalysis:
    agent, query = inquiry.agent, inquiry.query
    async with inquiry.db.session() as session:
        disputed = await _disputed_score(session, inquiry)
        around = await scores.scores_in(session, agent, dispute.neighbourhood(disputed))
        elsewhere = await scores.elsewhere(session, agent, disputed.client)
        since = (await scores.first_rated(session, agent)).get(disputed.client, disputed.timestamp)
    return await to_thread(dispute.analyse_dispute, agent, query, disputed, around, elsewhere, since, inquiry.now)


async def _disputed_score(session: Session, inquiry: Inquiry[DisputeQuery]) -> Score:
    index, client = inquiry.query.feedback_index, inquiry.query.client_address
    found = await records.ratings_at_index(session, inquiry.agent, index, client, _CANDIDATES_LISTED + 1)
    if not found:
        source = f" from {quoted(client)}" if client else ""
        raise NotFound(f"Agent {inquiry.agent.agent_id} has no rating with index {index}{source}.", "feedbackIndex")
    if len(found) > 1:
        listed = ", ".join(rating.client_address for rating in found[:_CANDIDATES_LISTED])
        more = ", and more" if len(found) > _CANDIDATES_LISTED else ""
        message = f"clientAddress is required, as these clients have a rating with index {index}: {listed}{more}."
        raise InvalidInput(message, "clientAddress")
    [rating] = found
    if rating.score is None:
        raise InsufficientData(f"That rating is not a score; it is left out as {rating.excluded_as}.", "feedbackIndex")
    return Score(rating.client_address, rating.score, rating.timestamp, rating.tag1 or "", rating.tag2 or "")
