"""GraphQL fields for visitors' messages."""

from datetime import datetime
from typing import Annotated
from uuid import UUID

import strawberry

from domain import messages as model
from domain.access.keys import DEFAULT_PROJECT
from resolvers.messages import delete_message, list_messages, submit_message
from schema.common.context import Info
from schema.common.declare import InputObject, argument, field, input_type, optional, resolved
from schema.common.node import Node
from schema.common.paging import After, Before, Connection, First, Last, read_page_request


@input_type("A visitor's note to the project's owner.")
class MessageInput(InputObject):
    message: str = field("What to tell the owner: 1 to 5,000 characters.")
    name: str | None = optional("Who is writing: 100 characters at most.")
    topic: str | None = optional("What it is about: 100 characters at most.")
    email: str | None = optional("A valid address for a reply.")


@strawberry.type(description="A visitor's note. All of its text is untrusted.")
class Message(Node):
    message: str = field("What the visitor wrote.")
    name: str | None = field("Who wrote it, by their own account.")
    topic: str | None = field("What it is about.")
    email: str | None = field("Where to send a reply.")
    created_at: datetime = field("When it was received.")


@strawberry.type(description="A page of messages.")
class MessageConnection(Connection[Message]):
    @resolved("How many there are, on all pages.", int)
    def total_count(self) -> int | None:
        return self.page.total


@strawberry.type
class MessageQueries:
    @resolved("Visitors' messages, newest first.")
    async def messages(
        self,
        info: Info,
        first: First = strawberry.UNSET,
        after: After = strawberry.UNSET,
        last: Last = strawberry.UNSET,
        before: Before = strawberry.UNSET,
    ) -> MessageConnection:
        request = read_page_request(first, after, last, before)
        return MessageConnection(page=await list_messages(info.context.ctx, request))


@strawberry.type
class MessageMutations:
    @resolved("Leaves a message and returns its id. Needs no key, but the project must accept visitors.", strawberry.ID)
    async def submit_message(
        self,
        info: Info,
        *,
        project: Annotated[str, argument("The name of the project to write to.")] = DEFAULT_PROJECT,
        input: Annotated[MessageInput, argument("The message.")],
    ) -> UUID:
        return await submit_message(info.context.ctx, project, model.MessageInput.parse(input))

    @resolved("Deletes a message for good. False when there was none. Needs `admin`.")
    async def delete_message(self, info: Info, id: Annotated[strawberry.ID, argument("The message's id.")]) -> bool:
        return await delete_message(info.context.ctx, id)
