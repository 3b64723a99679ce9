"""Relay's `node` field."""

from typing import Annotated

import strawberry

from resolvers.feedback.read import find_feedback
from resolvers.issues.read import find_issue
from resolvers.messages import find_message
from schema.common.context import Info
from schema.common.declare import argument, resolved
from schema.common.node import Node


@strawberry.type
class NodeQueries:
    @resolved("The report, issue or message with this id, or null if there is none.", graphql_type=Node | None)
    async def node(
        self,
        info: Info,
        id: Annotated[strawberry.ID, argument("Any node's id. An issue that was merged away stands for the survivor.")],
    ) -> object:
        ctx = info.context.ctx
        return await find_feedback(ctx, id) or await find_issue(ctx, id) or await find_message(ctx, id)
