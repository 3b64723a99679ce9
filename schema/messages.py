"""GraphQL fields for visitors' messages."""

from typing import Annotated
from uuid import UUID

import strawberry

from domain import messages as model
from domain.access.keys import DEFAULT_PROJECT
from domain.common.paging import Page
from resolvers.messages import page_messages, submit_message
from schema.common.context import Info
from schema.common.declare import argument, resolved
from schema.common.models import InputObject, derived_from
from schema.common.node import Node
from schema.common.paging import After, Before, Connection, Counted, First, Last, read_page_request


@derived_from(model.MessageInput)
class MessageInput(InputObject):
    pass


@derived_from(model.Message)
class Message(Node):
    pass


@strawberry.type(description="A page of messages.")
class MessageConnection(Connection[Message], Counted):
    pass


@strawberry.type
class MessageQueries:
    @resolved("Visitors' messages, newest first.", graphql_type=MessageConnection)
    async def messages(
        self,
        info: Info,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> Page[model.Message]:
        return await page_messages(info.context.ctx, read_page_request(first, after, last, before))


@strawberry.type
class MessageMutations:
    @resolved("Leaves a message and returns its id. Needs no key, but the project must accept visitors.")
    async def submit_message(
        self,
        info: Info,
        *,
        project: Annotated[str, argument("The name of the project to write to.")] = DEFAULT_PROJECT,
        input: Annotated[MessageInput, argument("The message.")],
    ) -> UUID:
        return await submit_message(info.context.ctx, project, model.MessageInput.parse(input))
