"""The definitions of the reputation tools, shared by every interface."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Generic

from domain.reputation import arguments
from domain.reputation.analysis.baseline import CategoryBaseline
from domain.reputation.analysis.clients import ClientAnalysis
from domain.reputation.analysis.dispute import DisputeAnalysis
from domain.reputation.analysis.report import ReputationReport
from domain.reputation.analysis.root_cause import RootCauseAnalysis
from domain.reputation.records import AgentProfile, RatingList, ValidationList
from domain.reputation.summary import ReputationSummary, ReputationTrend
from domain.reputation.tiers import AGGREGATED, ANALYSIS, NARRATED, RAW, Tier
from resolvers.reputation import analyses, lookups
from resolvers.reputation.narration import ProseField
from resolvers.reputation.request import Q, R, ToolRequest


@dataclass(frozen=True, slots=True)
class QueryTool(Generic[Q, R]):
    name: str
    title: str
    description: str
    tier: Tier
    arguments: type[Q]
    result: type[R]
    compute: Callable[[ToolRequest[Q]], Awaitable[R]]
    prose_field: ProseField | None = None


RATINGS = QueryTool(
    "getMyFeedbacks",
    "List an agent's ratings",
    "Every unrevoked rating that an agent has received, newest first. A rating that is not a score from 0 to 100, "
    "such as a flag or a response time, has a null score and says why.",
    RAW,
    arguments.FeedbacksQuery,
    RatingList,
    lookups.list_ratings,
)
VALIDATIONS = QueryTool(
    "getValidationHistory",
    "List an agent's validations",
    "The validations requested for an agent, newest first, each with its last response.",
    RAW,
    arguments.ValidationsQuery,
    ValidationList,
    lookups.list_validations,
)
PROFILE = QueryTool(
    "getAgentProfile",
    "Get an agent's profile",
    "An agent's owner, registration time and registration file.",
    RAW,
    arguments.AgentQuery,
    AgentProfile,
    lookups.get_profile,
)
SUMMARY = QueryTool(
    "getReputationSummary",
    "Summarise an agent's scores",
    "An agent's scores over a period, in figures. To judge the agent, prefer robustScore: one client can't flood it.",
    AGGREGATED,
    arguments.PeriodQuery,
    ReputationSummary,
    lookups.summarise,
)
TREND = QueryTool(
    "getReputationTrend",
    "Trace an agent's scores over time",
    "An agent's mean score, number of scores or number of clients, by hour, day or week.",
    AGGREGATED,
    arguments.TrendQuery,
    ReputationTrend,
    lookups.get_trend,
)
CLIENTS = QueryTool(
    "getClientAnalysis",
    "Analyse an agent's clients",
    "Who scores an agent: its loyal, occasional and new clients, the most active ones, and the unhappy ones.",
    ANALYSIS,
    arguments.ClientsQuery,
    ClientAnalysis,
    analyses.analyse_clients,
)
BASELINE = QueryTool(
    "compareToBaseline",
    "Compare an agent with others",
    "Where an agent ranks among those on its chain that have scores with the same tag.",
    ANALYSIS,
    arguments.BaselineQuery,
    CategoryBaseline,
    analyses.compare_to_baseline,
)
REPORT = QueryTool(
    "getReputationReport",
    "Report on an agent",
    "An agent's health, strengths and concerns, with recommendations and a back-tested forecast.",
    NARRATED,
    arguments.ReportQuery,
    ReputationReport,
    analyses.write_report,
    ProseField(
        "report",
        "executive_summary",
        "Write this report's executive summary: two sentences if its format is executive, up to four if it is "
        "summary, and up to eight if it is detailed.",
    ),
)
DISPUTE = QueryTool(
    "analyzeDispute",
    "Analyse one low score",
    "What lies behind one score, judged by the scores around it and its client's record, and whether to dispute it.",
    NARRATED,
    arguments.DisputeQuery,
    DisputeAnalysis,
    analyses.analyse_dispute,
    ProseField("analysis", "recommended_response", "In up to four sentences, tell the agent how to respond, and why."),
)
ROOT_CAUSE = QueryTool(
    "getRootCauseAnalysis",
    "Find why an agent's score fell",
    "How an agent's mean score changed since the period before, and which client, tag, segment or days account for "
    "a fall. It names no cause that chance would explain.",
    NARRATED,
    arguments.RootCauseQuery,
    RootCauseAnalysis,
    analyses.find_root_causes,
    ProseField(
        "analysis",
        "summary",
        "In up to four sentences, say how the score changed and why. If the evidence names no cause, suggest none.",
    ),
)

TOOLS: tuple[QueryTool[Any, Any], ...] = (
    RATINGS, VALIDATIONS, PROFILE, SUMMARY, TREND, CLIENTS, BASELINE, REPORT, DISPUTE, ROOT_CAUSE,
)  # fmt: skip
