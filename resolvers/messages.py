from functools import partial
from uuid import UUID

from backchannel_client.redaction import redact
from db import messages
from db.access.projects import find_project
from domain.access.keys import Scope
from domain.common.cursors import decode_time_and_id, encode_time_and_id
from domain.common.errors import NotFound, RateLimited
from domain.common.identifiers import as_uuid, new_id
from domain.common.paging import NumberedPage, Page, PageNumber, PageRequest
from domain.messages import MESSAGES_A_MINUTE, Message, MessageId, MessageInput
from resolvers.context import Context
from resolvers.operation import Effect, operation

_NO_SUCH_PROJECT = "No project of this name accepts visitors' messages."


def check_accepts_visitors(ctx: Context, project: str) -> None:
    """Raise the same error for a project that accepts no visitors as for one that does not exist."""
    if project not in ctx.services.policy.visitor_projects:
        raise NotFound(_NO_SUCH_PROJECT, "project")


async def submit_message(ctx: Context, project: str, message: MessageInput) -> UUID:
    """Store a visitor's message. No key is required."""
    check_accepts_visitors(ctx, project)
    if ctx.services.policy.redact:
        message = message.model_copy(update={name: redact(text) for name, text in message if text is not None})
    message_id = new_id()
    async with ctx.db.transaction() as session:
        if (found := await find_project(session, project)) is None:
            raise NotFound(_NO_SUCH_PROJECT, "project")
        if not await messages.count_send(session, found.id, ctx.origin.peer, MESSAGES_A_MINUTE):
            raise RateLimited(f"One address may send {MESSAGES_A_MINUTE} messages a minute.", retry_after=60)
        # The address was given so that the owner can reply.
        scrubbed = {name: found.privacy.scrub(text) for name, text in message if text and name != "email"}
        messages.add_message(session, found.id, message_id, message.model_copy(update=scrubbed))
    return message_id


async def find_message(ctx: Context, message_id: str | UUID) -> Message | None:
    project_id = ctx.require(Scope.READ).project_id
    async with ctx.db.session() as session:
        return await messages.get_message(session, project_id, as_uuid(message_id))


async def page_messages(ctx: Context, request: PageRequest) -> Page[Message]:
    """Return a page of messages, newest first."""
    project_id = ctx.require(Scope.READ).project_id
    keyset = request.keyset(partial(decode_time_and_id, "messages", project_id))
    async with ctx.db.session() as session:
        rows = await messages.newest_messages(session, project_id, keyset)
        total = await messages.count_messages(session, project_id)
    return Page.of(
        rows, request, lambda each: encode_time_and_id("messages", project_id, each.created_at, each.id), total
    )


@operation(Scope.READ)
async def list_messages(ctx: Context, request: PageNumber) -> NumberedPage[Message]:
    """List the messages that visitors have sent, newest first."""
    project_id = ctx.project_id
    async with ctx.db.session() as session:
        rows = await messages.newest_messages(session, project_id, request.keyset)
        return NumberedPage[Message].of(rows, await messages.count_messages(session, project_id), request)


async def uses_messages(ctx: Context) -> bool:
    """Return whether the project accepts visitors' messages, or has any from when it did."""
    caller = ctx.require(Scope.READ)
    if caller.project in ctx.services.policy.visitor_projects:
        return True
    async with ctx.db.session() as session:
        return await messages.any_message(session, caller.project_id)


@operation(Scope.ADMIN, Effect.DELETES, "deleted")
async def delete_message(ctx: Context, given: MessageId) -> bool:
    """Delete a message for good. The answer is false if there was none."""
    async with ctx.db.session() as session:
        return await messages.delete_message(session, ctx.project_id, as_uuid(given.id))
