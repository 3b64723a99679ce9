"""The arguments of the reputation tools."""

from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic_core import ErrorDetails

from domain.common.errors import BackchannelError, InvalidPeriod
from domain.common.fields import Marker
from domain.common.inputs import Choice, Input, ListInput, Text
from domain.common.times import parse_time
from domain.feedback.summary import Granularity
from domain.reputation.ingest.models import MAX_AGENT_ID, MAX_BIGINT, normalise_address
from domain.reputation.periods import Period

MAX_LIMIT = 1000


def _reject_bool(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be a number")
    return value


def _at_most(most: int) -> AfterValidator:
    """Check an upper bound but keep it out of the JSON Schema, as many readers can't parse so large a number."""

    def check(number: int) -> int:
        if number > most:
            raise ValueError(f"must be below 2^{most.bit_length()}")
        return number

    return AfterValidator(check)


Numeric = BeforeValidator(_reject_bool)
Count = Annotated[int, Field(ge=0), Numeric, _at_most(MAX_BIGINT)]
Timestamp = Annotated[int, Marker.BIG, BeforeValidator(lambda given: int(parse_time(given).timestamp()))]


class ValidationFilter(Choice):
    """Which validations to list."""

    ALL = "all", "All of them."
    PENDING = "pending", "Those with no response yet."
    VALIDATED = "validated", "Those whose last response is 50 or more."
    REJECTED = "rejected", "Those whose last response is under 50."


class TrendMetric(Choice):
    """What the points of a reputation trend measure."""

    AVERAGE_SCORE = "averageScore", "The mean score."
    FEEDBACK_COUNT = "feedbackCount", "The number of scores."
    CLIENT_COUNT = "clientCount", "The number of clients that gave scores."


class ReportFormat(Choice):
    """How long a reputation report is."""

    SUMMARY = "summary", "Three strengths and three concerns at most."
    DETAILED = "detailed", "Every finding."
    EXECUTIVE = "executive", "The main strength and the main concern."


class AgentQuery(Input):
    model_config = ConfigDict(alias_generator=to_camel)
    reject_typos: ClassVar[bool] = True

    agent_id: Annotated[int, Marker.BIG, Field(ge=0), Numeric, _at_most(MAX_AGENT_ID)] = Field(
        description="The agent's id in the identity registry."
    )
    chain_id: Annotated[Count, Marker.BIG] | None = Field(
        None, description="The chain, needed only when several have an agent with this id."
    )
    force_fresh: bool = Field(False, description="Compute the answer even if one is cached.")

    @classmethod
    def _explain(cls, problem: ErrorDetails) -> BackchannelError:
        error = super()._explain(problem)
        return InvalidPeriod(error.message, error.field) if error.field == "period" else error


class ListQuery(AgentQuery, ListInput):
    chain_id: Annotated[Count, Marker.BIG] | None = Field(None, description="One chain; all of them if omitted.")
    limit: Annotated[Count, AfterValidator(lambda limit: min(limit, MAX_LIMIT))] = Field(
        100, description=f"How many rows to return; {MAX_LIMIT} at most."
    )
    offset: Count = Field(0, description="How many rows to skip.")


class FeedbacksQuery(ListQuery):
    from_timestamp: Timestamp | None = Field(None, description="Only ratings from this moment on, in Unix seconds.")


class ValidationsQuery(ListQuery):
    status: ValidationFilter = Field(ValidationFilter.ALL, description="Only validations in this state.")


class PeriodQuery(AgentQuery):
    period: Period = Field(Period.DAYS_30, description="How far back from now to look.")


class TrendQuery(PeriodQuery):
    granularity: Granularity = Field(Granularity.DAY, description="The size of the UTC buckets.")
    metric: TrendMetric = Field(TrendMetric.AVERAGE_SCORE, description="What each point measures.")


class ClientsQuery(PeriodQuery):
    min_feedbacks: Count = Field(3, description="How many scores a client needs to be listed as top or at risk.")


class BaselineQuery(PeriodQuery):
    category: Text = Field(description="A tag, exactly as ratings carry it in tag1 or tag2.")


class ReportQuery(PeriodQuery):
    format: ReportFormat = Field(ReportFormat.SUMMARY, description="How long the report is; executive is shortest.")
    include_recommendations: bool = Field(True, description="Whether to say what to do about each concern.")


class DisputeQuery(AgentQuery):
    feedback_index: Annotated[Count, Marker.BIG] = Field(
        description="The rating's index, counted from 1 for each client."
    )
    client_address: Annotated[Text, AfterValidator(normalise_address)] | None = Field(
        None, description="Who gave the rating, needed when several clients have one with this index."
    )
    include_context: bool = Field(True, description="Whether to add the client's history and the nearest ratings.")


class RootCauseQuery(PeriodQuery):
    threshold: Annotated[float, Field(allow_inf_nan=False), Numeric] = Field(
        -10, description="Causes are sought when the mean score changed by this many points or less."
    )
