"""Base classes and field types for the reputation tools' results."""

from collections.abc import Iterable
from datetime import datetime
from itertools import accumulate, pairwise
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from domain.common.fields import BigInt
from domain.reputation.periods import Period

# Adding zero turns -0.0 into 0.0.
Tenths = Annotated[float, AfterValidator(lambda number: round(number, 1) + 0.0)]
Ratio = Annotated[float, AfterValidator(lambda number: round(number, 2) + 0.0)]


def about(description: str) -> Any:
    """Declare a required field with a description for OpenAPI and GraphQL."""
    return Field(description=description)


def shares(parts: Iterable[float], whole: float) -> list[float]:
    """Return each part's share to two decimals. The running total is rounded, so the shares still add up."""
    bounds = [0.0, *(round(total / whole, 2) for total in accumulate(parts))]
    return [upper - lower for lower, upper in pairwise(bounds)]


class Result(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True, frozen=True, defer_build=True
    )


class Answer(Result):
    """The whole result of a tool."""

    agent_id: BigInt = about("The agent asked about.")
    cached_at: datetime | None = Field(default=None, description="When a cached answer was computed; else null.")
    notice: str | None = Field(default=None, description="CACHE_MISS when forceFresh bypassed the cache.")


class ChainAnswer(Answer):
    chain_id: BigInt = about("The agent's chain.")


class PeriodAnswer(ChainAnswer):
    period: Period = about("The period covered, which ends now.")


class Narrated(Result):
    """The part of a tier 3 result that says who wrote its prose."""

    generated_at: datetime = about("When the analysis was made.")
    model_used: str = Field(default="none", description="The model that wrote the prose, or none for a template.")
    tokens_used: int = Field(default=0, description="The tokens that the model read and wrote.")
