"""The query that counts reports by one field."""

from collections.abc import Sequence
from typing import Annotated

import strawberry

from domain.feedback import breakdown as model
from domain.feedback.breakdown import Dimension
from resolvers.feedback.breakdown import feedback_breakdown
from schema.common.context import Info
from schema.common.declare import TABLE_SCAN, argument, field, omit_unset, resolved
from schema.common.enums import describe_enum
from schema.common.paging import First
from schema.feedback.filters import Filter

describe_enum(
    Dimension,
    "A field to count reports by.",
    TOOL_NAME="The tool, as the report spells it.",
    RELEASE="The release.",
    CLIENT_TYPE="The client.",
    CATEGORY="The category.",
    SEVERITY="The severity.",
    STATUS="The status.",
    SYMPTOM="The problem's symptom.",
)


@strawberry.type(description="How many reports have one value.")
class Bucket:
    value: str | None = field("Null for the reports that have none. An enum's value is in lower case, as in REST.")
    count: int = field("The number of reports.")


@strawberry.type
class BreakdownQueries:
    @resolved("The reports that match, counted by one field, largest first.", list[Bucket], TABLE_SCAN)
    async def feedback_breakdown(
        self,
        info: Info,
        by: Annotated[Dimension, argument("The field to count by.")],
        filter: Filter = strawberry.UNSET,
        first: First = strawberry.UNSET,
    ) -> Sequence[model.Bucket]:
        query = model.BreakdownQuery.parse({**(filter or {}), **omit_unset(by=by, first=first)})
        return (await feedback_breakdown(info.context.ctx, query)).items
