"""Tiers 2 and 3. Each tool reads the scores, releases its connection, and analyses them in a thread."""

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
from resolvers.reputation.request import ToolRequest

_CANDIDATES_LISTED = 50


async def analyse_clients(request: ToolRequest[ClientsQuery]) -> clients.ClientAnalysis:
    agent, query, span = request.agent, request.query, request.query.period.span(request.now)
    async with request.db.session() as session:
        if not (given := await scores.scores_in(session, agent, span)):
            raise request.insufficient_data(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        excluded = await statistics.excluded(session, agent, span)
    return await to_thread(clients.analyse_clients, agent, query, given, first_rated, excluded, request.now)


async def compare_to_baseline(request: ToolRequest[BaselineQuery]) -> baseline.CategoryBaseline:
    agent, query, span = request.agent, request.query, request.query.period.span(request.now)
    async with request.db.session() as session:
        standings = await statistics.standings(session, agent, span, query.category)
        excluded = await statistics.excluded(session, agent, span, query.category)
    if agent.agent_id not in standings:
        raise request.insufficient_data(f"scores tagged {quoted(query.category)} in {query.period.phrase}")
    return await to_thread(baseline.compare, agent, query, standings, excluded)


async def write_report(request: ToolRequest[ReportQuery]) -> report.ReputationReport:
    agent, query, span = request.agent, request.query, request.query.period.span(request.now)
    async with request.db.session() as session:
        history = await scores.scores_in(session, agent, min(span, last_days(HISTORY_DAYS, request.now)))
        if not history or history[-1].timestamp < span.start:
            raise request.insufficient_data(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        responses = [score for _, score in await records.validation_responses(session, agent, span)]
        excluded = await statistics.excluded(session, agent, span)
    return await to_thread(report.write_report, agent, query, history, first_rated, responses, excluded, request.now)


async def find_root_causes(request: ToolRequest[RootCauseQuery]) -> root_cause.RootCauseAnalysis:
    agent, query, now = request.agent, request.query, request.now
    if query.period is Period.ALL:
        raise InsufficientData("Nothing comes before the period all. Choose 7d, 30d, 90d or 365d.", "period")
    span = query.period.span(now)
    async with request.db.session() as session:
        if not (later := await scores.scores_in(session, agent, span)):
            raise request.insufficient_data(f"scores in {query.period.phrase}")
        if not (earlier := await scores.scores_in(session, agent, query.period.span_before(now))):
            raise request.insufficient_data(f"scores in the period before {query.period.phrase}")
        first_rated = await scores.first_rated(session, agent)
        responses = await records.validation_responses(session, agent, span)
        excluded = await statistics.excluded(session, agent, span)
    failures = [time for time, score in responses if score < PASS_MARK]
    periods = (earlier, later)
    return await to_thread(root_cause.find_root_causes, agent, query, periods, first_rated, failures, excluded, now)


async def analyse_dispute(request: ToolRequest[DisputeQuery]) -> dispute.DisputeAnalysis:
    agent, query = request.agent, request.query
    async with request.db.session() as session:
        disputed = await _disputed_score(session, request)
        around = await scores.scores_in(session, agent, dispute.neighbourhood(disputed))
        elsewhere = await scores.other_agent_scores(session, agent, disputed.client)
        since = (await scores.first_rated(session, agent)).get(disputed.client, disputed.timestamp)
    return await to_thread(dispute.analyse_dispute, agent, query, disputed, around, elsewhere, since, request.now)


async def _disputed_score(session: Session, request: ToolRequest[DisputeQuery]) -> Score:
    index, client = request.query.feedback_index, request.query.client_address
    found = await records.ratings_at_index(session, request.agent, index, client, _CANDIDATES_LISTED + 1)
    if not found:
        source = f" from {quoted(client)}" if client else ""
        raise NotFound(f"Agent {request.agent.agent_id} has no rating with index {index}{source}.", "feedbackIndex")
    if len(found) > 1:
        listed = ", ".join(rating.client_address for rating in found[:_CANDIDATES_LISTED])
        more = ", and more" if len(found) > _CANDIDATES_LISTED else ""
        message = f"clientAddress is required, as these clients have a rating with index {index}: {listed}{more}."
        raise InvalidInput(message, "clientAddress")
    [rating] = found
    if rating.score is None:
        raise InsufficientData(f"That rating is not a score; it is left out as {rating.excluded_as}.", "feedbackIndex")
    return Score(rating.client_address, rating.score, rating.timestamp, rating.tag1 or "", rating.tag2 or "")
