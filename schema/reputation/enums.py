"""GraphQL descriptions for the reputation tools' enums."""

from domain.reputation.analysis.clients import ClientTrend
from domain.reputation.analysis.explanations import DisputeCauseKind
from domain.reputation.analysis.report import ConcernLevel, ReputationHealth, Trajectory
from domain.reputation.analysis.segment_search import CauseKind
from domain.reputation.arguments import ReportFormat, TrendMetric, ValidationFilter
from domain.reputation.periods import Period
from domain.reputation.records import Exclusion
from domain.reputation.summary import TrendDirection
from schema.common.enums import describe_enum

describe_enum(
    Period,
    "A stretch of time that ends now.",
    DAYS_7="The last 7 days.",
    DAYS_30="The last 30 days.",
    DAYS_90="The last 90 days.",
    DAYS_365="The last 365 days.",
    ALL="The whole history.",
)
describe_enum(
    ValidationFilter,
    "Which validations to list.",
    ALL="All of them.",
    PENDING="Those with no response yet.",
    VALIDATED="Those whose last response is 50 or more.",
    REJECTED="Those whose last response is under 50.",
)
describe_enum(
    TrendMetric,
    "What the points of a reputation trend measure.",
    AVERAGE_SCORE="The mean score.",
    FEEDBACK_COUNT="The number of scores.",
    CLIENT_COUNT="The number of clients that gave scores.",
)
describe_enum(
    ReportFormat,
    "How long a reputation report is.",
    SUMMARY="Three strengths and three concerns at most.",
    DETAILED="Every finding.",
    EXECUTIVE="The main strength and the main concern.",
)
describe_enum(
    Exclusion,
    "Why a rating is not a score. The first that applies is the reason.",
    REVOKED="Its client took it back.",
    MEASURE="Its tag names a quantity in some unit, such as responseTime.",
    FLAG="Clients use its tag with 0 or 1 only.",
    OUT_OF_RANGE="Its value is below 0 or above 100.",
)
describe_enum(
    TrendDirection,
    "How a trend's last point compares with its first.",
    UP="Over 1% higher.",
    DOWN="Over 1% lower.",
    STABLE="Within 1%.",
)
describe_enum(
    ClientTrend,
    "How the later half of a client's scores compares with the earlier.",
    IMPROVING="Over 5 points higher.",
    STABLE="Within 5 points.",
    DECLINING="Over 5 points lower.",
)
describe_enum(
    ReputationHealth,
    "An agent's robust score, in a word.",
    EXCELLENT="85 or more.",
    GOOD="70 or more.",
    FAIR="50 or more.",
    POOR="Under 50.",
)
describe_enum(
    ConcernLevel,
    "How great a risk is, or how pressing a recommendation.",
    LOW="Little is at stake.",
    MEDIUM="Worth attention.",
    HIGH="Attend to it first.",
)
describe_enum(
    Trajectory,
    "How the later half of an agent's scores compares with the earlier.",
    POSITIVE="Higher than chance explains.",
    STABLE="Within chance.",
    NEGATIVE="Lower than chance explains.",
)
describe_enum(
    DisputeCauseKind,
    "What explains a low score.",
    INCIDENT="Other clients gave low scores at the same time.",
    TAG="Other clients give low scores under the same tag.",
    HARSH_CLIENT="The client marks other agents down too.",
    GRIEVANCE="The client keeps marking this agent down.",
    ORDINARY="No pattern: the agent's ordinary variation.",
)
describe_enum(
    CauseKind,
    "What the scores behind a fall have in common.",
    CLIENT="One client gave them.",
    TAG="They carry one tag.",
    TIME="They were given on one day, or on a run of days.",
    SEGMENT="Their clients are all loyal, all occasional or all new.",
    GENERAL="Nothing: scores fell across the board.",
)
