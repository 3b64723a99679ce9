"""The models of the dashboard's agent pages."""

from dataclasses import dataclass

from pydantic import BaseModel

from domain.common.inputs import Text
from domain.common.paging import PageNumber
from domain.reputation.analysis.clients import ClientAnalysis
from domain.reputation.records import AgentProfile, RatingList, ValidationList
from domain.reputation.summary import ReputationSummary, ReputationTrend


class AgentSearch(PageNumber):
    # An id, or part of a name.
    search: Text | None = None


class ListedAgent(BaseModel):
    chain_id: int
    agent_id: int
    name: str | None
    ratings: int
    last_rated: int | None


@dataclass(frozen=True, slots=True)
class AgentOverview:
    profile: AgentProfile
    summary: ReputationSummary
    trend: ReputationTrend
    # None with no scores in the period.
    clients: ClientAnalysis | None
    ratings: RatingList
    validations: ValidationList
