"""Tiers 2 and 3: read the scores, give the connection back, and analyse them in a thread."""

from asyncio import to_thread

from db.connecting import Connection
from db.reputation import records, scores, statistics
from domain.errors import InsufficientData, InvalidInput, NotFound
from domain.reputation import baseline, clients, dispute, report, root_cause
from domain.reputation.arguments import BaselineQuery, ClientsQuery, DisputeQuery, ReportQuery, RootCauseQuery
from domain.reputation.forecast import HISTORY_DAYS
from domain.reputation.periods import Period, last_days
from domain.reputation.records import PASS_MARK
from domain.reputation.scores import Score, quoted
from resolvers.reputation.inquiry import Inquiry

_CANDIDATES_LISTED = 50


async def analyse_clients(inquiry: Inquiry[ClientsQuery]) -> clients.ClientAnalysis:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.connection() as connection:
        if not (given := await scores.scores_in(connection, agent, span)):
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(connection, agent)
        excluded = await statistics.excluded(connection, agent, span)
    return await to_thread(clients.analyse_clients, agent, query, given, first_rated, excluded, inquiry.now)


async def compare_to_baseline(inquiry: Inquiry[BaselineQuery]) -> baseline.CategoryBaseline:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.connection() as connection:
        standings = await statistics.standings(connection, agent, span, query.category)
        excluded = await statistics.excluded(connection, agent, span, query.category)
    if agent.agent_id not in standings:
        raise inquiry.lacks(f"scores tagged {quoted(query.category)} in {query.period.phrase}")
    return await to_thread(baseline.compare, agent, query, standings, excluded)


async def write_report(inquiry: Inquiry[ReportQuery]) -> report.ReputationReport:
    agent, query, span = inquiry.agent, inquiry.query, inquiry.query.period.span(inquiry.now)
    async with inquiry.db.connection() as connection:
        history = await scores.scores_in(connection, agent, min(span, last_days(HISTORY_DAYS, inquiry.now)))
        if not history or history[-1].timestamp < span.start:
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        first_rated = await scores.first_rated(connection, agent)
        responses = [score for _, score in await records.validation_responses(connection, agent, span)]
        excluded = await statistics.excluded(connection, agent, span)
    return await to_thread(report.write_report, agent, query, history, first_rated, responses, excluded, inquiry.now)


async def find_root_causes(inquiry: Inquiry[RootCauseQuery]) -> root_cause.RootCauseAnalysis:
    agent, query, now = inquiry.agent, inquiry.query, inquiry.now
    if query.period is Period.ALL:
        raise InsufficientData("Nothing comes before the period all. Choose 7d, 30d, 90d or 365d.", "period")
    span = query.period.span(now)
    async with inquiry.db.connection() as connection:
        if not (later := await scores.scores_in(connection, agent, span)):
            raise inquiry.lacks(f"scores in {query.period.phrase}")
        if not (earlier := await scores.scores_in(connection, agent, query.period.span_before(now))):
            raise inquiry.lacks(f"scores in the period before {query.period.phrase}")
        first_rated = await scores.first_rated(connection, agent)
        responses = await records.validation_responses(connection, agent, span)
        excluded = await statistics.excluded(connection, agent, span)
    failures = [time for time, score in responses if score < PASS_MARK]
    periods = (earlier, later)
    return await to_thread(root_cause.find_root_causes, agent, query, periods, first_rated, failures, excluded, now)


async def analyse_dispute(inquiry: Inquiry[DisputeQuery]) -> dispute.DisputeAnalysis:
    agent, query = inquiry.agent, inquiry.query
    async with inquiry.db.connection() as connection:
        disputed = await _disputed_score(connection, inquiry)
        around = await scores.scores_in(connection, agent, dispute.neighbourhood(disputed))
        elsewhere = await scores.elsewhere(connection, agent, disputed.client)
        since = (await scores.first_rated(connection, agent)).get(disputed.client, disputed.timestamp)
    return await to_thread(dispute.analyse_dispute, agent, query, disputed, around, elsewhere, since, inquiry.now)


async def _disputed_score(connection: Connection, inquiry: Inquiry[DisputeQuery]) -> Score:
    index, client = inquiry.query.feedback_index, inquiry.query.client_address
    found = await records.ratings_at_index(connection, inquiry.agent, index, client, _CANDIDATES_LISTED + 1)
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
