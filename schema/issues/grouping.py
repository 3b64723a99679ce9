"""The `Grouping` type, and batch loaders for a report's issue and grouping."""

from collections.abc import Sequence
from uuid import UUID

import strawberry

from domain.issues import models
from resolvers.context import Context
from resolvers.issues.read import find_issues, get_groupings
from schema.common.declare import field


@strawberry.type(description="Why a report is in its issue.")
class Grouping:
    rule: str = field("The rule's name, such as `same_template`. Later versions may add rules.")
    explanation: str = field("The rule, as a sentence.")
    rules_version: int = field("The version of the rules that grouped the report.")
    matched_feedback_id: strawberry.ID | None = field("A report with the wording that this one matched, if any.")


async def load_issues(ctx: Context, ids: Sequence[UUID]) -> list[models.Issue | None]:
    found = await find_issues(ctx, list(set(ids)))
    return [found.get(id) for id in ids]


async def load_groupings(ctx: Context, feedback_ids: Sequence[UUID]) -> list[models.Grouping | None]:
    found = await get_groupings(ctx, feedback_ids)
    return [found.get(id) for id in feedback_ids]
